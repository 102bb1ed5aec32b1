"""Generated vectors against a reader that was written from the documentation."""

import decoder
import h5py
import numpy as np
import pytest
from decoder import (
    E2M1,
    FORMATS,
    OPERANDS,
    assert_expected_is_right,
    checksums,
    nibbles,
    read_vectors,
)
from program import DATA, refused, results, run


def generate(weights, *options, shape="5x16x256"):
    run("generate", "--shape", shape, "--weights", weights, *options, "-o", "v.h5")
    return read_vectors("v.h5")


@pytest.mark.parametrize("weights", FORMATS)
def test_expected_values_and_checksums(weights):
    vectors = generate(weights)
    assert {"dense", "wide", "readback", "normal"} <= {each["pattern"] for each in vectors.values()}
    for name, vector in vectors.items():
        assert_expected_is_right(vector)
        assert vector["checksums"] == checksums(name, vector)


@pytest.mark.parametrize(
    "weights, activations, bias",
    [
        ("e4m3fnuz:scale=e8m0:block=3x96", "e5m2fnuz:block=4x64", "f32"),
        ("u4:scale=bf16:block=1x48:zero=block:offset=bf16:round=bf16", "bf16", "bf16"),
        ("u8:scale=f16:zero=128", "u4:scale=f16:block=1x32:zero=8:offset=f16", "f16"),
        ("i8:block=tensor:global", "u8:block=tensor:zero=block", "none"),
        ("mxfp6", "mxfp6-e3m2", "none"),
        ("mxfp8-e5m2", "mxfp8", "none"),
        ("e2m1:scale=none", "e5m2", "none"),
        ("int4:round=f16", "f16", "none"),
    ],
)
def test_descriptions_with_partial_blocks(weights, activations, bias):
    shape = "5x8x256" if weights.startswith("int4") else "5x8x200"
    vectors = generate(weights, "--activations", activations, "--bias", bias, shape=shape)
    for name, vector in vectors.items():
        assert (vector["weights"], vector["activations"]) == (weights, activations)
        assert_expected_is_right(vector)
        assert vector["checksums"] == checksums(name, vector)


@pytest.mark.parametrize(
    "options, version",
    [
        ([], 1),
        (["--activations", "e4m3fnuz"], 1),
        (["--bias", "f16"], 2),
        (["--activations", "f16"], 2),
    ],
)
def test_a_file_has_the_lowest_version_that_holds_it(options, version):
    generate("int4", "--pattern", "dense", *options)
    with h5py.File("v.h5") as file:
        assert file.attrs["version"] == version


@pytest.mark.parametrize("weights", ["e4m3", "e4m3fnuz", "mxfp4", "mxfp4-folded", "int4", "f16"])
def test_extremes_and_nan(weights):
    vectors = generate(weights, "--pattern", "extremes", "--pattern", "nan")
    assert any(np.isnan(vector["expected"]).any() for vector in vectors.values())
    for vector in vectors.values():
        assert_expected_is_right(vector)


@pytest.mark.parametrize("weights", ["e4m3", "mxfp4", "int4", "trellis2"])
def test_fnuz_activations(weights):
    for vector in generate(weights, "--activations", "e4m3fnuz").values():
        assert vector["activations"] == "e4m3fnuz"
        assert_expected_is_right(vector)


def distances(vector):
    """The fold's d of each block that is not all zeros."""
    scales = vector["w_scale"].T.astype(int)
    reference = vector.get("w_ref", scales.max(axis=1))
    used = E2M1[nibbles(vector["w"])].reshape(*scales.shape, 32).any(axis=2)
    return set((reference[:, None] - scales)[used].tolist())


def test_folded_vectors_reach_every_distance():
    reached = set().union(*map(distances, generate("mxfp4-folded", shape="5x32x640").values()))
    assert reached >= set(range(17))


def test_default_mxfp4_vectors_survive_the_fold():
    assert max(map(max, map(distances, generate("mxfp4", shape="5x32x640").values()))) <= 8


def test_fold_is_named_when_judged_against_true_mxfp4():
    [(name, vector)] = generate("mxfp4", "--pattern", "spread", shape="20x32x640").items()
    folded = vector | {"weights": "mxfp4-folded"}
    folded.setdefault("w_ref", vector["w_scale"].max(axis=0))
    sums = decoder.values(vector["a"], "e4m3") @ decoder.weights(folded).T
    decoder.write_outputs("outputs.h5", {name: {"expected": sums * vector["a_scale"][:, None]}})
    run("judge", "v.h5", "outputs.h5", "--report", ".", status=1)
    assert "fold" in results(".")["results"][0]["cause"]


def test_f16_output_for_every_format():
    vectors = generate(FORMATS[0], *(f"--weights={name}" for name in FORMATS[1:]))
    with h5py.File("outputs.h5", "w") as file:
        for name, vector in vectors.items():
            file[f"outputs/{name}"] = rounded = vector["expected"].astype(np.float16)
            assert np.isfinite(rounded).all()
    assert f"{len(vectors)} passed" in run("judge", "v.h5", "outputs.h5", "--output", "f16")


@pytest.mark.parametrize("weights", FORMATS)
def test_operands_in_hdf5_keep_their_bytes(weights):
    [original] = generate(weights, "--pattern", "normal").values()
    with h5py.File("operands.h5", "w") as file:
        for key in original.keys() & OPERANDS:
            raw_halves = original[key].dtype == np.float16
            file[key] = original[key].view(np.uint16) if raw_halves else original[key]
    needs_name = weights in ["e4m3fnuz", "mxfp4-folded"]
    run("import", "operands.h5", *["--weights", weights] * needs_name, "-o", "imported.h5")
    [imported] = read_vectors("imported.h5").values()
    assert imported["weights"] == weights
    for key in original.keys() & {*OPERANDS, "expected"}:
        assert imported[key].tobytes() == original[key].tobytes()


@pytest.mark.parametrize(
    "key, value, cause",
    [
        ("w_scale", None, "/w_scale is missing"),
        ("w_scale", np.ones((16, 2), "f2"), "is f16 [16][2], and should be f16 [2][16]"),
        ("w_scale", np.full((2, 16), np.inf, "f2"), "w_scale holds an infinity"),
        ("a_scale", np.ones(5, "u4"), "is u32 [5], and should be f32 [5]"),
        ("a", np.zeros((5, 200), "u1"), "multiple of 128"),
        ("w_ref", np.zeros(16, "u1"), "int4 has no such operand"),
    ],
)
def test_inconsistent_operands(key, value, cause):
    [vector] = generate("int4", "--pattern", "normal").values()
    with h5py.File("operands.h5", "w") as file:
        for name, data in (vector | {key: value}).items():
            if name in OPERANDS and data is not None:
                file[name] = data
    assert cause in refused("import", "operands.h5", "--weights", "int4", "-o", "out.h5")


def test_prefill_file():
    assert run("import", DATA / "prefill_vectors.bin", "-o", "v.h5").count("values agree") == 3
    vectors = read_vectors("v.h5")
    assert_expected_is_right(vectors["trellis2-case1-5x128x256"])
    assert_expected_is_right(vectors["trellis3-case2-8x128x128"])
    stored = np.frombuffer((DATA / "prefill_vectors.bin").read_bytes()[-4 * 300 * 64 :], "<f4")
    recomputed = vectors["trellis2-case3-300x64x128"]["expected"]
    np.testing.assert_allclose(stored, recomputed.ravel(), rtol=2.0**-22)

    run("import", DATA / "prefill_vectors.bin", "--weights", "trellis3", "-o", "v.h5")
    assert list(read_vectors("v.h5")) == ["trellis3-case2-8x128x128"]


def test_prefill_value_that_disagrees():
    content = bytearray((DATA / "prefill_vectors.bin").read_bytes())
    content[-4] ^= 0x20  # 32 ulps of the last value
    with open("wrong.bin", "wb") as file:
        file.write(content)
    text = run("import", "wrong.bin", "-o", "v.h5", status=1)
    assert (
        "1 of 19200 expected values disagree with the file's, first at row 299, column 63" in text
    )


def test_version_1_files_still_open():
    """Never regenerate these two: later releases must go on reading them as they are."""
    vectors = read_vectors(DATA / "version1" / "vectors.h5")
    assert {vector["weights"] for vector in vectors.values()} == set(FORMATS)
    for name, vector in vectors.items():
        assert_expected_is_right(vector)
        assert vector["checksums"] == checksums(name, vector)
    assert f"{len(vectors)} vectors" in run("inspect", DATA / "version1" / "vectors.h5")

    run("gate", DATA / "version1" / "vectors.h5", "--filter", "*/split4", "--report", "now")
    gated = {vectors[case["vector"]]["weights"] for case in results("now")["results"]}
    assert gated >= {"e4m3", "mxfp4", "mxfp4-folded", "int4", "trellis2", "trellis3"}

    assert "FAIL" in run("report", DATA / "version1", "--report", "again", status=1)
    old, new = results(DATA / "version1"), results("again")
    assert {case["verdict"] for case in old["results"]} == {"pass", "fail", "skip"}
    for before, after in zip(old["results"], new["results"], strict=True):
        assert before.items() <= after.items()
