"""`import` and `inspect` on checkpoints that the safetensors library wrote."""

import json
import os
import re
from pathlib import Path

import decoder
import h5py
import ml_dtypes
import numpy as np
import pytest
from decoder import E2M1, TYPES, nibbles
from program import refused, run
from safetensors.numpy import save_file

N, K = 32, 512
FILE = "model.safetensors"


def random(seed=0):
    return np.random.default_rng(seed)


# Each of these gives a layer's tensors, and the weights that they stand for.
def gptq(group=128):
    codes = random().integers(0, 16, (K, N), dtype=np.uint32)
    scales = random().normal(0, 0.01, (K // group, N)).astype("f2")
    tensors = {
        "qweight": sum(codes[i::8] << 4 * i for i in range(8)).view("i4"),
        "scales": scales,
        "qzeros": np.full((K // group, N // 8), 0x77777777, "i4"),
        "g_idx": np.arange(K, dtype="i4") // group,
    }
    return tensors, ((codes.astype(int) - 8) * scales.astype(float).repeat(group, axis=0)).T


def mxfp4(name="weight_packed"):
    packed = random().integers(0, 256, (N, K // 2), dtype="u1")
    scales = random().integers(118, 125, (N, K // 32), dtype="u1")
    weights = E2M1[nibbles(packed)] * decoder.e8m0(scales).repeat(32, axis=1)
    return {name: packed, "weight_scale": scales}, weights


def fp8(scale_shape=(N, 1), scale_type="f4"):
    codes = random().normal(0, 50, (N, K)).astype(TYPES["e4m3"])
    scales = random().uniform(0.001, 0.01, scale_shape).astype(scale_type)
    weights = codes.astype(float) * scales.astype(float).reshape(-1, 1)
    return {"weight": codes, "weight_scale": scales}, weights


def save(tensors, layer="layer", file=FILE):
    present = {key: value for key, value in tensors.items() if value is not None}
    save_file({f"{layer}.{key}": value for key, value in present.items()}, file, {"format": "pt"})


def imported(*options, layer="layer", file=FILE):
    rows = [] if "--captured" in options else ["--m", 2]
    run("import", file, "--tensor", layer, *rows, *options, "-o", "v.h5")
    [vector] = decoder.read_vectors("v.h5").values()
    decoder.assert_expected_is_right(vector)
    return vector


def assert_imports(weights, *options, **where):
    np.testing.assert_array_equal(decoder.weights(imported(*options, **where)), weights)


def refusal(*options, layer="layer"):
    line = refused("import", FILE, "--tensor", layer, *options, "-o", "v.h5")
    assert not list(Path().glob("*v.h5*"))
    return line


@pytest.mark.parametrize(
    "layer",
    [gptq(), mxfp4(), mxfp4("weight"), fp8(), fp8(()), fp8((1,)), fp8((N,), ml_dtypes.bfloat16)],
)
def test_quantized_layer_whole_and_sliced(layer):
    tensors, weights = layer
    save(tensors)
    assert_imports(weights)
    assert_imports(weights[5:22, 128:384], "--n", "5:22", "--k", "128:384")
    assert_imports(weights[8:, :128], "--n", "8:", "--k", ":128", layer=f"layer.{[*tensors][0]}")


@pytest.mark.parametrize("make", [gptq, mxfp4, fp8])
def test_tensor_parallel_shards(make):
    tensors, weights = make()
    save(tensors, "mlp.up_proj")
    assert_imports(weights[24:], "--tp", 4, "--rank", 3, layer="mlp.up_proj")
    save(tensors, "mlp.down_proj")
    assert_imports(weights[:, 256:], "--tp", 2, "--rank", 1, layer="mlp.down_proj")
    assert_imports(weights[:16], "--tp", 2, "--split", "n", layer="mlp.down_proj")


@pytest.mark.parametrize("stored", ["f4", "f2", ml_dtypes.bfloat16])
@pytest.mark.parametrize("weights", ["e4m3", "e4m3fnuz", "mxfp4", "mxfp4-folded", "int4", "f16"])
def test_plain_weights_get_the_nearest_code(stored, weights):
    plain = (random().normal(0, 0.02, (N, K)) * random().uniform(0.1, 9, (N, 1))).astype(stored)
    save({"weight": plain})
    found = decoder.weights(imported("--weights", weights))
    plain = plain.astype("f4")
    if weights == "f16":
        wanted = plain.astype("f2")
    elif weights in TYPES:
        scale = np.abs(plain).max(axis=1, keepdims=True) / np.float32(
            240 if "z" in weights else 448
        )
        wanted = (plain / scale).astype(TYPES[weights]).astype(float) * scale
    elif weights == "int4":
        groups = plain.reshape(-1, 128)
        low, high = groups.min(axis=1, keepdims=True), groups.max(axis=1, keepdims=True)
        scale = (np.where(-low >= high, low, high) / -8).astype("f2").astype("f4")
        wanted = np.clip(np.rint(groups / scale), -8, 7) * scale
    else:
        groups = plain.reshape(-1, 32)
        scale = 2.0 ** (np.floor(np.log2(np.abs(groups).max(axis=1, keepdims=True))) - 2)
        wanted = (
            np.clip(groups / scale, -6, 6).astype(ml_dtypes.float4_e2m1fn).astype(float) * scale
        )
    np.testing.assert_array_equal(found, wanted.reshape(N, K))


def test_gpt2_stores_its_weights_transposed():
    plain = random().normal(size=(48, 300)).astype("f2")
    save({"weight": plain}, "mlp.c_fc")
    assert "config.json" in refusal("--weights", "f16", layer="mlp.c_fc")
    Path("config.json").write_text('{"model_type": "gpt2"}')
    assert_imports(
        plain.T[3:, :40], "--weights", "f16", "--n", "3:", "--k", ":40", layer="mlp.c_fc"
    )
    assert "300x48" in run("inspect", FILE)
    Path("config.json").write_text('{"model_type": "starcoder2"}')
    assert_imports(plain, "--weights", "f16", layer="mlp.c_fc")


def test_sharded_index_opens_only_what_it_needs():
    tensors, weights = gptq()
    places = {f"layer.{key}": f"{key}.safetensors" for key in tensors}
    for key, value in tensors.items():
        save({key: value}, file=places[f"layer.{key}"])
    index = Path("model.safetensors.index.json")
    index.write_text(json.dumps({"weight_map": places | {"other.weight": "absent.safetensors"}}))
    assert_imports(weights, file=index)
    assert_imports(weights, file=".")
    assert "absent.safetensors" in refused("import", ".", "--tensor", "other", "-o", "v.h5")
    index.write_text(json.dumps({"weight_map": {"layer.weight": "../x.safetensors"}}))
    assert "not a file in its folder" in refused("import", ".", "--tensor", "layer", "-o", "v.h5")


def test_slice_of_a_tensor_larger_than_memory():
    size = 1 << 19
    entry = {"dtype": "F16", "shape": [size, size], "data_offsets": [0, 2 * size * size]}
    header = json.dumps({"layer.weight": entry}).encode()
    Path(FILE).write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(FILE, 8 + len(header) + 2 * size * size)  # a hole, which takes no space
    assert_imports(np.zeros((8, 64)), "--weights", "f16", "--n", f"{size - 8}:", "--k", "64:128")
    os.remove(FILE)


@pytest.mark.parametrize("file", ["x.safetensors", "x.h5"])
def test_captured_activations(file):
    save(gptq()[0], "down_proj")
    captured = random().normal(size=(3, K)).astype("f2")
    captured[1] = 0
    save({"x": captured.reshape(1, 3, K)}, file="x.safetensors")
    with h5py.File("x.h5", "w") as store:
        store["x"] = captured
    vector = imported("--captured", file, "--tp", 2, "--rank", 1, layer="down_proj")
    part = captured[:, K // 2 :].astype("f4")
    scales = np.abs(part).max(axis=1) / np.float32(448)
    scales[1] = 1
    np.testing.assert_array_equal(vector["a_scale"], scales)
    np.testing.assert_array_equal(
        vector["a"], (part / scales[:, None]).astype(TYPES["e4m3"]).view("u1")
    )
    command = ["import", FILE, "--tensor", "down_proj", "--captured", file]
    assert "only 3 rows" in refused(*command, "--m", 4, "-o", "v.h5")
    assert refused(*command, "-o", file).startswith(f"gemmgate: {file} is both")


@pytest.mark.parametrize("stored", [ml_dtypes.bfloat16, TYPES["e4m3"], "f8"])
@pytest.mark.parametrize("file", ["x.safetensors", "x.h5"])
def test_captured_activations_as_people_save_them(file, stored):
    def codes_and_scales(captured, *options):
        save({"x": captured}, file="x.safetensors")
        with h5py.File("x.h5", "w") as store:
            store["x"] = captured
        vector = imported("--captured", file, *options)
        return vector["a"].tolist(), vector["a_scale"].tolist()

    save(gptq()[0])
    values = random().normal(size=(4, K)).astype("f4").astype(stored)
    for options in [[], ["--m", 3]]:
        clean = codes_and_scales(values.astype("f4"), *options)
        assert codes_and_scales(values.reshape(2, 2, K), *options) == clean


def test_captured_activations_in_other_forms():
    save(gptq()[0])
    save({"x": np.ones((2, K), "u2")}, file="x.safetensors")
    assert "x.view(TYPE)" in refusal("--captured", "x.safetensors")
    np.save("x.npy", np.ones((2, K), "f4"))
    assert "safetensors.numpy.save_file" in refusal("--captured", "x.npy")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("name", ["model.safetensors.index.json", "used", "unused", "config.json"])
def test_output_never_replaces_a_file_of_the_checkpoint(name, link):
    tensors, _ = gptq()
    model = Path("model")
    model.mkdir()
    save(tensors, file=model / "used")
    save(tensors, "other", model / "unused")
    places = {f"layer.{key}": "used" for key in tensors} | {"other.qweight": "unused"}
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (model / "config.json").write_text('{"bits": 4}')
    before = {file: file.read_bytes() for file in model.iterdir()}
    if link:
        link(model / name, "v.h5")
    line = refused("import", model, "--tensor", "layer", "-o", "v.h5" if link else model / name)
    assert "both the input and the output" in line or "is not replaced" in line
    assert {file: file.read_bytes() for file in model.iterdir()} == before


def test_row_of_channel_scales():
    tensors, weights = fp8((1, N))
    save(tensors | {"weight": tensors["weight"][:, :N].copy()})  # one for each n, or for each k?
    assert "as [N] or [N][1]" in refusal()
    save(tensors)
    assert_imports(weights)


def test_config_beside_a_checkpoint_may_hold_infinity():
    tensors, weights = gptq()
    save(tensors)
    Path("config.json").write_text(json.dumps({"bits": 4, "limits": [-np.inf, np.inf, np.nan]}))
    assert_imports(weights)


def test_fnuz_activations_and_the_gate():
    save(gptq()[0])
    assert imported("--activations", "e4m3fnuz")["activations"] == "e4m3fnuz"
    imported()
    assert "PASS" in run("gate", "v.h5", "--filter", "int4/decode/split4")


@pytest.mark.parametrize("group", [32, 128, K])
def test_gptq_as_it_is_served(group):
    save(gptq(group)[0])
    block = f":block=1x{group}" if group < K else ""
    served = f"u4:scale=f16{block}:zero=8"
    text = run("import", FILE, "--tensor", "layer", "-o", "v.h5")
    assert text.startswith("int4-" if group == 128 else served)
    assert (f"add --weights {served} --activations f16" in text) == (group == 128)
    assert run("import", FILE, "--tensor=layer", "--activations=bf16", "-o", "v.h5").startswith(
        served
    )


def changed(layer, **tensors):
    return layer[0] | tensors


@pytest.mark.parametrize(
    "tensors, cause",
    [
        (changed(gptq(), g_idx=np.arange(K, dtype="i4") % 4), "act-order"),
        (changed(gptq(), qzeros=np.full((4, 4), 0x88888888, "u4")), "checkpoint_format to gptq_v2"),
        (changed(gptq(), qzeros=np.zeros((4, 3), "i4")), "3 bits"),
        (changed(gptq(), qzeros=np.zeros((3, 4), "i4")), "should be [4][4]"),
        (changed(gptq(), qweight=np.zeros((K, N // 16), "i4")), "2 bits"),
        (changed(gptq(), scales=None), "no tensor layer.scales"),
        (changed(mxfp4(), weight_scale=np.ones((N, K // 16), TYPES["e4m3"])), "NVFP4 needs"),
        (changed(mxfp4(), weight_packed=np.ones((N, K * 3 // 4), "u1")), "MXFP6"),
        (changed(mxfp4(), weight_scale=np.ones((N, K // 32), "f2")), "E8M0"),
        (changed(mxfp4(), weight_zero_point=np.ones(N, "u1")), "asymmetric zero points"),
        (changed(fp8(), weight_scale=np.ones(3, "f4")), "one for each channel"),
        (changed(fp8(), weight_scale=None), "no layer.weight_scale"),
        (changed(fp8(), weight=np.ones((N, K), "i2")), "I16"),
        ({"weight": np.ones((N, K), "f2")}, "--weights"),
        ({"weight": np.ones((2, 2, N, K), "f2")}, "two dimensions"),
    ],
)
def test_refused_by_name(tensors, cause):
    save(tensors)
    assert cause in refusal()


@pytest.mark.parametrize(
    "settings, absent, cause",
    [
        ({"bits": 4, "sym": False}, "qzeros", "sym = false"),
        ({"bits": 4, "desc_act": True}, "g_idx", "act-order"),
        ({"bits": 3}, "qzeros", "bits = 3"),
        ({"bits": 4, "checkpoint_format": "gptq_v2"}, "g_idx", "reads as 7, not 8"),
    ],
)
def test_refused_by_config(settings, absent, cause):
    save(changed(gptq(), **{absent: None}))
    Path("config.json").write_text(json.dumps({"quantization_config": settings}))
    assert cause in refusal()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--k", "64:192"], "groups of 128"),
        (["--tp", 8, "--split", "k"], "groups of 128"),
        (["--tp", 3, "--split", "n"], "N = 32 does not divide among 3"),
        (["--tp", 2], "--split"),
        (["--tp", 2, "--rank", 2, "--split", "n"], "--rank is 2"),
        (["--n", "0:33"], "within 0:32"),
        (["--weights", "mxfp4"], "already quantized to int4"),
    ],
)
def test_impossible_requests(options, cause):
    save(gptq()[0])
    assert cause in refusal(*options)


def test_wrong_name_and_unusable_weights():
    save({"weight": np.full((N, K), np.nan, "f4")})
    assert "the nearest layer is layer" in refusal(layer="layr")
    assert "NaN" in refusal("--weights", "int4")
    assert "trellis" in refusal("--weights", "trellis2")


def test_inspect_counts_scales():
    scales = np.ones((4, N), "f2")
    scales.flat[:10] = [-1, -2, -3, -4, 0, -0.0, 0, 1e-6, 2e-6, np.nan]
    save(changed(gptq(), scales=scales))
    counts = "4 negative, 3 zero, 2 subnormal, 1 NaN"
    assert counts in run("inspect", FILE, "--tensor", "layer")
    assert re.search(r"layer +int4 +32x512", run("inspect", FILE))
    imported()
    assert counts in run("inspect", "v.h5")


def test_inspect_measures_the_fold():
    tensors, _ = mxfp4()
    save(tensors)
    assert "loses nothing (d up to 6)" in run("inspect", FILE, "--tensor", "layer")
    tensors["weight_scale"][:, 0] = 130
    save(tensors)
    true = decoder.weights(imported())
    error = decoder.weights(imported("--weights", "mxfp4-folded")) - true
    text = run("inspect", FILE, "--tensor", "layer")
    count, size = re.search(r"changes (\d+) of .* error of (\S+) \(d up to 12\)", text).groups()
    assert int(count) == np.count_nonzero(error)
    assert float(size) == pytest.approx(np.linalg.norm(error) / np.linalg.norm(true), rel=0.05)

    tensors["weight_scale"][:] = 120
    tensors["weight_scale"][0, :3] = [0, 0, 255]
    save(tensors)
    assert "2 zero bytes, 1 NaN; the fold loses nothing" in run(
        "inspect", FILE, "--tensor", "layer"
    )
