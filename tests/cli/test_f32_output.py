"""Kernels and saved outputs whose type is f32."""

import re

import h5py
import numpy as np
import pytest
from decoder import read_vectors
from program import BUILD, refused, results, run

KERNELS = BUILD / "tests" / "f32-output.so"


def generate(pattern):
    run("generate", "--shape", "9x24x128", "--weights", "e4m3", "--pattern", pattern, "-o", "v.h5")


def failure(name, pattern="wide"):
    generate(pattern)
    return run("gate", "v.h5", "--kernels", KERNELS, "--filter", name, "--m", 9, status=1)


def test_right_kernel_passes_the_default_gate():
    run("gate", "--kernels", KERNELS, "--filter", "right", "--report", "r")
    passed = [case for case in results("r")["results"] if case["verdict"] == "pass"]
    for pattern in ("wide", "normal", "large"):
        assert any(pattern in case["vector"] for case in passed)


@pytest.mark.parametrize("narrow", ["bf16", "f16"])
def test_detour_through_16_bits_is_named(narrow):
    text = failure(f"through-{narrow}")
    assert f"the result is rounded to {narrow} on its way to f32" in text
    assert re.search(r"got \S+ \(0x[0-9a-f]{8}\), expected \S+ \(0x[0-9a-f]{8}\)", text)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("skips-last", "row 8, column 23: got the poison word (0x7fa57fa5)"),
        ("writes-past-end", "first at row M + 1, column 2"),
        ("writes-padding", "the padding between the rows of c"),
    ],
)
def test_stores_are_counted_in_words_of_four_bytes(name, words):
    assert words in failure(name)


def test_audit_and_shrink():
    generate("wide")
    run("audit", KERNELS, KERNELS, "--vectors", "v.h5", "--filter", "right")
    text = run("shrink", "v.h5", "--kernels", KERNELS, "--filter", "through-bf16", "--m", 9)
    assert "shrank 9x24x128 to " in text and "rounded to bf16 on its way to f32" in text


def save(convert):
    with h5py.File("o.h5", "w") as file:
        for name, vector in read_vectors("v.h5").items():
            file[f"outputs/{name}"] = convert(vector["expected"].astype(np.float32))
    return "judge", "v.h5", "o.h5"


def test_saved_outputs():
    generate("wide")
    for convert in (np.asarray, lambda x: x.astype("f8"), lambda x: x.view("u4")):
        run(*save(convert), "--output", "f32")
    one_ulp_off = save(lambda x: x.view("u4") ^ 1)
    assert "216 of 216 outputs wrong" in run(*one_ulp_off, "--output", "f32", status=1)
    assert "--output f32" in refused(*save(np.asarray))
    assert "raw 32-bit words" in refused(*save(lambda x: x.view("u2")[:, 1::2]), "--output", "f32")
    inexact = save(lambda x: x.astype("f8") * (1 + 2**-40))
    assert "f32 cannot hold" in refused(*inexact, "--output", "f32")
