"""`import` on operands of every description, and its refusal to guess among them."""

import h5py
import ml_dtypes
import numpy as np
import pytest
from program import refused, run

BF16 = ml_dtypes.bfloat16
W4 = "u4:scale=bf16:block=1x32:zero=block"
# The weights, the activations and the bias.
PROBLEMS = [
    ("e4m3:block=128x128", "e4m3:block=1x128", "f32"),
    ("e4m3:block=tensor", "e4m3:block=tensor", "bf16"),
    ("e4m3:scale=e8m0:block=128x128", "e4m3:scale=e8m0:block=1x128", None),
    (W4, "bf16", "bf16"),
    ("u4:scale=f16:block=1x64:zero=8:offset=f16", "f16", "f16"),
    ("u8:scale=f16:block=1x96:zero=128", "f16", None),
    ("i8", "i8", None),
    ("i8", "i8:zero=block", "f32"),
    ("bf16", "bf16", None),
    ("mxfp8", "mxfp8-e5m2", None),
    ("mxfp6", "mxfp6", None),
    ("mxfp4", "mxfp4", None),
    ("e2m1:scale=e8m0:block=1x32", "e4m3", None),
    ("nvfp4", "nvfp4", "bf16"),
    ("q4_0", "q8_1", None),
    ("q4_k", "q8_1", None),
]


def options_of(weights, activations, bias=None):
    return ["--weights", weights, "--activations", activations, *["--bias", bias] * bool(bias)]


def datasets_in(path):
    with h5py.File(path) as file:
        [vector] = file["vectors"].values()
        return {key: data[()] for key, data in vector.items()}


def generated(*problem, shape="5x8x256"):
    """A vector's operands, and its expected values."""
    run("generate", "--shape", shape, *options_of(*problem), "--pattern=normal", "-o", "v.h5")
    operands = datasets_in("v.h5")
    return operands, operands.pop("expected")


def write(operands, **attributes):
    with h5py.File("in.h5", "w") as file:
        file.update({key: data for key, data in operands.items() if data is not None})
        file.attrs.update(attributes)
    return "in.h5"


def assert_imports(saved, options, operands, **attributes):
    run("import", write(saved, **attributes), *options, "-o", "out.h5")
    found = datasets_in("out.h5")
    assert found.keys() - {"expected"} == operands.keys()
    for key, data in operands.items():
        assert (found[key].shape, found[key].tobytes()) == (data.shape, data.tobytes()), key
    return found["expected"]


def refusal(saved, *options):
    return refused("import", write(saved), *options, "-o", "out.h5")


def unpacked(codes, bits):
    stream = np.unpackbits(codes, axis=1, bitorder="little").reshape(len(codes), -1, bits)
    return np.packbits(stream, axis=2, bitorder="little")[..., 0]


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_every_description(problem):
    operands, expected = generated(*problem)
    options = options_of(*problem)
    np.testing.assert_array_equal(assert_imports(operands, options, operands), expected)
    assert_imports({key: x[None, ..., None] for key, x in operands.items()}, options, operands)
    assert_imports({key: x.squeeze() for key, x in operands.items()}, options, operands)
    names = dict(zip(["weights", "activations", "bias"], filter(None, problem), strict=False))
    assert_imports(operands, [], operands, **names)

    # These two cannot be told from f16, and from mxfp4 with as many groups as columns.
    if problem[0] in ("bf16", "e2m1:scale=e8m0:block=1x32") and problem[1] in ("bf16", "e4m3"):
        assert "--weights" in run("import", write(operands), "-o", "out.h5")
    else:
        assert "--weights" in refusal(operands | {"bias": None})
    for key in operands:
        assert f"/{key} is missing" in refusal(operands | {key: None}, *options)
    for key in {"a_zero", "w_offset", "w_global", "bias"} - operands.keys():
        assert f"/{key} would be ignored" in refusal(operands | {key: np.ones(8, "f4")}, *options)


@pytest.mark.parametrize("stored", ["u1", "i1", "u2", "i8", ">i2", "f2", BF16, "f8"])
def test_zero_points_of_any_type(stored):
    operands, _ = generated(W4, "bf16")
    saved = operands | {"w_zero": operands["w_zero"].astype(stored)}
    assert_imports(saved, options_of(W4, "bf16"), operands)


def test_signed_and_unsigned_integers():
    problem = ("i8", "i8:zero=block")
    operands, _ = generated(*problem)
    operands["a_zero"][:] = [-128, -1, 0, 1, 127]
    options = options_of(*problem)
    for key, stored in [("a_zero", "i1"), ("a_zero", "i8"), ("w", "i4")]:
        assert_imports(operands | {key: operands[key].astype(stored)}, options, operands)
    assert "holds 255" in refusal(operands | {"a_zero": np.full(5, 255, "u1")}, *options)
    assert "whole numbers" in refusal(operands | {"a_zero": np.full(5, 0.5)}, *options)
    assert "x.view(np.int8)" in refusal(operands | {"w": operands["w"].view("u1")}, *options)
    assert "i8 codes" in refusal(operands, *options_of("u8:zero=128", "i8:zero=block"))


def test_scales_and_bias_of_any_type_that_holds_them():
    problem = ("e4m3:scale=e8m0:block=4x128", "e4m3:block=tensor", "f32")
    operands, _ = generated(*problem)
    operands["a_scale"][:] = 2
    operands["bias"] = np.arange(-4, 4, dtype="f4")
    options = options_of(*problem)
    for key, saved in [
        ("a_scale", 2),
        ("a_scale", 2.0),
        ("bias", operands["bias"].astype(BF16)),
        ("bias", operands["bias"].astype("i4")),
        ("w_scale", 2.0 ** (operands["w_scale"] - 127.0)),
    ]:
        assert_imports(operands | {key: saved}, options, operands)
    assert "the bits of one" in refusal(operands | {"bias": operands["bias"].view("i4")}, *options)
    assert "should be f32" in refusal(operands | {"a_scale": np.uint8(128)}, *options)
    assert "--bias" in refusal(operands, *options[:4])
    assert "bf16 cannot hold" in refusal(operands | {"bias": np.full(8, 0.1)}, *options[:5], "bf16")


@pytest.mark.parametrize(
    "weights, activations, sides",
    [
        (W4, "bf16", {"w": 4}),
        ("int4", "e4m3", {"w": 4}),
        ("mxfp6", "mxfp6", {"a": 6, "w": 6}),
        ("nvfp4", "nvfp4", {"a": 4, "w": 4}),
        ("mxfp4", "mxfp4", {"a": 4}),
    ],
)
def test_one_code_to_a_byte(weights, activations, sides):
    operands, _ = generated(weights, activations)
    options = options_of(weights, activations)
    saved = {key: unpacked(operands[key].view("u1"), bits) for key, bits in sides.items()}
    assert_imports(operands | saved, options, operands)
    for key, bits in sides.items():
        assert "code from 0 to" in refusal(operands | saved | {key: saved[key] + 2**bits}, *options)


def test_codes_that_may_be_packed_or_not():
    operands, _ = generated("e2m1", "e2m1")
    saved = operands | {key: unpacked(operands[key], 4) for key in "aw"}
    assert "one code in each byte" in refusal(saved, *options_of("e2m1", "e2m1"))
    assert_imports(saved, options_of("e2m1", "e2m1"), saved, packed=1)
    operands, _ = generated(W4, "bf16")
    signed = unpacked(operands["w"], 4).astype("i1") - 8
    assert "add the zero point" in refusal(operands | {"w": signed}, *options_of(W4, "bf16"))
    opaque = signed.astype(ml_dtypes.int4)
    assert "zero point added" in refusal(operands | {"w": opaque}, *options_of(W4, "bf16"))


def test_types_that_the_file_records():
    operands, _ = generated("e5m2", "e5m2")
    typed = {key: operands[key].view(h5py.opaque_dtype(ml_dtypes.float8_e5m2)) for key in "aw"}
    assert_imports(operands | typed, [], operands)
    assert "e5m2-imported" in run("inspect", "out.h5")
    operands, _ = generated("bf16", "bf16")
    assert_imports({key: data.view(BF16) for key, data in operands.items()}, [], operands)
    assert "bf16-imported" in run("inspect", "out.h5")


def test_doubt_about_the_format():
    operands, _ = generated("u4:block=1x32:zero=8", "bf16")
    assert "--activations" in refusal(operands, "--weights", "u4:block=1x32:zero=8")
    operands, _ = generated("u4:zero=8", "e4m3")
    assert "4-bit codes" in refusal(operands | {"w": unpacked(operands["w"], 4)})
    operands, _ = generated("e4m3", "e4m3")
    text = run("import", write(operands | {"w_zeros": [1]}), "-o", "out.h5")
    assert "e4m3 weights" in text and "such a name: w_zeros" in text


@pytest.mark.parametrize("name, stored", [("f16", "f2"), ("bf16", BF16)])
def test_raw_words_mean_only_the_wanted_type(name, stored):
    problem = (f"u4:scale={name}:block=1x128:zero=8", "f16", name)
    operands, _ = generated(*problem)
    words = operands | {key: operands[key].view("u2") for key in ["w_scale", "bias"]}
    assert_imports(words, options_of(*problem), operands)
    wide = options_of("u4:block=1x128:zero=8", "f16", name)
    assert "name scale=f16 or scale=bf16" in refusal(words, *wide)
    assert "name --bias f16 or --bias bf16" in refusal(words, *options_of(*problem[:2], "f32"))
    values = words["w_scale"].view(stored)
    assert_imports(words | {"w_scale": values}, wide, operands | {"w_scale": values.astype("f4")})


@pytest.mark.parametrize(
    "weights, k, is_noted", [("mxfp4", 256, True), ("int4", 1024, True), ("mxfp8", 256, False)]
)
def test_square_scales_that_lie_by_group(weights, k, is_noted):
    operands, _ = generated(weights, "e4m3", shape=f"2x8x{k}")
    text = run("import", write(operands), *options_of(weights, "e4m3"), "-o", "out.h5")
    assert ("w_scale is square" in text) == is_noted
