"""Each row of docs/libraries.md: its vectors, and a NumPy GEMM that rounds as it declares."""

import re

import decoder
import h5py
import numpy as np
import pytest
from program import ROOT, run

ROW = re.compile(r"^\| ([^|]+) \| `([^`]+)` \| `([^`]+)` \|([^|]*)\|", re.MULTILINE)
ENTRIES = ROW.findall((ROOT / "docs" / "libraries.md").read_text())
SLICE = 128  # of k, for one partial result


def dense_gemm(vector, declared):
    a, w = (each(vector).astype(np.float32) for each in (decoder.activations, decoder.weights))
    accumulator = declared.get("accumulator")
    partial_type = decoder.TYPES[accumulator] if accumulator in ("f16", "bf16") else np.float32
    sums = np.zeros((len(a), len(w)), partial_type)
    for k in range(0, a.shape[1], SLICE):
        sums += (a[:, k : k + SLICE] @ w[:, k : k + SLICE].T).astype(partial_type)
    if accumulator == "i32":  # the integer sum is exact
        sums = decoder.activations(vector) @ decoder.weights(vector).T
    if "rounds_before_bias" in declared:
        sums = sums.astype(decoder.TYPES[declared["output"]])
    return sums.astype(np.float32) + decoder.bias(vector).astype(np.float32)


def gemm(vector, declared):
    output = decoder.TYPES[declared["output"]]
    if "experts" not in declared:
        return dense_gemm(vector, declared).astype(output)
    slots = decoder.over_experts(vector, lambda dense: dense_gemm(dense, declared))
    if declared.get("accumulator") == "bf16":
        slots = slots.astype(output)
    return decoder.as_output(vector, slots).astype(output)


def expert_options(declared):
    if "experts" not in declared:
        return []
    if declared["experts"] in ("segments", "contiguous", "masked"):
        return ["--experts", 3]
    flags = [] if "routing_weight" in declared else ["unweighted"]
    flags += ["summed"] * ("sums_slots" in declared) + ["inputs"] * ("slot_inputs" in declared)
    return ["--experts", 3, "--top-k", 2, *(["--slots", ",".join(flags)] if flags else [])]


def judge(vectors, declared, status):
    with h5py.File("outputs.h5", "w") as file:
        for name, vector in vectors.items():
            result = gemm(vector, declared)
            file[f"outputs/{name}"] = result.view(f"u{result.itemsize}")
    options = [
        word
        for key in declared.keys() & {"output", "accumulator", "code_offset", "rounds_before_bias"}
        for word in filter(None, ["--" + key.replace("_", "-"), declared[key]])
    ]
    return run("judge", "v.h5", "outputs.h5", *options, status=status)


def test_the_page_has_every_entry_point_but_the_fused_ones():
    assert len({name.split(",")[0] for name, *_ in ENTRIES}) == 28


@pytest.mark.parametrize(
    "name, weights, activations, rest", ENTRIES, ids=[each[0] for each in ENTRIES]
)
def test_entry_point(name, weights, activations, rest):
    declared = dict(re.findall(r'`(\w+)\("?([^",)]*)[^)]*\)`', rest))
    formats = [
        "--weights",
        weights,
        "--activations",
        activations,
        "--bias",
        declared.get("bias", "none"),
    ]
    k = 512 if weights == "q4_k" else 416  # most then have a partial last group
    run("generate", "--shape", f"9x136x{k}", *formats, *expert_options(declared), "-o", "v.h5")
    vectors = decoder.read_vectors("v.h5")
    assert f"{len(vectors)} passed" in judge(vectors, declared, status=0)

    for vector in vectors.values():
        vector["w"][-1] = vector["w"][0]  # a column, or an expert
    assert "FAIL" in judge(vectors, declared, status=1)
