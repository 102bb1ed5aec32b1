"""`import` on operands as people save them: typed with ml_dtypes, and with scales in any shape."""

from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from decoder import OPERANDS, TYPES, nibbles, read_vectors
from program import refused, run

BF16 = ml_dtypes.bfloat16
FP8_FORMATS = ["e4m3", "e4m3fnuz", "mxfp4", "mxfp4-folded", "int4"]


def operands_of(weights):
    """Raw operands, whose floating-point scales are exact in bf16."""
    run("generate", "--shape=5x16x256", "--weights", weights, "--pattern=normal", "-o", "v.h5")
    [vector] = read_vectors("v.h5").values()
    operands = {key: vector[key] for key in OPERANDS if key in vector}
    return operands | {
        key: data.astype(BF16).astype(data.dtype)
        for key, data in operands.items()
        if "scale" in key and data.dtype.kind == "f"
    }


def write(operands):
    with h5py.File("in.h5", "w") as file:
        file.update(operands)
    return "in.h5"


def imported(file, *options):
    run("import", file, *options, "-o", "out.h5")
    return Path("out.h5").read_bytes()


def refusal(operands, weights):
    return refused("import", write(operands), "--weights", weights, "-o", "out.h5")


def with_ml_dtypes(operands, weights):
    fp8 = TYPES.get(weights, TYPES["e4m3"])

    def typed(key, data):
        if key == "a" or (key == "w" and weights in TYPES):
            return data.view(fp8)
        if key == "w":
            return data
        return data.view(ml_dtypes.float8_e8m0fnu) if data.dtype == "u1" else data.astype(BF16)

    return {key: typed(key, data) for key, data in operands.items()}


@pytest.mark.parametrize("weights", FP8_FORMATS)
@pytest.mark.parametrize(
    "store",
    [np.asarray, lambda x: x.view(h5py.opaque_dtype(x.dtype)), lambda x: x.view(f"V{x.itemsize}")],
    ids=["plain", "opaque_dtype", "void"],
)
def test_ml_dtypes(weights, store):
    operands = operands_of(weights)
    clean = imported(write(operands), "--weights", weights)
    typed = with_ml_dtypes(operands, weights)
    write({key: store(data) for key, data in typed.items()})
    assert imported("in.h5", "--weights", weights) == clean
    if weights in ["e4m3", "mxfp4", "int4"]:
        assert imported("in.h5") == clean
        assert "e4m3 activations" in run("import", "in.h5", "-o", "out.h5")


@pytest.mark.parametrize("weights", ["e4m3", "mxfp4-folded", "int4"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x[:, None] if x.ndim == 1 else x,
        lambda x: x[None],
        lambda x: x.astype("f4") if x.dtype.kind == "f" else x[None],
        lambda x: x.astype("f8") if x.dtype.kind == "f" else x,
    ],
    ids=["columns", "rows", "f32", "f64"],
)
def test_scales(weights, convert):
    operands = operands_of(weights)
    clean = imported(write(operands), "--weights", weights)
    scales = {key: convert(data) for key, data in operands.items() if key not in ["a", "w"]}
    assert imported(write(operands | scales), "--weights", weights) == clean


@pytest.mark.parametrize(
    "weights, key, spoil, advice",
    [
        ("e4m3", "w", lambda x: x.T, "x.T"),
        ("int4", "w", lambda x: x.T, "x.T"),
        ("mxfp4", "w_scale", lambda x: x.T, "x.T"),
        ("int4", "w", lambda x: x.view("u1"), "x.view(np.uint32)"),
        ("int4", "w", lambda x: nibbles(x).astype("i4"), "x.astype(np.uint8)"),
        (
            "e4m3",
            "a",
            lambda x: x.view(TYPES["e4m3"]).astype("f4"),
            "x.astype(ml_dtypes.float8_e4m3fn)",
        ),
        (
            "mxfp4",
            "w_scale",
            lambda x: 1.01 * 2.0 ** (x - 127.0),
            "x.astype(ml_dtypes.float8_e8m0fnu)",
        ),
        ("e4m3", "a_scale", lambda x: x.astype("f8") * (1 + 2.0**-40), "x.astype(np.float32)"),
        ("int4", "w_scale", lambda x: x.astype("f4") * (1 + 2.0**-20), "x.astype(np.float16)"),
    ],
)
def test_advice_converts_other_forms(weights, key, spoil, advice):
    operands = operands_of(weights)
    clean = imported(write(operands), "--weights", weights)
    spoilt = spoil(operands[key])
    assert advice in refusal(operands | {key: spoilt}, weights)
    mended = eval(advice, {"np": np, "ml_dtypes": ml_dtypes, "x": spoilt})
    assert imported(write(operands | {key: mended}), "--weights", weights) == clean


def test_batches_of_activations():
    operands = operands_of("e4m3")
    batches = np.stack([operands["a"]] * 2)
    assert "x.reshape(-1, x.shape[-1])" in refusal(operands | {"a": batches}, "e4m3")


def test_one_scale_for_the_tensor():
    assert "np.full(16, x)" in refusal(operands_of("e4m3") | {"w_scale": 0.5}, "e4m3")


def test_types_that_contradict_the_format():
    operands = operands_of("e4m3")
    e5m2 = operands["a"].view(h5py.opaque_dtype(ml_dtypes.float8_e5m2))
    line = refused("import", write(operands | {"a": e5m2}), "--activations=e4m3", "-o", "out.h5")
    assert "is e5m2 [5][256], and should be e4m3" in line
    halves = operands_of("f16")
    line = refusal(halves | {"a": halves["a"].astype(BF16)}, "f16")
    assert "bf16 [5][256], and should be f16" in line


@pytest.mark.parametrize("weights, other, bias", [("e4m3", "e4m3fnuz", 7), ("e4m3fnuz", "e4m3", 8)])
def test_hdf5_float_types_tell_fnuz_from_ocp(weights, other, bias):
    operands = operands_of(weights)
    clean = imported(write(operands), "--weights", weights)
    stored = h5py.h5t.IEEE_F32LE.copy()
    stored.set_fields(7, 3, 4, 0, 3)
    stored.set_size(1)
    stored.set_ebias(bias)
    with h5py.File("in.h5", "a") as file:
        for key in ["a", "w"]:
            del file[key]
            space = h5py.h5s.create_simple(operands[key].shape)
            dataset = h5py.h5d.create(file.id, key.encode(), stored, space)
            dataset.write(space, space, operands[key], stored)
    assert imported("in.h5") == clean
    for option in ["--weights", "--activations"]:
        line = refused("import", "in.h5", option, other, "-o", "out.h5")
        assert f"is {weights} [" in line and f"should be {other} [" in line


def test_other_kind_of_file():
    np.savez("in.npz", **operands_of("e4m3"))
    assert "save operands with h5py" in refused("import", "in.npz", "-o", "out.h5")
