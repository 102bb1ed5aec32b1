"""`import` on checkpoints that their makers' libraries wrote, against those libraries' own values.

tests/data/checkpoints/make.py wrote the files.
"""

import json
import re
import shutil
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from program import DATA, refused, run
from safetensors import deserialize
from safetensors.numpy import save_file

MODELS = DATA / "checkpoints"
TYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
CT = "compressed-tensors"
# The folder, the layer, its weights, the activations that it is served with, and a slice.
LAYERS = [
    ("auto-gptq", "sym", "u4:scale=f16:block=1x16:zero=8", "f16", "3:21,16:32"),
    ("auto-gptq", "asym", "u4:scale=f16:block=1x16:zero=block", "f16", "3:21,16:32"),
    ("auto-gptq", "asym8", "u8:scale=f16:block=1x16:zero=block", "f16", "3:21,16:32"),
    ("gptqmodel", "v2", "u4:scale=f16:block=1x32:zero=block", "f16", "3:21,32:64"),
    ("autoawq", "gemm", "u4:scale=f16:block=1x32:zero=block", "f16", "3:21,32:64"),
    ("transformers-float", "block", "e4m3:block=4x32", "e4m3:block=1x32", "4:8,32:64"),
    ("transformers-ue8m0", "block", "e4m3:scale=e8m0:block=4x32", "mxfp8", "4:8,32:64"),
    ("modelopt", "nvfp4", "nvfp4", "nvfp4", "3:7,16:48"),
    (CT, "w4a16", "u4:scale=bf16:block=1x32:zero=8", "bf16", "3:9,32:64"),
    (CT, "w4a16_asym", "u4:scale=bf16:block=1x32:zero=block", "bf16", "3:10,32:64"),
    (CT, "w4a16_channel", "u4:scale=bf16:zero=8", "bf16", "3:9,6:58"),
    (CT, "w8a16_asym", "u8:scale=bf16:block=1x32:zero=block", "bf16", "3:10,32:64"),
    (CT, "w8a8", "i8", "i8", "3:9,5:61"),
    (CT, "w8a8_static", "i8:block=tensor", "i8:block=tensor:zero=block", "3:9,5:61"),
    (CT, "fp8", "e4m3:block=tensor", "e4m3:block=tensor", "3:9,5:61"),
    (CT, "fp8_dynamic", "e4m3", "e4m3", "3:9,5:61"),
    (CT, "fp8_block", "e4m3:block=4x48", "e4m3:block=1x48", "4:10,48:64"),
    (CT, "nvfp4", "nvfp4", "nvfp4", "3:9,16:48"),
    (CT, "nvfp4a16", "nvfp4", "bf16", "3:9,16:48"),
    (CT, "mxfp4", "mxfp4", "mxfp4", "3:9,32:64"),
    (CT, "mxfp8", "mxfp8", "mxfp8", "3:9,32:64"),
]


def tensor(model, name):
    stored = dict(deserialize((MODELS / model / "model.safetensors").read_bytes()))[name]
    return np.frombuffer(stored["data"], TYPES[stored["dtype"]]).reshape(stored["shape"])


def imported(model, layer, *options):
    """The vector's attributes and datasets, and as "text" what was printed."""
    text = run("import", model, "--tensor", layer, *options, "-o", "v.h5")
    with h5py.File("v.h5") as file:
        [vector] = file["vectors"].values()
        return dict(vector.attrs) | {key: data[()] for key, data in vector.items()} | {"text": text}


def weights_of(model, layer, k, *options):
    """With the identity as activations, the expected values are the weights."""
    save_file({"x": np.eye(k, dtype="f4")}, "x.safetensors")
    options = ["--captured", "x.safetensors", "--activations", "bf16", *options]
    return imported(model, layer, *options)["expected"].T.astype(float)


def assert_dequantized(found, theirs):
    """The libraries round each weight, or with a global twice, to the type that they give."""
    finfo = ml_dtypes.finfo(theirs.dtype)
    tolerance = {"rtol": 2 * float(finfo.eps), "atol": float(finfo.smallest_subnormal)}
    assert len(np.unique(found)) > 8
    np.testing.assert_allclose(found, theirs.astype(float), **tolerance)


def with_config(model, edit):
    shutil.copytree(MODELS / model, "model", dirs_exist_ok=True)
    config = json.loads(Path("model/config.json").read_text())
    edit(config["quantization_config"])
    Path("model/config.json").write_text(json.dumps(config))
    return "model"


@pytest.mark.parametrize("model, layer, weights, activations, part", LAYERS)
def test_layer_as_its_library_reads_it(model, layer, weights, activations, part):
    theirs = tensor(model, f"{layer}.dequantized")
    folder = MODELS / model
    whole = weights_of(folder, layer, theirs.shape[1])
    assert_dequantized(whole, theirs)
    n, k = part.split(",")
    wanted = whole[tuple(slice(*map(int, each.split(":"))) for each in [n, k])]
    found = weights_of(folder, layer, wanted.shape[1], "--n", n, "--k", k)
    np.testing.assert_array_equal(found, wanted)

    vector = imported(folder, layer, "--m", 2)
    if layer in ["fp8", "mxfp4"]:  # these keep the formats of version 1, unless asked
        assert vector["activations"] == "e4m3"
        options = re.search(r"served in, add (.*)", vector["text"])[1].split()
        vector = imported(folder, layer, "--m", 2, *options)
    assert (vector["weights"], vector["activations"]) == (weights, activations)


def test_inspect_lists_formats():
    text = run("inspect", MODELS / CT)
    for model, layer, weights, activations, _ in LAYERS:
        if model == CT and layer not in ["fp8", "mxfp4"]:
            assert re.search(rf"{layer} +{weights} +10x6[04] +{activations}\n", text)


def test_declared_rounding_gives_the_weights_of_the_library_exactly():
    theirs = tensor("autoawq", "gemm.dequantized").astype(float)
    rounded = "u4:scale=f16:block=1x32:zero=block:round=f16"
    found = weights_of(MODELS / "autoawq", "gemm", 64, "--weights", rounded)
    np.testing.assert_array_equal(found, theirs)


@pytest.mark.parametrize(
    "layer, same, others",
    [
        ("w4a16", "u4:block=1x16:zero=block", ["u4:block=1x64:zero=8", "u4:block=1x32:zero=7"]),
        ("w4a16_asym", "u4:block=1x32:zero=block", ["u4:block=1x32:zero=8", "q4_0"]),
        ("fp8_block", "e4m3:block=1x16", ["e4m3:block=3x48", "e5m2:block=4x48", "e4m3"]),
        ("mxfp4", "e2m1:scale=e8m0:block=1x32", ["nvfp4"]),
    ],
)
def test_other_formats_must_hold_the_same_weights(layer, same, others):
    own = weights_of(MODELS / CT, layer, 64)
    np.testing.assert_array_equal(weights_of(MODELS / CT, layer, 64, "--weights", same), own)
    for other in others:
        line = refused("import", MODELS / CT, "--tensor", layer, "--weights", other, "-o", "v.h5")
        assert "already quantized" in line


@pytest.mark.parametrize(
    "layer, options, cause",
    [
        ("fp8_block", ["--n", "2:8"], "blocks of 4 rows"),
        ("fp8_block", ["--tp", 2, "--split", "n"], "blocks of 4 rows"),
        ("fp8_block", ["--tp", 2, "--split", "k"], "groups of 48"),
        ("fp8_block", ["--weights", "e4m3:block=1x16", "--k", "16:32"], "groups of 48"),
        ("fp8_block", ["--weights", "e4m3:scale=e8m0:block=4x48"], "no e8m0 number"),
        ("nvfp4", ["--k", "8:24"], "groups of 16"),
        ("w4a16_channel", ["--k", "1:9"], "groups of 2"),
        ("w4a16", ["--bias", "bf16"], "no bias"),
    ],
)
def test_impossible_requests(layer, options, cause):
    assert cause in refused("import", MODELS / CT, "--tensor", layer, *options, "-o", "v.h5")


def test_bias():
    model = MODELS / "auto-gptq"
    plain = imported(model, "asym", "--n", "8:")
    assert "--bias f16 takes it" in plain["text"]
    bias = tensor("auto-gptq", "asym.bias")[8:].astype(float)
    for stored in ["f16", "f32"]:
        vector = imported(model, "asym", "--n", "8:", "--bias", stored)
        np.testing.assert_allclose(vector["expected"], plain["expected"] + bias, atol=1e-12)
    assert "--bias f16" in refused("import", model, "--tensor=asym", "--bias=bf16", "-o", "v.h5")


@pytest.mark.parametrize(
    "key, value", [("checkpoint_format", "gptq_v2"), ("packing_format", "auto_round")]
)
def test_zero_points_that_are_stored_as_they_are(key, value):
    first = imported(MODELS / "auto-gptq", "asym")["w_zero"]
    model = with_config("auto-gptq", lambda settings: settings.update({key: value}))
    np.testing.assert_array_equal(imported(model, "asym")["w_zero"], first - 1)


def test_checkpoint_format_from_any_config():
    model = with_config(
        "auto-gptq", lambda settings: settings.update(checkpoint_format=None, format=None)
    )
    assumed = imported(model, "asym")
    assert "read as GPTQ v1's" in assumed["text"]
    assert "GPTQ v1's" not in imported(model, "sym")["text"]
    later = Path(model, "quantize_config.json")
    for name, less in [("gptq", 0), ("gptq_v2", 1)]:
        later.write_text(json.dumps({"bits": 4, "checkpoint_format": name}))
        vector = imported(model, "asym")
        np.testing.assert_array_equal(vector["w_zero"], assumed["w_zero"] - less)
        assert "GPTQ v1's" not in vector["text"]
    later.write_text("{")
    assert "read as GPTQ v1's" in imported(model, "asym")["text"]
    later.write_text('{"checkpoint_format": "bitblas"}')
    assert "'bitblas' is not supported" in refused("import", model, "--tensor=asym", "-o", "v.h5")


def test_zero_point_that_wrapped_around():
    words = {"qweight": np.zeros((1, 8), "i4"), "qzeros": np.array([[0xF6543210]], "u4")}
    tensors = words | {"scales": np.ones((1, 8), "f2")}
    save_file({f"x.{key}": value for key, value in tensors.items()}, "model.safetensors")
    vector = imported(".", "x")
    assert vector["w_zero"].tolist() == [1, 2, 3, 4, 5, 6, 7, 0]
    assert "15 is read as 0" in vector["text"]


def test_awq_of_8_bits():
    codes = np.random.default_rng(0).integers(0, 256, (9, 8), dtype="u1")  # 8 k, and zero points
    words = codes[:, [0, 2, 1, 3, 4, 6, 5, 7]].copy().view("i4")
    tensors = {"x.qweight": words[:8], "x.qzeros": words[8:], "x.scales": np.ones((1, 8), "f2")}
    save_file(tensors, "model.safetensors")
    np.testing.assert_array_equal(weights_of(".", "x", 8).T, codes[:8].astype(int) - codes[8])
    Path("quant_config.json").write_text('{"w_bit": 8, "zero_point": true, "version": "GEMV"}')
    assert "gemv packing" in refused("import", ".", "--tensor", "x", "-o", "v.h5")


@pytest.mark.parametrize(
    "algorithm, activations",
    [("NVFP4", "nvfp4"), ("W4A16_NVFP4", "f16"), ("W4A8_NVFP4_FP8", "e4m3:block=tensor")],
)
def test_config_of_modelopt_in_its_own_file(algorithm, activations):
    shutil.copy(MODELS / "modelopt" / "model.safetensors", ".")
    Path("config.json").write_text('{"torch_dtype": "float16"}')
    Path("hf_quant_config.json").write_text(json.dumps({"quantization": {"quant_algo": algorithm}}))
    assert imported(".", "nvfp4")["activations"] == activations


def test_sizes_that_a_config_has_as_text():
    model = with_config("transformers-float", lambda s: s.update(weight_block_size=["4", "32"]))
    assert imported(model, "block")["activations"] == "e4m3:block=1x32"


def test_activations_that_no_format_holds():
    def edit(settings):
        for group in settings["config_groups"].values():
            group["input_activations"] = {"num_bits": 4, "type": "int", "strategy": "token"}

    model = with_config(CT, edit)
    assert "served with i4" in refused("import", model, "--tensor", "w4a16", "-o", "v.h5")
    assert imported(model, "w4a16", "--activations", "i8")["activations"] == "i8"


def test_partial_blocks_need_the_config():
    save_file(
        {
            "x.weight": np.ones((3, 192), ml_dtypes.float8_e4m3fn),
            "x.weight_scale": np.ones((3, 2), "f4"),
        },
        "x.safetensors",
    )
    assert "config.json" in refused("import", "x.safetensors", "--tensor", "x", "-o", "v.h5")
    assert imported("x.safetensors", "x", "--weights", "e4m3:block=1x96")["w_scale"].shape == (3, 2)


@pytest.mark.parametrize(
    "stored, config, scale",
    [("f4", {}, ""), ("f4", {"scale_fmt": "ue8m0"}, ":scale=e8m0"), ("u1", {}, ":scale=e8m0")],
)
def test_blocks_of_128_with_partial_edges(stored, config, scale):
    random = np.random.default_rng(0)
    codes = random.normal(0, 50, (130, 192)).astype(ml_dtypes.float8_e4m3fn)
    exponents = np.array([[-3, -4], [-5, -6]])
    scales = (exponents + 127 if stored == "u1" else 2.0**exponents).astype(stored)
    save_file({"x.weight": codes, "x.weight_scale_inv": scales}, "model.safetensors")
    settings = {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    }
    if config:
        Path("config.json").write_text(json.dumps({"quantization_config": settings | config}))
    wanted = codes.astype(float) * np.kron(2.0**exponents, np.ones((128, 128)))[:130, :192]
    np.testing.assert_array_equal(weights_of(".", "x", 192), wanted)
    vector = imported(".", "x", "--n", "128:", "--k", "128:")
    assert vector["weights"] == f"e4m3{scale}:block=128x128"
    assert vector["activations"] == f"e4m3{scale}:block=1x128"


def save_layer(tensors, settings):
    save_file({f"x.{key}": value for key, value in tensors.items()}, "model.safetensors")
    if settings:
        config = {"quantization_config": {"quant_method": "fp8"} | settings}
        Path("config.json").write_text(json.dumps(config))


def save_grid(shape, grid, settings):
    codes = np.ones(shape, ml_dtypes.float8_e4m3fn)
    save_layer({"weight": codes, "weight_scale": np.ones(grid, "f4")}, settings)


BLOCKS = {"weight_block_size": [128, 128]}


@pytest.mark.parametrize(
    "shape, grid, settings, cause",
    [
        ((256, 512), (4, 2), BLOCKS, "transposed, save x.T"),
        ((256, 512), (2, 3), BLOCKS, "should be [2][4]"),
        ((704, 256), (8, 2), BLOCKS, "should be [6][2]"),
        ((704, 256), (8, 2), {}, "--weights"),
        ((64, 256), (1, 256), {}, "--weights"),
        ((384, 64), (3, 1), {}, "fused layer"),
        ((6144, 64), (3, 1), {"activation_scheme": "static"}, "fused layer"),
    ],
)
def test_blocks_are_not_invented(shape, grid, settings, cause):
    save_grid(shape, grid, settings)
    assert cause in refused("import", ".", "--tensor", "x", "-o", "v.h5")


@pytest.mark.parametrize(
    "grid, settings, options, weights",
    [
        ((4, 2), {}, [], "e4m3:block=32x128"),
        ((4, 2), BLOCKS, ["--weights", "e4m3:block=32x128"], "e4m3:block=32x128"),
        ((4, 2), {}, ["--weights", "e4m3:block=1x16"], "e4m3:block=1x16"),
        ((128, 1), BLOCKS, [], "e4m3"),
    ],
)
def test_blocks_that_leave_no_doubt(grid, settings, options, weights):
    save_grid((128, 256), grid, settings)
    assert imported(".", "x", "--m", 2, *options)["weights"] == weights


def quark(**inputs):
    return {"quant_method": "quark", "global_quant_config": {"input_tensors": inputs or None}}


@pytest.mark.parametrize(
    "settings, served",
    [
        (quark(dtype="fp4", group_size=32, scale_format="e8m0"), "mxfp4"),
        (quark(dtype="fp8_e4m3", qscheme="per_tensor"), "e4m3:block=tensor"),
        (quark(dtype="fp6_e2m3", group_size=32, scale_format="e8m0"), "mxfp6"),
        (quark(), "bf16"),
        (quark() | {"layer_quant_config": {"*x": {"input_tensors": {"dtype": "int8"}}}}, "i8"),
        (BLOCKS, "e4m3:block=1x128"),
    ],
)
def test_note_names_the_served_activations(settings, served):
    tensors = {"weight": np.ones((8, 64), "u1"), "weight_scale": np.full((8, 4), 120, "u1")}
    save_layer(tensors, settings)
    vector = imported(".", "x", "--m", 2)
    assert vector["activations"] == "e4m3"
    options = re.search(r"served in, add (.*)", vector["text"])[1].split()
    assert imported(".", "x", "--m", 2, *options)["activations"] == served


def test_fp4_as_deepseek_stores_it():
    tensors = {"weight": np.ones((8, 64), "i1"), "scale": np.full((8, 4), 120, "u1")}
    save_layer(tensors, BLOCKS | {"activation_scheme": "dynamic", "scale_fmt": "ue8m0"})
    vector = imported(".", "x", "--m", 2)
    assert (vector["weights"], vector["activations"]) == ("mxfp4", "e4m3:scale=e8m0:block=1x128")


# The most that the root of the mean squared error may be, for Gaussian values: about a third of the
# step between codes, with room for what saturates.
ERRORS = {
    "e4m3:block=tensor": 0.035,
    "e4m3:block=128x128": 0.035,
    "e5m2:block=3x96:global": 0.07,
    "mxfp6": 0.04,
    "nvfp4": 0.11,
    "u4:scale=bf16:block=1x32:zero=block": 0.095,
    "u4:scale=f16:block=1x64:zero=8:offset=f16": 0.105,
    "i8": 0.01,
    "q8_0": 0.007,
}


@pytest.mark.parametrize("text, most", ERRORS.items())
def test_plain_values_are_quantized_to_any_format(text, most):
    random = np.random.default_rng(0)
    plain = (random.normal(0, 0.02, (260, 256)) * random.uniform(1, 4, (260, 1))).astype("f4")
    save_file({"x.weight": plain, "eye.weight": np.eye(256, dtype="f2")}, "model.safetensors")
    save_file({"x": plain}, "a.safetensors")
    as_activations = ["--weights", "f16", "--activations", text, "--captured", "a.safetensors"]
    weights = weights_of(".", "x", 256, "--weights", text)
    np.testing.assert_array_equal(imported(".", "eye", *as_activations)["expected"], weights)
    assert most / 2 < np.linalg.norm(weights - plain) / np.linalg.norm(plain) < most
