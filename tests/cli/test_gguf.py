"""GGUF files and GGUF's formats, against the `gguf` package of llama.cpp."""

import re
import struct
from pathlib import Path

import gguf
import h5py
import numpy as np
import pytest
from program import refused, run
from safetensors.numpy import save_file

Type = gguf.GGMLQuantizationType
QUANTIZED = [Type.Q4_0, Type.Q8_0, Type.Q4_K]
N, K = 6, 512
LAYER = "blk.0.ffn_down"


def blocks_of(kind, n=N, k=K):
    """The package cannot quantize to Q4_K, but any bytes are blocks once d and dmin are finite."""
    random = np.random.default_rng(0)
    if kind != Type.Q4_K:
        return gguf.quantize(random.normal(0, 0.02, (n, k)).astype("f4"), kind)
    blocks = random.integers(0, 256, (n * k // 256, 144), dtype="u1")
    blocks[:, :4] = random.uniform(1e-4, 1e-3, (len(blocks), 2)).astype("f2").view("u1")
    return blocks.reshape(n, -1)


def write(tensors, alignment=None):
    writer = gguf.GGUFWriter("m.gguf", "llama")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_head_count(4)
    writer.add_key_length(16)
    writer.add_token_list(["a", "bc", "d" * 5000])
    writer.add_array("nested", [[1.5], [2.5, 3.5]])
    writer.add_tensor("blk.0.ffn_norm.weight", np.ones(3, "f4"))
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return "m.gguf"


def vectors():
    with h5py.File("v.h5") as file:
        return [
            dict(group.attrs) | {key: data[()] for key, data in group.items()}
            for group in file["vectors"].values()
        ]


def imported(*options, file="m.gguf"):
    run("import", file, "--tensor", LAYER, *options, "-o", "v.h5")
    return vectors()[0]


def assert_product(vector, weights, bias=0):
    """The package has no Q8_1, whose blocks are Q8_0's with a sum after the scale."""
    blocks = np.delete(vector["a"].reshape(-1, 36), [2, 3], axis=1).reshape(len(vector["a"]), -1)
    a, w = gguf.dequantize(blocks, Type.Q8_0).astype(float), weights.astype(float)
    # It rounds each Q4_K weight to f32.
    bound = 0 if vector["exact_bits"] else 2.0**-23 * (np.abs(a) @ np.abs(w).T + np.abs(bias))
    expected = a @ w.T + bias
    np.testing.assert_array_equal(np.isnan(vector["expected"]), np.isnan(expected))
    assert not (np.abs(vector["expected"] - expected) > bound).any()


@pytest.mark.parametrize("alignment", [None, 256])
@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_tensor(kind, alignment):
    blocks = blocks_of(kind)
    bias = np.arange(N, dtype="f4")
    write({f"{LAYER}.weight": (blocks, kind), f"{LAYER}.bias": (bias, None)}, alignment)
    weights = gguf.dequantize(blocks, kind)
    vector = imported("--m", 3)
    assert (vector["weights"], vector["activations"]) == (kind.name.lower(), "q8_1")
    np.testing.assert_array_equal(vector["w"], blocks)
    assert_product(vector, weights)
    shard = imported("--tp", 2, "--rank", 1, "--n", "1:4", "--bias", "f32")
    assert_product(shard, weights[1:4, 256:], bias[1:4])
    assert "groups of" in refused("import", "m.gguf", "--tensor", LAYER, "--k=16:272", "-o", "v.h5")
    assert re.search(rf"{LAYER} +{kind.name.lower()} +6x512 +q8_1", run("inspect", "m.gguf"))


@pytest.mark.parametrize("kind", QUANTIZED)
def test_generated_vectors(kind):
    run("generate", "--weights", kind.name, "--shape", "5x24x512", "-o", "v.h5")
    assert len(vectors()) > 5
    for vector in vectors():
        with np.errstate(invalid="ignore"):
            assert_product(vector, gguf.dequantize(vector["w"], kind))


@pytest.mark.parametrize("kind", [Type.F32, Type.F16, Type.BF16])
def test_plain_tensor(kind):
    stored = blocks_of(kind)
    write({f"{LAYER}.weight": (stored, kind)})
    plain = gguf.dequantize(stored, kind)
    np.testing.assert_array_equal(imported("--weights", "f16")["w"], plain.astype("f2"))


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantizing_loses_no_more_than_the_package(kind):
    plain = np.random.default_rng(0).normal(0, 0.02, (32, K)).astype("f4")
    save_file({f"{LAYER}.weight": plain}, "m.safetensors")
    ours = gguf.dequantize(imported("--weights", kind.name, file="m.safetensors")["w"], kind)
    like = Type.Q4_1 if kind == Type.Q4_K else kind  # the same, with scales of 16 bits
    theirs = gguf.dequantize(gguf.quantize(plain, like), like)
    assert np.linalg.norm(ours - plain) < 1.02 * np.linalg.norm(theirs - plain)


def test_other_types_are_refused_by_name():
    others = set(Type) - {*QUANTIZED, Type.MXFP4, Type.F32, Type.F16, Type.BF16}
    sizes = {kind: gguf.GGML_QUANT_SIZES[kind] for kind in others}
    write(
        {
            f"{kind.value}.weight": (np.zeros((8, K // weights * size), "u1"), kind)
            for kind, (weights, size) in sizes.items()
        }
    )
    text = run("inspect", "m.gguf")
    for kind in others:
        assert f"{kind.value}.weight is {kind.name} [8][512], and of GGUF's types only" in text


def test_shapes():
    sizes = {"attn_q": 64, "attn_k": 16, "attn_v": 16, "ffn_down": 24}
    write(
        {f"blk.0.{name}.weight": (blocks_of(Type.Q4_K, n), Type.Q4_K) for name, n in sizes.items()}
    )
    text = run("shapes", "m.gguf", "--tp", 2)
    assert re.search(r"qkv +64\D+512", text), text  # each rank has the one KV head
    assert re.search(r"down +24\D+256", text), text


def u32(value):
    return struct.pack("<I", value)


def u64(value):
    return struct.pack("<Q", value)


def test_damaged_files():
    write({f"{name}.weight": (blocks_of(Type.Q4_0, 2, 32), Type.Q4_0) for name in "xy"}, 64)
    whole = Path("m.gguf").read_bytes()

    def after(name):
        return whole.index(name) + len(name)

    tensor = after(b"y.weight")
    for at, new, cause in [
        (4, u32(1), "version 1"),
        (4, u32(3)[::-1], "big-endian"),
        (8, u64(2**63), "the limit is"),
        (16, u64(2**63), "the limit is"),
        (24, u64(2**64 - 1), "a name claims"),
        (after(b"general.alignment") + 4, u32(0), "power of two"),
        (after(b"ggml.tokens"), u32(13), "unknown type"),
        (after(b"ggml.tokens") + 8, u64(2**61), "runs past"),
        (after(b"ggml.tokens") + 16, u64(2**64 - 8), "runs past"),
        (after(b"ggml.tokens") + 4, (u32(9) + u64(1)) * 100, "nested"),
        (tensor - 8, b"x", "two tensors"),
        (tensor, u32(2**32 - 1), "dimensions"),
        (tensor + 4, u64(2**32) * 2, "impossibly large"),
        (tensor + 4, u64(33), "whole blocks"),
        (tensor + 12, u64(4000), "runs past"),
        (tensor + 20, u32(1000), "type 1000"),
        (tensor + 24, u64(2**64 - 64), "runs past"),
        (tensor + 24, u64(130), "not aligned"),
        (tensor + 24, u64(64), "overlaps"),
    ]:
        Path("m.gguf").write_bytes(whole[:at] + new + whole[at + len(new) :])
        assert cause in refused("import", "m.gguf", "--tensor", "y", "-o", "v.h5")
    for size in [4, 20, 100, tensor + 10, len(whole) - 40]:
        Path("m.gguf").write_bytes(whole[:size])
        assert "truncated" in refused("inspect", "m.gguf")
