"""NumPy undoes each layout as its makers describe it, and the product must then pass."""

import numpy as np
import pytest
from gemms import failure_of, reference

import gemmgate

FEW = {"output": "f32", "patterns": ["dense", "wide", "positive"]}


def fields(words, bits):
    """Each word's fields, low bits first, along a new last axis."""
    assert words.dtype == np.uint32
    return (words[..., None] >> np.arange(0, 32, bits, dtype=np.uint32) & 2**bits - 1).astype(int)


def along_columns(words, bits):
    return fields(words, bits).reshape(len(words), -1)


def along_rows(words, bits):
    return along_columns(words.T, bits).T


def awq_columns(words, bits):
    order = {4: [0, 2, 4, 6, 1, 3, 5, 7], 8: [0, 2, 1, 3]}[bits]
    return fields(words, bits)[..., np.argsort(order)].reshape(len(words), -1)


def from_compressed_tensors(w, zeros, scales, bits):
    zeros = np.full(scales.shape, 2 ** (bits - 1)) if zeros is None else along_rows(zeros, bits)
    return along_columns(w, bits).T, zeros.T, scales.T


# Each gives the codes as [K][N], and the zero points and the scales as [groups][N].
UNPACK = {
    "gptq": lambda w, z, s, bits: (along_rows(w, bits), along_columns(z, bits) + 1, s),
    "gptq-v2": lambda w, z, s, bits: (along_rows(w, bits), along_columns(z, bits), s),
    "awq": lambda w, z, s, bits: (awq_columns(w, bits), awq_columns(z, bits), s),
    "compressed-tensors": from_compressed_tensors,
}


def packed_gemm(layout, bits, group, seen=None):
    def gemm(a, w, w_scale, w_zero):
        codes, zeros, scales = UNPACK[layout](w, w_zero, w_scale, bits)
        if seen is not None:
            seen.append((codes, zeros, scales))
        of_k = np.arange(len(codes)) // group
        weights = (codes - zeros[of_k]) * scales.astype(np.float64)[of_k]
        return (a.astype(np.float64) @ weights).astype(np.float32)

    return gemm


@pytest.mark.parametrize("layout", UNPACK)
@pytest.mark.parametrize(
    "weights, bits, group, shape",
    [
        ("u4:scale=f16:block=1x32:zero=block", 4, 32, "3x136x80"),
        ("u8:scale=bf16:zero=block", 8, 1000, "3x12x20"),
        ("u4:block=1x12:zero=3", 4, 12, "3x16x40"),
        ("int4", 4, 128, "3x16x256"),
    ],
)
def test_words(layout, weights, bits, group, shape):
    options = {"weights": weights, "activations": "bf16", "shapes": shape, "m": 3} | FEW
    assert gemmgate.check(packed_gemm(layout, bits, group), layout=layout, **options).passed == 3


def test_gptq_gets_the_same_weights_without_a_zero_point_of_0():
    options = {"weights": "u4:scale=f16:block=1x32:zero=block", "shapes": "3x64x128", "m": 3} | FEW
    v1, v2 = [], []
    gemmgate.check(packed_gemm("gptq", 4, 32, v1), layout="gptq", **options)
    gemmgate.check(packed_gemm("gptq-v2", 4, 32, v2), layout="gptq-v2", **options)
    zeros, true_zeros = (np.stack([each[1] for each in seen]) for seen in (v1, v2))
    assert set(zeros[true_zeros == 0]) == {1, 15}  # both remedies were needed
    assert (zeros == true_zeros)[true_zeros > 0].all()
    failure_of(packed_gemm("gptq-v2", 4, 32), layout="gptq", **options)


def cut(padded, rows, columns, padding):
    outside = np.ones(padded.shape, bool)
    outside[:rows, :columns] = False
    raw = np.ascontiguousarray(padded[outside]).view(np.uint8)
    assert (raw == padding).all()
    return padded[:rows, :columns]


def from_columns(scales, rows, columns):
    assert scales.shape == (columns, rows)
    return scales.T


def from_tma(scales, rows, columns):
    assert scales.shape == (columns, rows + -rows % 4)
    return cut(scales.T, rows, columns, 0xFF)


def from_aiter(scales, rows, columns, padding=0xFF):
    high, wide = rows + -rows % 256, columns + -columns % 8
    assert scales.shape == (high, wide)
    tiles = scales.reshape(high // 32, wide // 8, 4, 16, 2, 2)
    plain = tiles.transpose(np.argsort([0, 3, 5, 2, 4, 1])).reshape(high, wide)
    return cut(plain, rows, columns, padding)


def from_swizzle(scales, rows, columns):
    high, wide = rows + -rows % 128, columns + -columns % 4
    assert scales.shape == (high, wide)
    plain = scales.reshape(high // 128, wide // 4, 32, 4, 4).transpose(0, 3, 2, 1, 4)
    return cut(plain.reshape(high, wide), rows, columns, 0)


UNDO = {
    "column-major-scales": from_columns,
    "tma-scales": from_tma,
    "aiter-scales": from_aiter,
    "aiter-filled-scales": lambda *scales: from_aiter(*scales, padding=127),
    "nvfp4-swizzle": from_swizzle,
}


@pytest.mark.parametrize(
    "layout, text, block, shape",
    [
        ("column-major-scales", "e4m3:block=4x32", (4, 32), (9, 10, 80)),
        ("column-major-scales:a", "i8:block=1x16:zero=block", (1, 16), (5, 6, 48)),
        ("column-major-scales:w", "u8:block=1x16:zero=block:offset=f16", (1, 16), (5, 6, 48)),
        ("tma-scales", "e4m3:block=1x32", (1, 32), (5, 6, 96)),
        ("aiter-scales", "mxfp8", (1, 32), (35, 260, 352)),
        ("aiter-filled-scales", "mxfp6", (1, 32), (5, 6, 96)),
        ("nvfp4-swizzle", "nvfp4", (1, 16), (131, 135, 96)),
    ],
)
def test_scales(layout, text, block, shape):
    name, _, only = layout.partition(":")
    rows_seen = set()

    def gemm(a, w, a_scale, w_scale, **further):
        rows_seen.add(len(a))
        further |= {"a_scale": a_scale, "w_scale": w_scale}
        for key, array in further.items():
            if key[0] in (only or "aw") and not key.endswith("global"):
                rows = -(-len(a if key[0] == "a" else w) // block[0])
                further[key] = UNDO[name](array, rows, -(-shape[2] // block[1]))
        return reference(text, text, "f32")(a, w, **further)

    options = {"weights": text, "activations": text, "shapes": [shape], "m": [1, shape[0]]} | FEW
    gemmgate.check(gemm, layout=layout, m_range=(0, None), **options)
    assert rows_seen == {0, 1, shape[0]}


@pytest.mark.parametrize("text", ["e4m3", "bf16"])
def test_aiter_shuffle(text):
    def gemm(a, w, a_scale, w_scale):
        tiles = w.reshape(len(w) // 16, -1, 16, 16 // w.itemsize)
        rows = tiles.transpose(0, 2, 1, 3).reshape(w.shape)
        return reference(text, text, "f32")(a, rows, a_scale, w_scale)

    gemmgate.check(gemm, weights=text, layout="aiter-shuffle", shapes="3x32x96", m=3, **FEW)


def test_layouts_combine_on_mxfp4_whose_scales_are_stored_by_group():
    def gemm(a, w, a_scale, w_scale):
        w = w.reshape(2, -1, 16, 16).transpose(0, 2, 1, 3).reshape(w.shape)
        a_scale, w_scale = from_columns(a_scale, len(a), 3), from_aiter(w_scale, 32, 3).T
        return reference("mxfp4", "mxfp4", "f32")(a, w, a_scale, w_scale)

    layout = "aiter-scales:w+column-major-scales:a+aiter-shuffle"
    options = {"weights": "mxfp4", "activations": "mxfp4", "shapes": "3x32x96", "m": 3} | FEW
    gemmgate.check(gemm, layout=layout, **options)


@pytest.mark.parametrize(
    "layout, weights, why",
    [
        ("marlin", "int4", r"unknown layout 'marlin' \(known: rows, fragment, .*gptq"),
        ("gptq+", "int4", "unknown layout ''"),
        ("gptq", "e4m3", "e4m3 weights have no gptq layout: it needs u4 or u8 codes"),
        ("gptq", "u4", "a zero above 0"),
        ("awq", "q4_0", "q4_0 weights have no awq layout"),
        ("awq:a", "int4", "for weights only"),
        ("aiter-shuffle", "mxfp6", "codes of 4, 8 or 16 bits"),
        ("aiter-scales", "mxfp4", "e4m3 activations have no .*aiter-scales:w is for the other"),
        ("nvfp4-swizzle:b", "nvfp4", "side is :a or :w"),
        ("gptq+column-major-scales", "int4", "both move w_scale"),
    ],
)
def test_layout_that_makes_no_sense_gets_one_line(layout, weights, why):
    with pytest.raises(gemmgate.Error, match=why) as caught:
        gemmgate.cases(weights=weights, layout=layout)
    assert "\n" not in str(caught.value)


def test_layout_brings_its_multiples():
    with pytest.raises(gemmgate.Error, match="N = 12 is not a multiple of 8"):
        gemmgate.cases(weights="int4", layout="awq", shapes="1x12x128")
