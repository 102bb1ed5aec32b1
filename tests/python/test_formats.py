"""Functions for formats with further buffers: zero points, offsets, globals and a bias."""

import ml_dtypes
import numpy as np
import pytest
from gemms import causes, failure_of, reference

import gemmgate

W4A16 = "u4:scale=bf16:block=1x32:zero=block"
TINY = {"shapes": "5x12x256", "m": 5}
ALL_CONDITIONS = {"stride_multiple": 1, "weight_strides": 1, "alignment": 1, "m_range": (0, None)}


@pytest.mark.parametrize(
    "weights, activations, bias, types",
    [
        ("fp8-block", "fp8-block", None, "a=float8_e4m3fn a_scale=float32 w_scale=float32"),
        ("e5m2:block=tensor", "e5m2fnuz", "f32", "a=float8_e5m2fnuz w=float8_e5m2 bias=float32"),
        ("i8", "i8:zero=block", "f16", "a=int8 w=int8 a_zero=int32 bias=float16"),
        (W4A16, "bf16", "bf16", "a=bfloat16 w=uint8 w_scale=bfloat16 w_zero=int32 bias=bfloat16"),
        ("u8:block=1x64:offset=f16", "u8:offset=f32", None, "w_offset=float16 a_offset=float32"),
        ("nvfp4", "nvfp4", None, "a=uint8 a_scale=float8_e4m3fn a_global=float32 w_global=float32"),
        ("mxfp6", "mxfp8", None, "w=uint8 w_scale=uint8 a_scale=uint8"),
        ("q4_k", "q8_1", None, "a=uint8 w=uint8"),
    ],
)
def test_reference_passes_and_gets_natural_types(weights, activations, bias, types):
    def gemm(a, w, a_scale, w_scale, **further):
        given = {"a": a, "w": w, "a_scale": a_scale, "w_scale": w_scale} | further
        for name, dtype in (each.split("=") for each in types.split()):
            assert given[name].dtype.name == dtype
        return reference(weights, activations, "f32")(**given)

    formats = {"weights": weights, "activations": activations, "bias": bias, "output": "f32"}
    result = gemmgate.check(gemm, **formats, **TINY, **ALL_CONDITIONS)
    assert result.passed >= 5 and not result.hazards


def test_int8_gemm_that_shares_no_decoder():
    def gemm(a, w, a_scale, w_scale, a_zero, bias):
        total = a.astype(np.int32) @ w.astype(np.int32).T - a_zero[:, None] * w.sum(1, np.int32)
        scaled = total.astype(np.float32) * a_scale[:, None] * w_scale
        return (scaled + bias.astype(np.float32)).astype(ml_dtypes.bfloat16)

    formats = {"weights": "i8", "activations": "i8:zero=block", "bias": "bf16"}
    formats |= {"accumulator": "i32", "fail_fast": True}
    gemmgate.check(gemm, **formats, **TINY)
    failure_of(lambda *four, a_zero, bias: gemm(*four, 0 * a_zero, bias), **formats)
    failure_of(lambda *four, a_zero, bias: gemm(*four, a_zero, bias[::-1]), **formats)


def test_declared_roundings_reach_the_judge():
    def rounds_twice(a, w, bias):
        rounded = reference("bf16", "bf16", "bf16")(a, w, None, None)
        return gemmgate.round_output(rounded.astype(np.float64) + bias.astype(np.float64))

    def adds_1024(a, w, w_scale):
        codes = np.stack([w & 15, w >> 4], axis=2).reshape(len(w), -1).astype(np.float32)
        left = a.astype(np.float32)
        return (left @ (codes + 1024).T - 1032 * left.sum(1, keepdims=True)) * w_scale

    for gemm, formats, declaration in [
        (rounds_twice, {"weights": "bf16", "bias": "bf16"}, {"rounds_before_bias": True}),
        (adds_1024, {"weights": "u4:zero=8", "output": "f32"}, {"code_offset": 1024}),
    ]:
        gemmgate.check(gemm, **formats, **declaration, **TINY)
        failure_of(gemm, **formats, **TINY)


@pytest.mark.parametrize("name", ["w_zero", "bias"])
def test_further_buffers_are_guarded(name):
    def writing(a, w, w_scale, **further):
        result = reference(W4A16, "bf16", "bf16")(a, w, None, w_scale, **further)
        further[name].view(np.uint8)[0] ^= 1
        return result

    failure = failure_of(writing, weights=W4A16, bias="bf16", patterns="dense")
    assert causes(failure) == {"input-written"} and name in str(failure)


def test_function_must_take_the_buffers_of_its_formats():
    with pytest.raises(gemmgate.Error, match="does not take w_zero or bias, which bf16 activ"):
        gemmgate.check(lambda a, w, a_scale, w_scale: None, weights=W4A16, bias="bf16")
    with pytest.raises(gemmgate.Error, match="does not take a_scale or w_scale"):
        gemmgate.check(lambda a, w: None, weights="mxfp8")


def test_parameter_keeps_its_default_if_the_formats_lack_it():
    def gemm(a, w, w_zero, bias=False):
        assert w_zero is None and bias is False
        return reference("bf16", "bf16", "bf16")(a, w, None, None)

    gemmgate.check(gemm, weights="bf16", patterns="dense", **TINY)


def test_decoders():
    codes, scales = np.uint8([[0x21, 0x43]]), np.float16([[2, -1]])
    text = "u4:scale=f16:block=1x2:zero=block:offset=f32:global"
    parts = {"zero": np.int32([[1, 5]]), "offset": np.float32([[0.5, 0]]), "global": np.float32(4)}
    for side, decode in [("w", gemmgate.decode_weights), ("a", gemmgate.decode_activations)]:
        further = {f"{side}_{name}": array for name, array in parts.items()}
        assert decode(codes, scales, text, **further).tolist() == [[2, 10, 8, 4]]
        with pytest.raises(gemmgate.Error, match=rf"{side}_zero does not fit .* got none"):
            decode(codes, scales, text)
    with pytest.raises(gemmgate.Error, match="give the format"):
        gemmgate.decode_activations(np.ones((1, 4), np.float16), scales)


def test_decoders_refuse_floats_of_another_type():
    text = "u4:scale=f16:block=1x2:zero=block"
    codes, scale, zero = np.uint8([[0x33]]), np.float16([[2]]), np.int32([[1]])
    for same in [scale, scale.view("u2")]:
        assert gemmgate.decode_weights(codes, same, text, w_zero=zero).tolist() == [[4, 4]]
    with pytest.raises(gemmgate.Error, match=r"w_zero .* expected integers, got float32"):
        gemmgate.decode_weights(codes, scale, text, w_zero=zero.astype("f4"))
    with pytest.raises(gemmgate.Error, match=r"a_scale .* expected f16 .* got bfloat16"):
        gemmgate.decode_activations(codes, scale.astype(ml_dtypes.bfloat16), text, a_zero=zero)
    ones, two = np.ones((1, 32), ml_dtypes.float8_e4m3fn), np.full((1, 1), 128, "u1")
    assert gemmgate.decode_weights(ones, two.view(ml_dtypes.float8_e8m0fnu), "mxfp8")[0, 0] == 2
    with pytest.raises(gemmgate.Error, match=r"w does not fit .* got float8_e5m2"):
        gemmgate.decode_weights(ones.astype(ml_dtypes.float8_e5m2), two, "mxfp8")
