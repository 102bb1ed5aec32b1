"""`shapes` and `generate --model`. The sizes are those of published models."""

import json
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
    ],
)
def test_layers(config, ranks, layers):
    text = run("shapes", write(config), "--tp", ranks)
    assert " ".join(map(" ".join, re.findall(r"(\w+) +(\d+x\d+)", text))) == layers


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
