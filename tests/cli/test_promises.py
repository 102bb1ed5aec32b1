"""Vectors that need a promise: only a kernel that made it can fail on them."""

import shlex

import h5py
import ml_dtypes
import numpy as np
import pytest
from decoder import read_vectors
from program import FAULTS, results, run


def failures():
    return [case for case in results("r")["results"] if case["verdict"] == "fail"]


def hazards():
    return {each["id"] for case in results("r")["results"] for each in case.get("hazards", [])}


def save_outputs(pattern, spoil):
    """Right outputs for a dense vector, and spoilt ones for a vector of this pattern."""
    patterns = ["--pattern", "dense", "--pattern", pattern]
    run("generate", "--shape", "8x72x256", "--weights", "mxfp4", *patterns, "-o", "v.h5")
    with h5py.File("o.h5", "w") as file:
        for name, vector in read_vectors("v.h5").items():
            values = spoil(vector["expected"]) if pattern in name else vector["expected"]
            file[f"outputs/{name}"] = values.astype(ml_dtypes.bfloat16).view(np.uint16)


def flush_small(values):
    return np.where(abs(values) < 2.0**-5, 0, values)


@pytest.mark.parametrize(
    ("pattern", "spoil", "hazard", "promise"),
    [
        ("nanrows", np.nan_to_num, "special-codes", ["--special-codes"]),
        ("maxscale", lambda x: np.nan_to_num(x, nan=np.inf), "special-codes", ["--special-codes"]),
        ("minscale", np.zeros_like, "special-codes", ["--special-codes"]),
        ("spread14", flush_small, "scale-spread", ["--binades", "14"]),
    ],
)
def test_judge_fails_saved_outputs_only_on_what_was_promised(pattern, spoil, hazard, promise):
    judge = ["judge", "v.h5", "o.h5", "--report", "r"]
    save_outputs(pattern, spoil)
    text = run(*judge)
    assert hazards() == {hazard} and f"hazard {hazard}" in text
    run(*judge, "--binades", 13)
    for options in (promise, ["--strict"]):
        run(*judge, *options, status=1)
        (failure,) = failures()
        assert pattern in failure["vector"]
        run(*shlex.split(failure["repeat"])[1:], status=1)

    save_outputs(pattern, np.asarray)
    run(*judge, "--strict")
    assert hazards() == set()


def test_a_hole_in_a_fold_fails_within_the_binades_that_it_declares():
    gate = ["gate", "--kernels", FAULTS, "--report", "r", "--filter"]
    text = run(*gate, "encodings/fold-with-hole", status=1)
    assert {case["vector"].split("-")[1] for case in failures()} == {"spread14"}
    assert "flushes blocks 10..11 binades below w_ref" in text

    # The control declares as many, and has no hole.
    run(*gate, "control/mxfp4", "--vector", "*-spread14-*", "--vector", "*-ties-*")
    assert hazards() == set()
