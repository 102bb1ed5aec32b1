"""import and judge, on the outputs of PyTorch 2.11's quantized GEMMs on an H100, at K = 512.

The fixture has the first rows and columns of each. Six of them have the 1,024 outputs of rule 2.
"""

import h5py
import numpy as np
import pytest
from program import DATA, refused, results, run

TENSOR = ["--weights", "e4m3:block=tensor", "--activations", "e4m3:block=tensor"]
BLOCK = ["--weights", "e4m3:block=128x128", "--activations", "e4m3:block=1x128"]
BIAS = ["--bias", "bf16"]


def int4(group, rounding=":round=bf16"):
    weights = f"u4:scale=bf16:block=1x{group}:zero=8{rounding}"
    return ["--weights", weights, "--activations", "bf16"]


GEMMS = {
    "fp8_tensor": (TENSOR, "promoted"),
    "fp8_tensor_bias": (TENSOR + BIAS, "promoted"),
    "fp8_tensor_f32_out": (TENSOR, "promoted"),
    "fp8_row_bias": (["--weights", "e4m3", *BIAS], "promoted"),
    "fp8_grouped": (["--weights", "e4m3"], "promoted"),
    "fp8_block": (BLOCK, "promoted"),
    "int8": (["--weights", "i8", "--activations", "i8"], "i32"),
    "bf16": (["--weights", "bf16", "--activations", "bf16"], "f32"),
    "int4_g32_bf16": (int4(32), "f32"),
    "int4_g128_bf16": (int4(128), "f32"),
}


def prepare(gemm, inputs, formats):
    """Makes v.h5 and o.h5, and returns the arguments that judge them."""
    prefix = f"{gemm}/{inputs}/"
    with np.load(DATA / "h100_library_gemms.npz") as saved:
        arrays = {key.removeprefix(prefix): saved[key] for key in saved if key.startswith(prefix)}
    output = arrays.pop("c")
    with h5py.File("in.h5", "w") as operands:
        operands.update(arrays)
    run("import", "in.h5", *formats, "-o", "v.h5")
    with h5py.File("v.h5") as vectors, h5py.File("o.h5", "w") as outputs:
        (name,) = vectors["vectors"]
        outputs[f"outputs/{name}"] = output
    return ["judge", "v.h5", "o.h5", "--output", "f32" if output.itemsize == 4 else "bf16"]


@pytest.mark.parametrize("inputs", ["integers", "normal", "positive"])
@pytest.mark.parametrize("gemm", GEMMS)
def test_each_passes_as_what_it_is(gemm, inputs):
    formats, accumulator = GEMMS[gemm]
    run(*prepare(gemm, inputs, formats), "--accumulator", accumulator, "--report", "r")
    (case,) = results("r")["results"]
    assert (case["verdict"], case["rule"]) == ("pass", "exact" if inputs == "integers" else "bound")


@pytest.mark.parametrize("group", [32, 128])
def test_int4_fails_without_its_rounding(group):
    run(*prepare(f"int4_g{group}_bf16", "normal", int4(group, rounding="")), status=1)


@pytest.mark.parametrize("gemm", ["fp8_row_bias", "fp8_tensor_f32_out"])
def test_promoted_sums_fail_when_they_claim_f32(gemm):
    run(*prepare(gemm, "positive", GEMMS[gemm][0]), status=1)


def test_a_rounding_is_only_a_permission():
    judge = prepare("fp8_row_bias", "positive", GEMMS["fp8_row_bias"][0])
    text = run(*judge, "--accumulator", "promoted", "--rounds-before-bias")
    assert "declares rounds-before-bias" in text
    judge = prepare("int8", "normal", GEMMS["int8"][0])
    run(*judge, "--accumulator", "f16", "--code-offset", 1024)


def test_roundings_that_make_no_sense_are_refused():
    judge = prepare("bf16", "integers", GEMMS["bf16"][0])
    assert "declare f32" in refused(*judge, "--accumulator", "i32")
    assert "has no bias" in refused(*judge, "--rounds-before-bias")
    assert "integer weights" in refused(*judge, "--code-offset", 128)
    assert "1024" in refused(*judge, "--code-offset", 2048)
