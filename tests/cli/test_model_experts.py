"""A model's experts: `import`, `inspect`, `shapes` and `generate --model`, against NumPy."""

import json
import re
from pathlib import Path

import decoder
import gguf
import ml_dtypes
import numpy as np
import pytest
from program import DATA, refused, run
from safetensors import deserialize
from safetensors.numpy import save_file

E, HIDDEN, WIDTH = 5, 128, 192
EXPERTS = "model.layers.0.mlp.experts"
UP, DOWN = f"{EXPERTS}.gate_up_proj", f"{EXPERTS}.down_proj"
SIZES = {UP: (2 * WIDTH, HIDDEN), DOWN: (HIDDEN, WIDTH)}
BF16, E4M3 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
GgufType = gguf.GGMLQuantizationType


@pytest.fixture
def random():
    return np.random.default_rng(0)


def save(tensors, **config):
    save_file({name: each.copy(order="C") for name, each in tensors.items()}, "model.safetensors")
    Path("config.json").write_text(json.dumps({"num_experts_per_tok": 2} | config))


def command(layer, *options, model="."):
    return ["import", model, "--tensor", layer, *options, "-o", "v.h5"]


def experts_of(vector):
    stacked = [name for name in decoder.OPERANDS if name in vector and not name.startswith("a")]
    return [vector | {name: vector[name][e] for name in stacked} for e in range(len(vector["w"]))]


def product(vector):
    def of_expert(dense):
        return decoder.activations(dense) @ decoder.weights(dense).T + decoder.bias(dense)

    return decoder.as_output(vector, decoder.over_experts(vector, of_expert))


def imported(layer, *options, model="."):
    """The vector, with its weights' values [E][N][K]. Its expected values are checked here."""
    text = run(*command(layer, *options, model=model))
    ((name, vector),) = decoder.read_vectors("v.h5").items()
    wanted = product(vector)
    np.testing.assert_allclose(vector["expected"], wanted, rtol=0, atol=1e-12 * abs(wanted).max())
    values = np.stack([decoder.weights(each) for each in experts_of(vector)])
    return vector | {"id": name, "text": text, "values": values}


def e2m1_values(pairs):
    codes = np.stack([pairs & 15, pairs >> 4], axis=-1)
    return decoder.E2M1[codes].reshape(*pairs.shape[:2], -1)


def gpt_oss(random, names=None):
    """Saves both layers, and returns the values and the bias of each."""
    tensors, layers = {}, {}
    for layer, (n, k) in SIZES.items():
        blocks = random.integers(0, 256, (E, n, k // 32, 16), "u1")
        scales = random.integers(118, 124, (E, n, k // 32), "u1")
        bias = random.normal(size=(E, n)).astype(BF16)
        own = names[layer] if names else [f"{layer}_{end}" for end in ["blocks", "scales", "bias"]]
        tensors |= dict(zip(own, [blocks, scales, bias], strict=True))
        layers[layer] = e2m1_values(blocks) * 2.0 ** (scales.repeat(32, axis=2) - 127.0), bias
    save(tensors, model_type="gpt_oss", quantization_config={"quant_method": "mxfp4"})
    return layers


def plain(random, order="nk", layers=SIZES, **config):
    weights = {name: random.normal(size=(E, *size)).astype(BF16) for name, size in layers.items()}
    save({name: w.swapaxes(1, 2) if order == "kn" else w for name, w in weights.items()}, **config)
    return {name: w.astype(float) for name, w in weights.items()}


@pytest.mark.parametrize("layer", SIZES)
@pytest.mark.parametrize("weights", ["mxfp4", "mxfp4-folded", "e2m1:scale=e8m0:block=1x16"])
def test_gpt_oss(random, layer, weights):
    values, bias = gpt_oss(random)[layer]
    vector = imported(layer, "--bias", "bf16", "--weights", weights, "--m", 7)
    np.testing.assert_array_equal(vector["values"], values)
    np.testing.assert_array_equal(vector["bias"].view(BF16), bias)
    assert vector["topk_ids"].shape == vector["topk_weights"].shape == (7, 2)
    assert len(vector["a"]) == (14 if layer == DOWN else 7)
    assert "all intact" in run("inspect", "v.h5")


def test_an_output_with_the_wrong_experts_weights_fails_on_real_weights(random):
    gpt_oss(random)
    vector = imported(DOWN, "--routing", "ranks")
    decoder.write_outputs("o.h5", {vector["id"]: vector})
    run("judge", "v.h5", "o.h5")
    vector["w"][1], vector["w_scale"][1] = vector["w"][3], vector["w_scale"][3]
    decoder.write_outputs("o.h5", {vector["id"]: {"expected": product(vector)}})
    assert "expert 1" in run("judge", "v.h5", "o.h5", status=1)


def test_gpt_oss_under_its_original_names(random):
    ends = ["weight.blocks", "weight.scales", "bias"]
    names = {layer: [f"mlp.mlp{i}_{end}" for end in ends] for i, layer in enumerate(SIZES, 1)}
    values, bias = gpt_oss(random, names)[DOWN]
    Path("config.json").write_text('{"experts_per_token": 3}')
    vector = imported("mlp.mlp2_weight", "--bias", "bf16", "--tp", 2, "--rank", 1)
    np.testing.assert_array_equal(vector["values"], values[:, :, WIDTH // 2 :])
    np.testing.assert_array_equal(vector["bias"].view(BF16), bias)
    assert vector["id"] == "mxfp4+experts=5:top=3:inputs:even-mlp.mlp2_weight-64x128x96"


def test_a_shard_of_gpt_oss_is_contiguous_since_its_gate_and_up_rows_alternate(random):
    values, _ = gpt_oss(random)[UP]
    vector = imported(f"{UP}_blocks", "--tp", 2, "--rank", 1, "--k", "32:96", "--experts", "1:4")
    np.testing.assert_array_equal(vector["values"], values[1:4, WIDTH:, 32:96])
    assert "bias is left out; --bias bf16" in vector["text"]


@pytest.mark.parametrize("order", ["nk", "kn"])
@pytest.mark.parametrize("config", [{}, {"text_config": {"hidden_size": HIDDEN}}])
@pytest.mark.parametrize("width", [HIDDEN // 2, HIDDEN, WIDTH])  # two of these make a square
def test_plain_stacks_in_either_order(random, order, config, width):
    layers = {UP: (2 * width, HIDDEN), DOWN: (HIDDEN, width)}
    for layer, values in plain(random, order, layers, **config).items():
        vector = imported(layer, "--weights", "bf16", "--top-k", 2, "--m", 3)
        np.testing.assert_array_equal(vector["values"], values)


@pytest.mark.parametrize("order", ["nk", "kn"])
def test_the_order_of_a_lone_stack_is_never_guessed(random, order):
    values = plain(random, order, {DOWN: SIZES[DOWN]})[DOWN]
    assert "add --order" in refused(*command(DOWN, "--weights", "bf16"))
    vector = imported(DOWN, "--weights", "bf16", "--order", order)
    np.testing.assert_array_equal(vector["values"], values)
    # Latent experts work in another width than the hidden size.
    values = plain(random, order, {DOWN: SIZES[DOWN]}, hidden_size=WIDTH, moe_latent_size=HIDDEN)
    np.testing.assert_array_equal(imported(DOWN, "--weights", "bf16")["values"], values[DOWN])


def test_each_plain_expert_is_quantized_with_its_own_scale(random):
    values = plain(random, "kn")[UP]
    vector = imported(UP, "--weights", "e4m3:block=tensor")
    np.testing.assert_allclose(vector["w_scale"][:, 0], abs(values).max(axis=(1, 2)) / 448, 1e-6)
    np.testing.assert_allclose(vector["values"], values, rtol=2**-4, atol=1e-4)


def block_fp8(random, order):
    tensors, layers = {}, {}
    for layer, (n, k) in SIZES.items():
        codes = random.normal(0, 50, (E, n, k)).astype(E4M3)
        scales = random.uniform(1, 2, (E, n // 32, k // 64)).astype("f4")
        tensors |= {layer: codes, f"{layer}_scale_inv": scales}
        layers[layer] = codes.astype(float) * scales.repeat(32, axis=1).repeat(64, axis=2)
    if order == "kn":
        tensors = {name: each.swapaxes(1, 2) for name, each in tensors.items()}
    save(tensors, quantization_config={"quant_method": "fp8", "weight_block_size": [32, 64]})
    return layers


@pytest.mark.parametrize("order", ["nk", "kn"])
def test_stacks_of_block_fp8(random, order):
    for layer, values in block_fp8(random, order).items():
        vector = imported(layer, "--n", "32:96", "--k", "64:")
        assert (vector["weights"], vector["activations"]) == ("e4m3:block=32x64", "e4m3:block=1x64")
        np.testing.assert_array_equal(vector["values"], values[:, 32:96, 64:])


@pytest.mark.parametrize("part", [":", "32:160", ":96", "96:", "128:160"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_has_its_share_of_both_the_gate_and_the_up_projection(random, rank, part):
    values = block_fp8(random, "kn")[UP]
    shard = values.reshape(E, 2, 2, WIDTH // 2, HIDDEN)[:, :, rank].reshape(E, WIDTH, HIDDEN)
    rows = slice(*(int(end) if end else None for end in part.split(":")))
    vector = imported(UP, "--tp", 2, "--rank", rank, "--n", part, "--m", 2)
    np.testing.assert_array_equal(vector["values"], shard[:, rows])


def test_the_bias_is_sharded_like_the_gate_and_the_up_projection(random):
    bias = random.normal(size=(E, 2 * WIDTH)).astype("f4")
    save({UP: random.normal(size=(E, HIDDEN, 2 * WIDTH)).astype("f4"), f"{UP}_bias": bias})
    vector = imported(UP, "--weights", "mxfp4", "--bias", "f32", "--tp", 3, "--rank", 2)
    np.testing.assert_array_equal(vector["bias"], bias.reshape(E, 2, 3, -1)[:, :, 2].reshape(E, -1))


@pytest.mark.parametrize("order, globals_shape", [("kn", ()), ("nk", (E,))])
def test_stacks_of_nvfp4(random, order, globals_shape):
    pairs = random.integers(0, 256, (E, HIDDEN, WIDTH // 2), "u1")
    scales = random.uniform(1, 400, (E, HIDDEN, WIDTH // 16)).astype(E4M3)
    factors = random.uniform(1e-4, 1e-3, globals_shape).astype("f4")
    tensors = {DOWN: pairs, f"{DOWN}_weight_scale": scales}
    if order == "kn":
        tensors = {name: each.swapaxes(1, 2) for name, each in tensors.items()}
    save(tensors | {f"{DOWN}_weight_scale_2": factors})
    values = (
        e2m1_values(pairs) * scales.astype(float).repeat(16, axis=2) * factors.reshape(-1, 1, 1)
    )
    np.testing.assert_array_equal(imported(DOWN, "--k", "32:")["values"], values[:, :, 32:])


def tensors_of_library(model, layer):
    types = {"F32": "f4", "F16": "f2", "BF16": BF16, "F8_E4M3": E4M3, "I8": "i1", "U8": "u1"}
    types |= {"I32": "i4", "I64": "i8"}
    stored = deserialize((DATA / "checkpoints" / model / "model.safetensors").read_bytes())
    return {
        name.removeprefix(f"{layer}."): np.frombuffer(each["data"], types[each["dtype"]]).reshape(
            each["shape"]
        )
        for name, each in stored
        if name.startswith(f"{layer}.")
    }


@pytest.mark.parametrize("is_stacked", [False, True])
@pytest.mark.parametrize(
    "model, layer",
    [("auto-gptq", "asym"), ("autoawq", "gemm"), ("modelopt", "nvfp4")]
    + [("compressed-tensors", name) for name in ["w4a16_asym", "w8a8", "fp8_dynamic", "nvfp4"]],
)
def test_experts_in_the_quantizations_of_libraries(model, layer, is_stacked):
    """Expert e is the library's layer, with its scales divided by 2^e."""
    tensors = tensors_of_library(model, layer)
    theirs = tensors.pop("dequantized")
    scales = "scales" if "scales" in tensors else "weight_scale"
    count = 3 if is_stacked else 11  # experts.10 sorts before experts.2
    factors = [2.0 ** -(e % 3) for e in range(count)]
    experts = [
        tensors | {scales: (tensors[scales].astype("f4") * each).astype(tensors[scales].dtype)}
        for each in factors
    ]
    if is_stacked:
        save({f"{DOWN}.{name}": np.stack([each[name] for each in experts]) for name in tensors})
    else:
        save({
            f"{EXPERTS}.{e}.down_proj.{name}": each[name]
            for e, each in enumerate(experts) for name in tensors
        })  # fmt: skip
    found = imported(DOWN, "--m", 4)["values"] / np.reshape(factors, (-1, 1, 1))
    finfo = ml_dtypes.finfo(theirs.dtype)
    for expert in found:
        tolerance = {"rtol": 2 * float(finfo.eps), "atol": float(finfo.smallest_subnormal)}
        np.testing.assert_allclose(expert, theirs.astype(float), **tolerance)


def one_by_one(random, numbers=range(E), **config):
    codes = {e: random.normal(0, 50, SIZES[DOWN]).astype(E4M3) for e in numbers}
    tensors = {f"{EXPERTS}.{e}.w2.weight": each for e, each in codes.items()}
    tensors |= {f"{EXPERTS}.{e}.w2.weight_scale": np.array([e + 1], "f4") for e in numbers}
    save(tensors, **config)
    return tensors, np.stack([each.astype(float) * (e + 1) for e, each in codes.items()])


def test_experts_stored_one_by_one_have_several_names_and_one_id(random):
    _, values = one_by_one(random)
    vectors = [imported(f"{EXPERTS}.{name}") for name in ["*.w2", "w2", "*.w2.weight"]]
    assert len({each["id"] for each in vectors}) == 1
    np.testing.assert_array_equal(vectors[0]["values"], values)
    assert vectors[0]["weights"] == "e4m3:block=tensor"

    assert run(*command(f"{EXPERTS}.3.w2")).startswith(f"e4m3-{EXPERTS}.3.w2-64x128x192:")
    (dense,) = decoder.read_vectors("v.h5").values()
    np.testing.assert_array_equal(decoder.weights(dense), values[3])
    assert f"'{EXPERTS}.*.w2'" in refused(*command(f"{EXPERTS}.3.w2", "--top-k", 2))


def test_missing_and_unlike_experts(random):
    tensors, values = one_by_one(random, [2, 3, 4], num_experts=8)
    layer = f"{EXPERTS}.w2"
    assert "only experts 2..4" in refused(*command(layer))
    vector = imported(layer, "--experts", "2:")
    np.testing.assert_array_equal(vector["values"], values)
    assert "the config has 8 experts" in vector["text"]
    save(tensors | {f"{EXPERTS}.4.w2.weight_scale": np.ones(HIDDEN, "f4")})
    assert "expert 4 is e4m3 128x192" in refused(*command(layer, "--experts", "2:"))


@pytest.mark.parametrize("kind", [GgufType.Q4_0, GgufType.Q8_0, GgufType.MXFP4, GgufType.F16])
def test_gguf(random, kind):
    blocks = gguf.quantize(random.normal(size=(E, *SIZES[DOWN])).astype("f4"), kind)
    bias = random.normal(size=(E, HIDDEN)).astype("f4")
    writer = gguf.GGUFWriter("m.gguf", "gpt-oss")
    writer.add_expert_used_count(3)
    writer.add_tensor("blk.0.ffn_down_exps.weight", blocks, raw_dtype=kind)
    writer.add_tensor("blk.0.ffn_down_exps.bias", bias)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    options = ["--bias", "f32", "--tp", 2, "--rank", 1, "--n", "3:", "--weights", kind.name]
    vector = imported("blk.0.ffn_down_exps", *options, model="m.gguf")
    np.testing.assert_array_equal(vector["values"], gguf.dequantize(blocks, kind)[:, 3:, 96:])
    np.testing.assert_array_equal(vector["bias"], bias[:, 3:])
    assert vector["topk_ids"].shape == (64, 3) and len(vector["a"]) == 192
    assert vector["activations"] == ("f16" if kind == GgufType.F16 else "q8_1")
    assert re.search(r"ffn_down_exps +\w+ +128x192 +\S+ +5, top-k 3\n", run("inspect", "m.gguf"))
    assert re.search(r"expert_down +128x192 +5, top-k 3", run("shapes", "m.gguf"))


def test_forms_and_routings(random):
    gpt_oss(random)
    vector = imported(DOWN, "--top-k", 4, "--slots", "summed,unweighted", "--routing", "ranks")
    assert (len(vector["a"]), len(vector["expected"])) == (256, 64)
    assert "topk_weights" not in vector and vector["topk_ids"].min() == -1
    vector = imported(DOWN, "--segments", "--routing", "one", "--m", 9)
    assert list(vector["group_ends"]) == [0, 0, 0, 0, 9]
    vector = imported(UP, "--experts", 1)
    assert vector["topk_ids"].shape == (64, 1) and "top-k of 2 is cut" in vector["text"]
    assert "only 2 of the 5 experts" in imported(UP, "--m", 1)["text"]
    first, second = (imported(UP, "--seed", seed)["topk_ids"] for seed in [1, 2])
    assert (first != second).any()


def test_captured_activations_have_a_row_for_each_token_or_for_each_slot(random):
    gpt_oss(random)
    options = ["--captured", "x.safetensors", "--activations", "bf16"]
    for layer, shape, tokens in [(UP, (6, HIDDEN), 6), (DOWN, (3, 2, WIDTH), 3)]:
        x = random.normal(size=shape).astype(BF16)
        save_file({"x": x}, "x.safetensors")
        vector = imported(layer, *options)
        np.testing.assert_array_equal(vector["a"].view(BF16), x.reshape(6, -1))
        assert len(vector["topk_ids"]) == tokens
    vector = imported(DOWN, *options, "--m", 2, "--tp", 2, "--rank", 1)
    np.testing.assert_array_equal(vector["a"].view(BF16), x[:2, :, 96:].reshape(4, -1))
    assert "each token needs 2" in refused(*command(DOWN, *options, "--m", 4))
    assert "each token needs 4" in refused(*command(DOWN, *options, "--top-k", 4))


@pytest.mark.parametrize(
    "options, message",
    [
        (["--experts", 6], "has 5 experts"),
        (["--experts", "3:9"], "within 0:5"),
        (["--top-k", 6], "cannot have 6 of 5"),
        (["--segments", "--top-k", 2], "segments have no slots"),
        (["--order", "kn"], "only one order"),
        (["--order", "ekn"], "nk or kn"),
        (["--tp", 4], "groups of 32"),
        (["--weights", "int4"], "already quantized"),
    ],
)
def test_options_that_make_no_sense(random, options, message):
    gpt_oss(random)
    assert message in refused(*command(DOWN, *options))


@pytest.mark.parametrize(
    "blocks, scales, message",
    [
        ((E, 8, 2, 16), None, "there is no"),
        ((E, 8, 2, 16), (E - 1, 8, 2), "each of 5 experts"),
        ((E, 8, 2, 16), (E, 8, 3), "not MXFP4"),
        ((E, 8, 4, 8), (E, 8, 2), "[E][N][K/32][16]"),
    ],
)
def test_stacks_that_make_no_sense(blocks, scales, message):
    shapes = {f"{DOWN}_blocks": blocks, f"{DOWN}_scales": scales}
    save({name: np.ones(shape, "u1") for name, shape in shapes.items() if shape})
    assert message in refused(*command(DOWN))


def test_top_k_is_not_the_one_for_sampling(random):
    gpt_oss(random)
    Path("config.json").write_text('{"top_k": 3}')
    assert "add --top-k" in refused(*command(DOWN))
    assert "experts 0..4" in run("inspect", ".", "--tensor", DOWN)


def test_inspect_has_a_row_for_all_the_experts_of_a_layer(random):
    gpt_oss(random)
    assert [line.split() for line in run("inspect", ".").splitlines()[1:]] == [
        [DOWN, "mxfp4", "128x192", "e4m3", "5,", "top-k", "2"],
        [UP, "mxfp4", "384x128", "e4m3", "5,", "top-k", "2"],
    ]
    one_by_one(random)
    (row,) = run("inspect", ".").splitlines()[1:]
    assert row.startswith(f"{EXPERTS}.*.w2 ") and row.endswith("5, top-k 2")
    assert f"{EXPERTS}.4.w2 " in run("inspect", ".", "-v")


def test_inspect_counts_the_scales_of_every_expert():
    scales = np.full((E, 8, 2), 127, "u1")
    scales[1:, 0, 0] = 0
    save({f"{DOWN}_blocks": np.ones((E, 8, 2, 16), "u1"), f"{DOWN}_scales": scales})
    text = run("inspect", ".", "--tensor", DOWN)
    assert "4 zero bytes" in text and f"changes 64 of {E * 8 * 64} weights" in text


MIXTRAL = {"model_type": "mixtral", "hidden_size": 64, "intermediate_size": 96}
MIXTRAL |= {"num_attention_heads": 8, "num_local_experts": 6, "num_experts_per_tok": 3}


def generate(*options, model="config.json"):
    return ["generate", "--model", model, "--weights", "e4m3", "--m", 4, *options, "-o", "v.h5"]


def generated(*options, model="config.json"):
    run(*generate(*options, model=model))
    return decoder.read_vectors("v.h5")


def write_config(config):
    Path("config.json").write_text(json.dumps(config))


def test_expert_layers_are_grouped_only_on_request():
    write_config(MIXTRAL)
    assert re.search(r"expert_down +64x96 +6, top-k 3\n", run("shapes", ".", "--weights", "e4m3"))
    assert "--grouped" in run(*generate())
    dense = decoder.read_vectors("v.h5")
    assert dense["expert_down-e4m3-dense-4x64x96"]["w"].shape == (64, 96)
    assert all(each["w"].ndim == 2 for each in dense.values())

    grouped = generated("--grouped")
    others = {name for name in dense if not name.startswith("expert_")}
    assert set(grouped) - others == {
        f"{layer}:{kind}-{shape}"
        for layer, shape in [
            ("expert_gate_up-e4m3+experts=6:top=3", "4x192x64"),
            ("expert_down-e4m3+experts=6:top=3:inputs", "4x64x96"),
        ]
        for kind in ["even-dense", "skewed-dense", "even-normal"]
    }
    assert all((grouped[name]["expected"] == dense[name]["expected"]).all() for name in others)
    down = grouped["expert_down-e4m3+experts=6:top=3:inputs:even-dense-4x64x96"]
    assert (down["w"].shape, down["a"].shape) == ((6, 64, 96), (12, 96))


@pytest.mark.parametrize(
    "options, form",
    [
        (["--experts", 4, "--routing", "ranks"], "experts=4:top=3:inputs:ranks"),
        (["--experts", 2], "experts=2:top=2:inputs:even"),
        (["--top-k", 1, "--slots", "summed"], "experts=6:top=1:summed:inputs:even"),
        (["--segments"], "experts=6:even"),
    ],
)
def test_options_change_the_form_of_a_models_experts(options, form):
    write_config(MIXTRAL)
    vectors = generated("--layer", "*down", "--pattern", "wide", "--tp", 2, *options)
    assert list(vectors) == [f"expert_down-e4m3+{form}-wide-4x64x48"]


def test_a_config_that_leaves_out_the_count_or_top_k():
    for key, option in [("num_local_experts", "--experts"), ("num_experts_per_tok", "--top-k")]:
        write_config({name: value for name, value in MIXTRAL.items() if name != key})
        assert "?" in run("shapes", ".")
        assert f"add {option}" in refused(*generate("--grouped"))
        assert any("experts=" in name for name in generated(option, 4))
    assert "none of these layers" in refused(*generate("--grouped", "--layer", "qkv"))


def test_the_tensors_give_the_count(random):
    for make in [gpt_oss, one_by_one]:
        make(random)
        vectors = generated("--grouped", "--layer", "*down", "--pattern", "wide", model=".")
        assert list(vectors) == ["expert_down-e4m3+experts=5:top=2:inputs:even-wide-4x128x192"]
    one_by_one(random, [0, 1], n_routed_experts=64)  # one shard of many
    assert "64, top-k 2" in run("shapes", "model.safetensors")


def test_experts_may_have_more_columns_together_than_one_matrix():
    """As in DeepSeek-V3's down projection."""
    write_config(MIXTRAL | {"hidden_size": 7168, "intermediate_size": 8, "num_local_experts": 256})
    options = ["--layer", "expert_down", "--pattern", "dense", "--routing", "even"]
    (vector,) = generated(*options).values()
    experts = experts_of(vector)
    assert len({each["w"].tobytes() for each in experts}) == 256 and vector["exact_bits"]
    a = decoder.activations(vector)
    slots = zip(vector["topk_ids"].flat, vector["topk_weights"].flat, a, strict=True)
    wanted = [weight * (decoder.weights(experts[e]) @ row) for e, weight, row in slots]
    np.testing.assert_array_equal(vector["expected"], wanted)
