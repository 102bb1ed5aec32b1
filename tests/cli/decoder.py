"""A reader of vector files that follows docs/formats.md and docs/files.md, in NumPy.

It shares no code with gemmgate, and takes its number types from ml_dtypes.
"""

import ctypes
import math

import h5py
import ml_dtypes
import numpy as np

FORMATS = ["e4m3", "e4m3fnuz", "mxfp4", "mxfp4-folded", "int4", "trellis2", "trellis3", "f16"]
OPERANDS = [
    *["a", "a_scale", "w", "w_scale", "w_ref", "a_zero", "a_offset", "a_global"],
    *["w_zero", "w_offset", "w_global", "bias"],
]
TYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2": ml_dtypes.float8_e5m2,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "i8": np.int8,
    "u8": np.uint8,
    "u4": np.uint8,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
PACKED_BITS = {"u4": 4, "e2m1": 4, "e2m3": 6, "e3m2": 6}
PRESETS = {
    "mxfp4": "e2m1:scale=e8m0:block=1x32",  # as activations
    "mxfp8": "e4m3:scale=e8m0:block=1x32",
    "mxfp8-e5m2": "e5m2:scale=e8m0:block=1x32",
    "mxfp6": "e2m3:scale=e8m0:block=1x32",
    "mxfp6-e3m2": "e3m2:scale=e8m0:block=1x32",
    "nvfp4": "e2m1:scale=e4m3:block=1x16:global",
}
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def read_vectors(path):
    """For each id, the vector's attributes and datasets in one dict.

    Both have a `bias`, so the attribute is named `bias_type` here.
    """
    with h5py.File(path) as file:
        assert file.attrs["format"] == "gemmgate.vectors" and file.attrs["version"] in (1, 2)
        assert file.attrs["count"] == len(file["vectors"])
        return {
            name: {key.replace("bias", "bias_type"): value for key, value in group.attrs.items()}
            | {key: data[()] for key, data in group.items()}
            for name, group in file["vectors"].items()
        }


def values(codes, number_type):
    return codes.view(TYPES[number_type]).astype(np.float64)


def nibbles(words):
    octets = words.view(np.uint8)
    return np.stack([octets & 15, octets >> 4], axis=-1).reshape(len(words), -1).astype(int)


def e8m0(codes):
    return np.where(codes == 255, np.nan, 2.0 ** (codes.astype(int) - 127))


def fold(codes, scale_bytes, reference):
    d = np.clip(reference.astype(int)[:, None] - scale_bytes, 0, 15)
    shifted = E2M1[codes] * 2.0**-d
    grid = values(np.arange(127, dtype=np.uint8), "e4m3")
    nearest = grid[np.abs(np.abs(shifted)[..., None] - grid).argmin(axis=-1)]  # ties: the smaller
    return np.copysign(nearest, shifted) * e8m0(reference)[:, None]


def trellis(words):
    rate = words.shape[2] // 8
    ring = np.unpackbits(words.astype(">u4").view(np.uint8), axis=-1).astype(np.uint32)
    t = np.arange(256)
    window = ((t[:, None] + 1) * rate - 16 + np.arange(16)) % (256 * rate)
    state = ring[..., window] @ (1 << np.arange(15, -1, -1)).astype(np.uint32)
    y = (state * np.uint32(0xCBAC1FED) & 0x8FFF8FFF) ^ 0x3B603B60
    sums = (y & 0xFFFF).astype(np.uint16).view("f2") + (y >> 16).astype(np.uint16).view("f2")
    lane, j = t // 8, t % 8
    tiles = np.empty((*words.shape[:2], 16, 16))
    k, n = 2 * (lane % 4) + j % 2 + 8 * (j // 2 % 2), lane // 4 + 8 * (j // 4)
    tiles[:, :, n, k] = sums.astype(TYPES["e4m3"]).astype(np.float64)
    return tiles.transpose(1, 2, 0, 3).reshape(16 * words.shape[1], -1)


def gguf(name, rows):
    """The values of rows of GGUF's blocks."""
    blocks = rows.reshape(len(rows), -1, {"q4_0": 18, "q8_0": 34, "q8_1": 36, "q4_k": 144}[name])
    d, second = np.split(values(blocks[..., :4].copy(), "f16"), 2, axis=-1)
    if name.startswith("q8"):
        return d * blocks[..., -32:].view(np.int8)
    if name == "q4_0":
        return d * (np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], axis=-1) - 8.0)
    low_s, low_m, mixed = np.split(blocks[..., 4:16], 3, axis=-1)
    s = np.concatenate([low_s & 63, mixed & 15 | low_s >> 6 << 4], axis=-1)
    m = np.concatenate([low_m & 63, mixed >> 4 | low_m >> 6 << 4], axis=-1)
    pairs = blocks[..., 16:].reshape(*blocks.shape[:2], 4, 1, 32)
    codes = np.concatenate([pairs & 15, pairs >> 4], axis=-2).reshape(*s.shape, 32)
    return (d * s)[..., None] * codes - (second * m)[..., None]


def unpack(rows, bits):
    stream = np.unpackbits(rows, axis=1, bitorder="little").reshape(len(rows), -1, bits)
    return np.packbits(stream, axis=-1, bitorder="little")[..., 0]


def spelled_out(vector, side, element, keys):
    """The values of ELEMENT:key=value..., before `round` and `global`."""
    stored = vector[side]
    codes = values(
        unpack(stored, PACKED_BITS[element]) if element in PACKED_BITS else stored, element
    )
    rows, k = codes.shape
    named = {"tensor": (rows, k), "row": (1, k)}
    block = keys.get("block", "row")
    height, width = named.get(block) or map(int, block.split("x"))

    def for_each_code(numbers):
        grid = numbers.reshape(-(-rows // height), -(-k // width))
        return grid.repeat(height, axis=0).repeat(width, axis=1)[:rows, :k]

    zero = keys.get("zero", 0)
    result = codes - (for_each_code(vector[f"{side}_zero"]) if zero == "block" else int(zero))
    scale = keys.get("scale", "none" if element in ("f16", "bf16") else "f32")
    if scale != "none":
        result *= for_each_code(values(vector[f"{side}_scale"], scale))
    if "offset" in keys:
        result += for_each_code(values(vector[f"{side}_offset"], keys["offset"]))
    return result


def quantized(numbers, element, keys):
    """The values that a kernel's own quantizer makes of `from=` activations, by the usual rule."""
    width = int(keys.get("block", f"1x{numbers.shape[1]}").split("x")[1])
    info = np.iinfo(np.int8) if element == "i8" else ml_dtypes.finfo(TYPES[element])
    top = np.float32(keys.get("max", info.max))
    result = np.zeros(numbers.shape)
    for k in range(0, numbers.shape[1], width):
        group = numbers[:, k : k + width].astype(np.float32)
        largest = np.maximum(np.abs(group).max(axis=1, keepdims=True), np.float32(1e-4))
        scale = largest / top
        if keys.get("scale") == "e8m0":
            scale = 2 ** (np.floor(np.log2(largest)) - np.floor(np.log2(top)))
        codes = np.rint(group / scale) if element == "i8" else group / scale
        result[:, k : k + width] = codes.astype(TYPES[element]).astype(np.float64) * scale
    return result


def unrounded(vector, side, name, keys):
    codes = vector[side]
    if "from" in keys:
        return quantized(values(codes, keys["from"]), name, keys)
    if name.startswith("trellis"):
        return trellis(codes)
    if name.startswith("q"):
        return gguf(name, codes).reshape(len(codes), -1)
    if name == "int4":
        return (nibbles(codes) - 8) * values(vector["w_scale"], "f16").T.repeat(128, axis=1)
    if not name.startswith("mxfp4"):
        return spelled_out(vector, side, name, keys)
    scale_bytes = vector["w_scale"].T.repeat(32, axis=1)
    if name == "mxfp4":
        return E2M1[nibbles(codes)] * e8m0(scale_bytes)
    return fold(nibbles(codes), scale_bytes, vector["w_ref"])


def matrix(vector, side, text):
    has_own_layout = side == "w" and text == "mxfp4"
    name, *settings = (text if has_own_layout else PRESETS.get(text, text)).split(":")
    keys = dict(setting.partition("=")[::2] for setting in settings)
    result = unrounded(vector, side, name, keys)
    if "round" in keys:
        result = result.astype(TYPES[keys["round"]]).astype(np.float64)
    return result * vector[f"{side}_global"] if "global" in keys else result


def weights(vector):
    """The values of the weights, [N][K]."""
    return matrix(vector, "w", vector["weights"])


def activations(vector):
    """The values of the activations, [M][K]."""
    return matrix(vector, "a", vector["activations"])


def bias(vector):
    return values(vector["bias"], vector["bias_type"]) if "bias" in vector else np.zeros(1)


def routing(vector):
    """Each slot's expert and routing weight, [M][T]. Segments have one slot."""
    if "group_ends" in vector:
        ids = np.searchsorted(vector["group_ends"], np.arange(len(vector["a"])), side="right")
        ids = np.where(ids < len(vector["w"]), ids, -1)[:, None]
    else:
        ids = vector["topk_ids"]
    return ids, vector.get("topk_weights", np.ones(ids.shape, np.float32))


def over_experts(vector, gemm):
    """The slots' results, [M][T][N], from a function that gives a dense vector's [rows][N]."""
    ids, factors = routing(vector)
    stacked = [name for name in OPERANDS if name in vector and not name.startswith("a")]
    results = np.stack(
        [
            gemm(vector | {name: vector[name][e] for name in stacked})
            for e in range(len(vector["w"]))
        ]
    )
    rows = np.arange(results.shape[1]).reshape(len(ids), -1)  # a column for each slot, or one
    slots = results[ids, rows] * factors[..., None].astype(results.dtype)
    return np.where(ids[..., None] >= 0, slots, 0).astype(results.dtype)


def as_output(vector, slots):
    is_summed = "summed" in vector.get("slots", "")
    return slots.sum(axis=1, dtype=slots.dtype) if is_summed else slots.reshape(-1, slots.shape[2])


def halves(numbers):
    """Two parts of 26 bits each, so that the product of any two parts is exact."""
    high = (numbers.view(np.uint64) & np.uint64(2**64 - 2**27)).view(np.float64)
    return [high, numbers - high] if (numbers != high).any() else [high]


def assert_expected_is_right(vector):
    # Each product of parts is exact, and fsum rounds their sum only once.
    a, w = (np.ascontiguousarray(each) for each in (activations(vector), weights(vector)))
    products = np.concatenate([x[:, None] * y for x in halves(a) for y in halves(w)], axis=-1)
    sums = np.array([[math.fsum(terms) for terms in row] for row in products.tolist()])
    expected = vector["expected"].astype(np.float64)
    wanted = sums + bias(vector)
    np.testing.assert_array_equal(np.isnan(expected), np.isnan(wanted))
    size = np.abs(sums) + np.abs(bias(vector))
    slack = 0 if vector["exact_bits"] else 2.0**-50 * size  # two roundings here, two ulps there
    assert not (np.abs(expected - wanted) > slack).any()


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return f"{function(data, ctypes.c_size_t(len(data))):016x}"


def checksums(name, vector):
    (m, n), k = vector["expected"].shape, activations(vector).shape[1]
    keys = ["activations", "weights", "pattern", "purpose", "exact_bits", "seed", "repeat_to"]
    lines = [name, f"{m}x{n}x{k}", *(str(vector.get(key, 0)) for key in keys)]
    lines += [vector["bias_type"]] if "bias" in vector else []
    parts = {"attributes": "\n".join(lines).encode()}
    parts |= {key: vector[key].tobytes() for key in OPERANDS if key in vector}
    parts["expected"] = (
        vector["expected"].astype("<f4" if vector["exact_bits"] else "<f8").tobytes()
    )
    return ",".join(f"{key}={xxh3(data)}" for key, data in parts.items())


def write_outputs(path, vectors, convert=lambda words: words, **storage):
    """The outputs of a kernel that rounds each expected value to bf16."""
    with h5py.File(path, "w") as file:
        for name, vector in vectors.items():
            words = vector["expected"].astype(ml_dtypes.bfloat16).view(np.uint16)
            file.create_dataset(f"outputs/{name}", data=convert(words), **storage)


def rewrite(source, target, attribute=None, convert=None, without=(), **storage):
    """Copies a vector file with h5py, in another manner of storage."""
    with h5py.File(source) as old, h5py.File(target, "w") as new:

        def copy(name, item):
            if isinstance(item, h5py.Dataset):
                data = convert(name, item[()]) if convert else item[()]
                new.create_dataset(name, data=data, **storage)
                return
            group = new.require_group(name)
            for key, value in item.attrs.items():
                if key not in without:
                    group.attrs[key] = attribute(value) if attribute else value

        copy("/", old)
        old.visititems(copy)
