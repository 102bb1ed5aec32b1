"""`shapes` and `generate --model`. The sizes are those of published models."""

import json
import math
import re
from pathlib import Path

import pytest
from decoder import read_vectors
from program import refused, run


def model(model_type, hidden, heads, kv_heads, width, **keys):
    sizes = {"hidden_size": hidden, "num_attention_heads": heads, "num_key_value_heads": kv_heads}
    keys |= sizes | {"model_type": model_type, "intermediate_size": width}
    return {key: value for key, value in keys.items() if value is not None}


LLAMA = model("llama", 4096, 32, 8, 14336)
QWEN2 = model("qwen2", 3584, 28, 4, 18944)
QWEN3_MOE = model(
    "qwen3_moe", 2048, 32, 4, 6144, head_dim=128, num_experts=128, moe_intermediate_size=768
)
LINEAR = {"linear_num_key_heads": 16, "linear_num_value_heads": 48}
LINEAR |= {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
QWEN3_5 = model("qwen3_5_text", 5120, 24, 4, 17408, head_dim=256, **LINEAR)
EXPERTS = {"n_routed_experts": 256, "n_shared_experts": 1, "moe_intermediate_size": 2048}
DEEPSEEK = model("deepseek_v3", 7168, 128, 128, 18432, first_k_dense_replace=3, **EXPERTS)
GEMMA3 = {"model_type": "gemma3", "text_config": model("gemma3_text", 2560, None, None, 10240)}
MLA = {"q_lora_rank": 1536, "kv_lora_rank": 512, "v_head_dim": 128}
MLA |= {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64}
INDEXER = {"index_n_heads": 64, "index_head_dim": 128}
MINIMAX_M3 = model(
    "minimax_m3", 6144, 64, 4, 3072, head_dim=128, dense_intermediate_size=12288,
    num_local_experts=128, shared_intermediate_size=3072, moe_layer_freq=[0, 1],
    sparse_attention_config={"sparse_num_index_heads": 4, "sparse_index_dim": 128},
)  # fmt: skip
GEMMA4 = model(
    "gemma4_text", 2816, 16, 8, 2112, attention_k_eq_v=True, hidden_size_per_layer_input=0
)


def layers_of(*words):
    table = re.split("^(?:warning|not covered):", run("shapes", *words), flags=re.M)[0]
    return " ".join(map(" ".join, re.findall(r"(\w+) +(\d+x\d+)", table)))


def write(config):
    Path("config.json").write_text(json.dumps(config, indent=2))
    return "config.json"


@pytest.mark.parametrize(
    "config, ranks, layers",
    [
        (LLAMA, 1, "qkv 6144x4096 out 4096x4096 gate_up 28672x4096 down 4096x14336"),
        (LLAMA, 4, "qkv 1536x4096 out 4096x1024 gate_up 7168x4096 down 4096x3584"),
        # Fewer KV heads than ranks: each rank has a whole one.
        (LLAMA, 16, "qkv 512x4096 out 4096x256 gate_up 1792x4096 down 4096x896"),
        (
            model("llama", 4096, 32, None, 11008),
            1,
            "qkv 12288x4096 out 4096x4096 gate_up 22016x4096 down 4096x11008",
        ),
        (
            model("mistral", 5120, 32, 8, 14336, head_dim=128),
            2,
            "qkv 3072x5120 out 5120x2048 gate_up 14336x5120 down 5120x7168",
        ),
        # Nested configs that leave out what is the default.
        (GEMMA3, 1, "qkv 4096x2560 out 2560x2048 gate_up 20480x2560 down 2560x10240"),
        (
            {"model_type": "llava", "text_config": model("mistral", 4096, 32, None, 14336)},
            1,
            "qkv 6144x4096 out 4096x4096 gate_up 28672x4096 down 4096x14336",
        ),
        (
            model("mixtral", 4096, 32, 8, 14336, num_local_experts=8, head_dim=None),
            2,
            "qkv 3072x4096 out 4096x2048 expert_gate_up 14336x4096 expert_down 4096x7168",
        ),
        (QWEN3_MOE, 2, "qkv 2560x2048 out 2048x2048 expert_gate_up 768x2048 expert_down 2048x384"),
        (
            {"model_type": "qwen3_5", "text_config": QWEN3_5},
            2,
            "qkv 7168x5120 out 5120x3072 linear_qkvz 8192x5120 linear_ba 48x5120 "
            "linear_out 5120x3072 gate_up 17408x5120 down 5120x8704",
        ),
        (
            DEEPSEEK,
            8,
            "gate_up 4608x7168 down 7168x2304 expert_gate_up 512x7168 expert_down 7168x256 "
            "shared_gate_up 512x7168 shared_down 7168x256",
        ),
        (
            {"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_inner": None},
            1,
            "qkv 2304x768 out 768x768 up 3072x768 down 768x3072",
        ),
        (
            DEEPSEEK | MLA | INDEXER | {"model_type": "deepseek_v32", "n_routed_experts": 0},
            8,
            "q_a 1536x7168 kv_a 576x7168 qkv_a 2112x7168 q_b 3072x1536 kv_b 4096x512 out 7168x2048 "
            "index_q 8192x1536 index_weights 64x7168 index_k 128x7168 "
            "gate_up 4608x7168 down 7168x2304",
        ),
        (
            model("deepseek_v2", 2048, 16, 16, 10944, n_routed_experts=0, **MLA)
            | {"q_lora_rank": None},
            2,
            "kv_a 576x2048 q 1536x2048 kv_b 2048x512 out 2048x1024 "
            "gate_up 10944x2048 down 2048x5472",
        ),
        (
            model("deepseek_v4", 4096, 64, 1, None, head_dim=512, q_lora_rank=1024, **INDEXER)
            | {"o_lora_rank": 1024, "o_groups": 8, "compress_ratios": [0, 4, 128, 4]}
            | {"moe_intermediate_size": 2048},
            4,
            "q_a 1024x4096 kv_a 512x4096 qkv_a 1536x4096 q_b 8192x1024 out_a 1024x4096 "
            "out_b 4096x2048 compress_overlap 2048x4096 index_compress 512x4096 compress 1024x4096 "
            "index_q 8192x1024 index_weights 64x4096 expert_gate_up 1024x4096 expert_down 4096x512",
        ),
        (
            model("llama4_text", 5120, 40, 8, 8192, interleave_moe_layer_step=2),
            8,
            "qkv 896x5120 out 5120x640 gate_up 4096x5120 down 5120x2048 expert_gate_up 2048x5120 "
            "expert_down 5120x1024 shared_gate_up 2048x5120 shared_down 5120x1024",
        ),
        (
            GEMMA4 | {"num_global_key_value_heads": 2},
            4,
            "qkv 2048x2816 out 2816x1024 global_qkv 3072x2816 global_out 2816x2048 "
            "gate_up 1056x2816 down 2816x528",
        ),
        (
            GEMMA4 | {"per_layer_config": {"05": {"head_dim": 512}, "11": {"head_dim": 512}}},
            1,
            "qkv 8192x2816 out 2816x4096 gate_up 4224x2816 down 2816x2112 "
            "layer5_qkv 16384x2816 layer5_out 2816x8192",
        ),
        (
            model("nemotron_h", 4096, 32, 2, 2688, n_routed_experts=512, moe_latent_size=1024)
            | {"mamba_num_heads": 128, "mamba_head_dim": 64, "n_groups": 8, "ssm_state_size": 128},
            2,
            "qkv 2304x4096 out 4096x2048 mamba_in 9280x4096 mamba_out 4096x4096 "
            "expert_up 1344x1024 expert_down 1024x1344 latent_in 1024x4096 latent_out 4096x1024",
        ),
        (
            model("nemotron-nas", 8192, 64, None, None)
            | {
                "block_configs": [
                    {"attention": {"n_heads_in_group": 8}, "ffn": {"ffn_mult": 5.25}},
                    {"attention": {"no_op": True}, "ffn": {"ffn_mult": 1.0}},
                ]
            },
            1,
            "qkv 10240x8192 out 8192x8192 gate_up 57344x8192 down 8192x28672 "
            "layer1_gate_up 11264x8192 layer1_down 8192x5632",
        ),
    ],
)
def test_layers(config, ranks, layers):
    assert layers_of(write(config), "--tp", ranks) == layers


@pytest.mark.parametrize("words", [[], ["--as", "llama"]])
def test_the_keys_give_the_sizes_whatever_the_type(words):
    assert layers_of(write(MINIMAX_M3), "--tp", 8, *words) == (
        "qkv 1280x6144 out 6144x1024 index_q 128x6144 index_k 128x6144 "
        "gate_up 3072x6144 down 6144x1536 expert_gate_up 768x6144 expert_down 6144x384 "
        "shared_gate_up 768x6144 shared_down 6144x384"
    )


@pytest.mark.parametrize(
    "keys, name",
    [
        ({"ffn_hidden_size": 512}, "ffn_hidden_size"),
        ({"attn_config": {"kv_n_heads": 2}}, "attn_config.kv_n_heads"),
        ({"heads_by_layer": [8, 16]}, "heads_by_layer"),
        ({"multi_query": True}, "multi_query"),
    ],
)
def test_size_that_is_not_understood(keys, name):
    assert re.search(f"warning: .*: {name}\n", run("shapes", write(LLAMA | keys)))
    assert name in refused("shapes", write(LLAMA | keys | {"model_type": "new"}), "--as", "llama")


def test_activation_that_suggests_no_gate():
    write(LLAMA | {"model_type": "new", "hidden_act": "relu2"})
    assert "seldom has a gate" in run("shapes", "config.json", "--as", "llama")
    assert "warning" not in run("shapes", "config.json", "--as", "phi")


def test_other_keys_get_no_warning():
    keys = {"vocab_size": 9, "num_hidden_layers": 2, "multi_query": False, "ffn_hidden_size": None}
    assert "warning" not in run("shapes", write(LLAMA | keys))


@pytest.mark.parametrize(
    "config, left_out",
    [
        (LLAMA, "lm_head"),
        (DEEPSEEK, "latent attention"),
        (QWEN3_MOE, "router"),
        (GEMMA3 | {"vision_config": {}}, "vision tower"),
        (model("qwen3_5_text", 5120, 24, 4, 17408), "linear-attention"),
        (model(None, 4096, 32, 8, 14336), "no model_type"),
    ],
)
def test_says_what_is_not_covered(config, left_out):
    assert left_out in run("shapes", write(config)).split("not covered:")[1]


def test_unfamiliar_architecture_is_not_guessed():
    write(LLAMA | {"model_type": "jamba"})
    assert re.search("'jamba' is unfamiliar.*not covered", refused("shapes", "config.json"))
    text = run("shapes", "config.json", "--as", "llama")
    assert "6144x4096" in text and "any layer that jamba has beyond llama's" in text


@pytest.mark.parametrize(
    "config, ranks, cause",
    [
        (QWEN2, 8, "num_attention_heads = 28 does not divide among 8"),
        (QWEN2, 7, "num_key_value_heads = 4 does not divide among 7"),
        (LLAMA | {"intermediate_size": 14337}, 2, "intermediate_size = 14337 does not divide"),
        (LLAMA | {"hidden_size": 4100}, 1, "there is no head_dim"),
        (LLAMA | {"hidden_size": "4096"}, 1, "line 2: 'hidden_size' must be a whole number"),
        (LLAMA | {"hidden_size": 1 << 40}, 1, "up to 1048576"),
        (LLAMA | {"head_dim": float("nan")}, 1, "'head_dim' must be a whole number"),
        (LLAMA | {"attn_output_gate": "true"}, 1, "must be true or false"),
        (model("qwen2", 3584, 28, None, 18944), 1, "32 by default, which does not go with 28"),
        (model("qwen3_moe", 2048, 32, 4, 6144), 1, "'moe_intermediate_size' is missing"),
        ([], 1, "not a JSON object"),
    ],
)
def test_refusals(config, ranks, cause):
    assert cause in refused("shapes", write(config), "--tp", ranks)


@pytest.mark.parametrize("key", ["head_dm", "head_dims", "haed_dim", "Head_Dim", "head_dim "])
def test_misspelt_key(key):
    line = refused("shapes", write(LLAMA | {key: 64}))
    assert f"line 7: unknown key '{key}'; is it 'head_dim'?" in line


def test_shard_that_does_not_fit_the_groups():
    text = run("shapes", write(model("qwen2", 5120, 40, 8, 11648)), "--tp", 2)
    [flagged] = [line for line in text.splitlines() if "K =" in line]
    assert re.search(
        "down +5120x5824 +K = 5824 does not divide into int4's groups of 128$", flagged
    )


def test_generate_for_a_model():
    write(model("llama", 256, 4, 1, 320))
    command = ["generate", "--model", ".", "--tp", 2, "--pattern", "wide", "--m", 3, "-o", "v.h5"]
    assert "not covered: lm_head" in run(*command, "--weights", "mxfp4")
    assert set(read_vectors("v.h5")) == {
        "qkv-mxfp4-wide-3x256x256",
        "out-mxfp4-wide-3x256x128",
        "gate_up-mxfp4-wide-3x320x256",
        "down-mxfp4-wide-3x256x160",
    }
    assert "layer down at --tp 2: K = 160" in refused(*command, "--weights", "int4")
    assert "wrote 1 vector" in run(*command, "--weights", "int4", "--layer", "gate*")


def checkpoint(tensors, name="model.safetensors"):
    """Each tensor is (dtype, *dims), or (dtype, *dims, bytes). The data is otherwise a hole."""
    header, end, contents = {}, 0, {}
    for key, (dtype, *dims) in tensors.items():
        if isinstance(dims[-1], bytes):
            contents[end] = dims.pop()
        size = math.prod(dims) * int(re.search(r"\d+", dtype)[0]) // 8
        header[key] = {"dtype": dtype, "shape": dims, "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header).encode()
    with open(name, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)
        for offset, data in contents.items():
            file.seek(8 + len(text) + offset)
            file.write(data)
    return name


def packed_words(n, k, bits):
    shape = n.to_bytes(8, "little") + k.to_bytes(8, "little")
    return {"weight_packed": ("I32", n, k * bits // 32), "weight_shape": ("I64", 2, shape)}


def gptq(n, k, bits):
    zeros = {"qzeros": ("I32", k // 64, n * bits // 32), "scales": ("F16", k // 64, n)}
    return {"qweight": ("I32", k * bits // 32, n)} | zeros


PACKINGS = {
    "plain": lambda n, k: {"weight": ("BF16", n, k), "bias": ("BF16", n)},
    "transposed": lambda n, k: {"weight": ("F32", k, n), "bias": ("F32", n)},
    "fp8": lambda n, k: {"weight": ("F8_E4M3", n, k), "weight_scale_inv": ("F32", 2, 2)},
    "int8": lambda n, k: {"weight": ("I8", n, k), "weight_scale": ("F32", n, 1)},
    "gptq3": lambda n, k: gptq(n, k, 3),
    "gptq4": lambda n, k: gptq(n, k, 4) | {"g_idx": ("I32", k)},
    "gptq8": lambda n, k: gptq(n, k, 8),
    "awq": lambda n, k: gptq(n, k, 4) | {"qweight": ("I32", k, n // 8)},
    "packed4": lambda n, k: packed_words(n, k, 4),
    "packed8": lambda n, k: packed_words(n, k, 8),
    "mxfp4": lambda n, k: {"weight_packed": ("U8", n, k // 2), "weight_scale": ("U8", n, k // 32)},
    "nvfp4": lambda n, k: {"weight": ("U8", n, k // 2), "weight_scale": ("F8_E4M3", n, k // 16)},
}
BLOCK = {"self_attn.q_proj": (512, 256), "self_attn.o_proj": (256, 512)}
BLOCK |= {"self_attn.k_proj": (128, 256), "self_attn.v_proj": (128, 256)}
BLOCK |= {"mlp.gate_proj": (768, 256), "mlp.up_proj": (768, 256), "mlp.down_proj": (256, 768)}


def block(index, layers=BLOCK, packing="plain"):
    return {
        f"model.layers.{index}.{path}.{ending}": tensor
        for path, size in layers.items()
        for ending, tensor in PACKINGS[packing](*size).items()
    }


@pytest.mark.parametrize("packing", PACKINGS)
def test_checkpoint_has_logical_shapes(packing):
    file = checkpoint(block(0, packing=packing) | block(1, packing=packing))
    assert layers_of(file) == "qkv 768x256 out 256x512 gate_up 1536x256 down 256x768"
    assert "not covered" not in run("shapes", file)


@pytest.mark.parametrize(
    "tensors",
    [
        {"gate_up_proj": ("BF16", 4, 256, 256), "down_proj": ("BF16", 4, 256, 128)},
        {"gate_up_proj": ("BF16", 4, 256, 256), "down_proj": ("BF16", 4, 128, 256)},
        {f"w{i}.weight": ("BF16", 4, 256, 128) for i in [1, 3]}
        | {"w2.weight": ("BF16", 4, 128, 256)},
        {f"{e}.w{i}.weight": ("BF16", 128, 256) for e in [0, 1] for i in [1, 3]}
        | {f"{e}.w2.weight": ("BF16", 256, 128) for e in [0, 1]},
        {"gate_up_proj_blocks": ("U8", 4, 256, 8, 16), "gate_up_proj_scales": ("U8", 4, 256, 8)}
        | {"down_proj_blocks": ("U8", 4, 256, 4, 16), "down_proj_bias": ("BF16", 4, 256)},
        {"gate_up_proj": ("U8", 4, 128, 256), "gate_up_proj_weight_scale": ("F8_E4M3", 4, 16, 256)}
        | {"down_proj": ("U8", 4, 64, 256), "down_proj_weight_scale": ("F8_E4M3", 4, 8, 256)},
    ],
)
def test_experts_of_a_checkpoint(tensors):
    named = {f"model.layers.0.mlp.experts.{name}": tensor for name, tensor in tensors.items()}
    file = checkpoint(named | block(0, {"mlp.gate": (4, 256)}))
    assert layers_of(file, "--tp", 2) == "expert_gate_up 128x256 expert_down 256x64"
    assert run("shapes", file).endswith("not covered: the experts' router\n")


@pytest.mark.parametrize("fused", [False, True])
def test_kv_heads_of_a_checkpoint_are_copied(fused):
    layers = {"self_attn.qkv_proj": (768, 256), "self_attn.o_proj": (256, 512)}
    checkpoint(block(0, layers if fused else BLOCK))
    assert "warning: keys and values were split evenly" in run("shapes", ".", "--tp", 4)
    write({"num_attention_heads": 8})
    assert layers_of(".", "--tp", 4).startswith("qkv 256x256 out 256x128")
    assert "warning" not in run("shapes", ".", "--tp", 4)


def test_blocks_that_differ_in_a_sharded_checkpoint():
    wide = {"self_attn.q_proj": (1024, 256), "self_attn.k_proj": (128, 256)}
    shards = {
        "a.safetensors": block(2) | {"model.layers.2.self_attn.q_norm.weight": ("F32", 64)},
        "b.safetensors": block(10, wide)
        | {"model.layers.10.self_attn.q_norm.weight": ("F32", 128)},
    }
    places = {key: checkpoint(tensors, name) for name, tensors in shards.items() for key in tensors}
    expected = "qkv 384x256 layer10_qkv 768x256 out 256x256 gate_up 768x256 down 256x384"
    assert layers_of(".", "--tp", 2) == expected
    Path("model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert layers_of("model.safetensors.index.json", "--tp", 2) == expected
    run("generate", "--model", ".", "--tp", 2, "--layer", "layer10*", "--weights", "int4",
        "--pattern", "wide", "--m", 3, "-o", "v.h5")  # fmt: skip
    assert set(read_vectors("v.h5")) == {"layer10_qkv-int4-wide-3x768x256"}


def test_latent_attention_of_a_checkpoint():
    layers = {"wq_a": (96, 256), "wkv": (64, 256), "wq_b": (512, 96), "indexer.wq_b": (128, 96)}
    layers |= {"wo_a": (4 * 32, 128), "wo_b": (256, 4 * 32)}
    file = checkpoint(block(0, {f"attn.{name}": size for name, size in layers.items()}))
    assert layers_of(file, "--tp", 2) == (
        "index_q 128x96 q_a 96x256 kv_a 64x256 qkv_a 160x256 q_b 256x96 out_a 32x128 out_b 256x64"
    )


def test_checkpoint_says_what_is_left_out():
    tensors = block(0, BLOCK | {"mixer.x_proj": (48, 256)})
    tensors["model.layers.1.mlp.up_proj.weight_packed"] = ("I32", 768, 32)
    for name in ["lm_head", "model.embed_tokens", "model.visual.blocks.0.mlp.up_proj"]:
        tensors[f"{name}.weight"] = ("BF16", 32, 256)
    file = checkpoint(tensors)
    assert layers_of(file).endswith("gate_up 1536x256 down 256x768 x_proj 48x256")
    assert layers_of(file, "--tp", 3) == "gate_up 512x256 down 256x256"
    left_out = run("shapes", file, "--tp", 3).split("not covered: ")[1]
    for words in [
        "lm_head",
        "the embeddings",
        "the vision tower",
        "model.layers.*.mlp.up_proj, whose tensors do not tell N and K",
        "qkv, because N = 512 does not divide among 3 ranks",
        "x_proj, because its name does not tell how ranks split it",
    ]:
        assert words in left_out
    assert "--as goes with a config.json" in refused("shapes", file, "--as", "llama")
    assert "no linear layer" in refused("shapes", checkpoint({"norm.weight": ("F32", 8)}))


SMALL = model("llama", 256, 8, 2, 768, head_dim=64)
SMALL_LAYERS = "qkv 768x256 out 256x512 gate_up 1536x256 down 256x768"


@pytest.mark.parametrize("fault", ["pointer", "lone shard", "index"])
def test_folder_without_all_its_weights(fault):
    tensors = block(0, {"mlp.down_proj": (256, 768)})
    if fault == "pointer":
        Path("model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    else:
        places = dict.fromkeys(tensors, checkpoint(tensors, "model-00001-of-00002.safetensors"))
        assert "there are only 1 of 2 shards" in run("shapes", ".")
    if fault == "index":
        places["model.layers.0.mlp.up_proj.weight"] = "model-00002-of-00002.safetensors"
        Path("model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    if fault != "lone shard":
        assert "safetensors" in refused("shapes", ".")
    write(SMALL)
    assert layers_of(".") == SMALL_LAYERS
    assert "from config.json alone" in run("shapes", ".")


def test_folder_keeps_the_layers_of_its_config():
    write(SMALL)
    checkpoint(block(0))
    assert layers_of(".") == SMALL_LAYERS
    assert "warning" not in run("shapes", ".")
    checkpoint(block(0, BLOCK | {"self_attn.o_proj": (256, 1024), "mixer.x_proj": (48, 256)}))
    assert layers_of(".") == SMALL_LAYERS + " stored_out 256x1024 x_proj 48x256"
    assert "out is from config.json, and no tensor has its shape" in run("shapes", ".")
