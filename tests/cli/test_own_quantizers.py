"""Activations for kernels that quantize their input: the quantizers of the field agree on them."""

import decoder
import h5py
import ml_dtypes
import numpy as np
import pytest
from program import refused, results, run

F32 = np.float32


def nearest(numbers, element):
    rounded = np.rint(numbers) if element == "i8" else numbers
    return rounded.astype(decoder.TYPES[element]).astype(F32)


def by_division(group, largest, top):
    scale = np.maximum(largest, F32(1e-4)) / top
    return group / scale, scale


def by_reciprocals(group, largest, top):
    scale = np.maximum(largest * (1 / top), 1 / (top * 512))
    return group * (1 / scale), scale


def with_exponent(rule):
    def quantize(group, largest, top):
        scale = 2 ** rule(np.maximum(largest, F32(1e-30)), top).astype(F32)
        return group / scale, scale

    return quantize


def binade(numbers):
    return np.floor(np.log2(numbers))


FLOAT_RULES = [by_division, by_reciprocals, with_exponent(lambda x, top: np.ceil(np.log2(x / top)))]
E8M0_RULES = [
    with_exponent(lambda x, top: binade(x) - binade(top)),  # OCP
    with_exponent(lambda x, top: np.ceil(np.log2(x)) - binade(top)),
    with_exponent(lambda x, top: np.ceil(np.log2(x / top))),
    with_exponent(lambda x, top: binade(x * 8 / 7) - binade(top)),  # aiter
]
CASES = [
    ("e4m3:block=1x128:from=bf16", "e4m3:block=128x128", 128, 448),
    ("e4m3:from=f16", "e4m3", 320, 448),
    ("e4m3fnuz:from=bf16:max=224", "e4m3fnuz", 320, 224),
    ("i8:from=bf16", "i8", 320, 127),
    ("mxfp4:from=bf16", "mxfp4", 32, 6),
    ("mxfp8:from=f16", "mxfp8", 32, 448),
]


def generate(activations, weights):
    formats = ["--weights", weights, "--activations", activations]
    run("generate", "--shape", "19x40x320", *formats, "-o", "v.h5")
    return decoder.read_vectors("v.h5")


def quantize(vector, rule, width, top, rounding=nearest):
    element, *_ = vector["activations"].split(":")
    numbers = decoder.values(vector["a"], vector["activations"].split("from=")[1].split(":")[0])
    parts = []
    for group in np.split(numbers.astype(F32), range(width, numbers.shape[1], width), axis=1):
        codes, scale = rule(group, np.abs(group).max(axis=1, keepdims=True), F32(top))
        parts.append(rounding(codes, element).astype(np.float64) * scale)
    return np.concatenate(parts, axis=1)


@pytest.mark.parametrize("activations, weights, width, top", CASES)
def test_all_usual_quantizers_give_the_expected_values(activations, weights, width, top):
    vectors = generate(activations, weights)
    for vector in vectors.values():
        assert "a_scale" not in vector and vector["a"].shape == (19, 320)
        decoder.assert_expected_is_right(vector)
        for rule in E8M0_RULES if activations.startswith("mx") else FLOAT_RULES:
            got = quantize(vector, rule, width, top)
            np.testing.assert_array_equal(got, decoder.activations(vector))
    (dense,) = (each for each in vectors.values() if each["pattern"] == "dense")
    assert dense["exact_bits"] and (decoder.activations(dense) != 0).all()


@pytest.mark.parametrize("activations, weights, width, top", CASES)
def test_a_quantizer_that_truncates_fails(activations, weights, width, top):
    def toward_zero(numbers, element):
        codes = np.arange(16 if element == "e2m1" else 256, dtype=np.uint8)
        grid = np.unique(np.abs(np.nan_to_num(decoder.values(codes, element))))
        return np.sign(numbers) * grid[np.searchsorted(grid, np.abs(numbers), side="right") - 1]

    rule = E8M0_RULES[0] if activations.startswith("mx") else by_division
    vectors = generate(activations, weights)
    for rounding, status in [(nearest, 0), (toward_zero, 1)]:
        with h5py.File("o.h5", "w") as file:
            for name, vector in vectors.items():
                output = quantize(vector, rule, width, top, rounding) @ decoder.weights(vector).T
                file[f"outputs/{name}"] = output.astype(F32)
        run("judge", "v.h5", "o.h5", "--output", "f32", status=status)


@pytest.mark.parametrize("activations, weights, width, top", [CASES[0], *CASES[4:]])
def test_a_quantizer_with_groups_of_twice_the_size_fails(activations, weights, width, top):
    rule = E8M0_RULES[0] if activations.startswith("mx") else by_division
    with h5py.File("o.h5", "w") as file:
        for name, vector in generate(activations, weights).items():
            output = quantize(vector, rule, 2 * width, top) @ decoder.weights(vector).T
            file[f"outputs/{name}"] = output.astype(ml_dtypes.bfloat16).view(np.uint16)
    run("judge", "v.h5", "o.h5", "--report", "r", status=1)
    (far,) = (case for case in results("r")["results"] if "-fargroups-" in case["vector"])
    assert far["verdict"] == "fail"


@pytest.mark.parametrize(
    "option, text, message",
    [
        ("--activations", "e4m3:block=tensor:from=bf16", "for each row"),
        ("--activations", "nvfp4:from=bf16", "f32 or e8m0 scale"),
        ("--activations", "u8:from=bf16", "signed codes"),
        ("--activations", "e4m3:max=224", "from= declares"),
        ("--activations", "e4m3:from=bf16:max=225", "a value of e4m3"),
        ("--weights", "e4m3:from=bf16", "for activations only"),
    ],
)
def test_formats_without_such_numbers_are_refused(option, text, message):
    formats = {"--weights": "e4m3", option: text}
    words = [word for pair in formats.items() for word in pair]
    assert message in refused("generate", "--shape", "4x8x32", *words, "-o", "v.h5")


def test_a_users_numbers_on_which_quantizers_disagree_are_refused():
    vector = next(iter(generate("e4m3:from=f16", "e4m3").values()))
    command = ["import", "in.h5", "--weights", "e4m3", "--activations", "e4m3:from=f16"]
    with h5py.File("in.h5", "w") as file:
        file.update({key: vector[key] for key in ("a", "w", "w_scale")})
    run(*command, "-o", "same.h5")
    with h5py.File("in.h5", "r+") as file:
        file["a"][3] = np.random.default_rng(0).standard_normal(320)
    assert "disagree on a[3]" in refused(*command, "-o", "other.h5")
