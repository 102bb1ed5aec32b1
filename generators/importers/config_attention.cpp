// The attention layers that a config describes. They are fused and split over ranks as in vLLM.
#include <algorithm>

#include "base/text.hpp"
#include "generators/importers/config_layers.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

std::int64_t heads_per_rank(const ConfigBlock& block) {
  return block.per_rank(block.heads(), "num_attention_heads");
}

void add_grouped_query_attention(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  const std::int64_t hidden = block.hidden();
  const std::int64_t heads = block.heads();
  const ModelConfig::Names head_names{"head_dim", "attention_head_dim"};
  if (!config.find(head_names) && hidden % heads != 0) {
    config.reject(
        strfmt("hidden_size = {} does not divide among {} heads, and there is no head_dim", hidden,
               heads));
  }
  const std::int64_t head_dim = config.require(head_names, hidden / heads);
  const std::int64_t value_dim = config.require({"v_head_dim"}, head_dim);
  const std::int64_t kv_heads =
      config.find({"num_key_value_heads", "num_attention_groups"}).value_or(heads);
  if (kv_heads == 0 || heads % kv_heads != 0) {
    config.reject(strfmt("num_key_value_heads is {}{}, which does not go with {} heads", kv_heads,
                         config.has("num_key_value_heads") ? "" : " by default", heads));
  }
  const std::int64_t own_heads = heads_per_rank(block);
  const std::int64_t own_kv_heads = block.kv_heads_per_rank(kv_heads, "num_key_value_heads");
  // This gate is as wide as the queries, and comes out of the same matrix.
  const bool gated = config.is_true({"attn_output_gate"});
  const std::int64_t queries = (gated ? 2 : 1) * own_heads * head_dim;
  block.add("qkv", queries + own_kv_heads * (head_dim + value_dim), hidden);
  // A layer that uses an earlier one's keys and values projects only its queries.
  if (config.find({"num_kv_shared_layers"}) > 0) block.add("q", queries, hidden);
  if (config.is_true({"use_head_wise_attn_gate"})) block.add("attn_gate", own_heads, hidden);
  block.add("out", hidden, own_heads * value_dim);
}

// Models that mix sliding-window and full attention may give one of the two heads of its own.
void add_other_heads(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  json changes;
  const auto take = [&](const char* key, ModelConfig::Names names) {
    if (const auto value = config.find(names)) changes[key] = *value;
  };
  const auto add_changed = [&](const char* label) {
    if (!changes.is_null()) add_grouped_query_attention(block.variant(label, changes));
    changes = nullptr;
  };
  take("num_attention_heads", {"swa_num_attention_heads", "num_sliding_attention_heads",
                               "attention_other_setting.num_attention_heads"});
  take("num_key_value_heads",
       {"swa_num_key_value_heads", "attention_other_setting.num_attention_groups"});
  take("head_dim", {"swa_head_dim", "attention_other_setting.head_dim"});
  take("v_head_dim", {"swa_v_head_dim"});
  add_changed("swa_");

  config.ignore({"global_head_dim", "num_global_key_value_heads"});
  if (config.has("per_layer_config")) return;  // which then says the same, layer by layer
  take("head_dim", {"global_head_dim"});
  // Where the keys serve as the values, vLLM loads their weights into qkv twice.
  if (config.is_true({"attention_k_eq_v"}))
    take("num_key_value_heads", {"num_global_key_value_heads"});
  add_changed("global_");
}

// The low-rank projections of latent attention are whole on every rank, and run as one GEMM.
void add_down_projections(const ConfigBlock& block, std::int64_t q_rank, std::int64_t kv_width) {
  if (q_rank > 0) block.add("q_a", q_rank, block.hidden());
  block.add("kv_a", kv_width, block.hidden());
  if (q_rank > 0) block.add("qkv_a", q_rank + kv_width, block.hidden());
}

// Multi-head latent attention (MLA), as in DeepSeek V2 and V3.
void add_latent_attention(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  config.ignore({"head_dim", "qk_head_dim", "num_key_value_heads"});
  const ModelConfig::Names sizes{"q_lora_rank", "kv_lora_rank", "qk_nope_head_dim",
                                 "qk_rope_head_dim", "v_head_dim"};
  config.ignore(sizes);
  if (!std::ranges::all_of(sizes, [&](const char* name) { return config.has(name); })) {
    block.leave_out("the latent attention (MLA) projections, whose sizes the config does not give");
    return;
  }
  const std::int64_t heads = heads_per_rank(block);
  const std::int64_t q_rank = config.find({"q_lora_rank"}).value_or(0);
  const std::int64_t kv_rank = config.require({"kv_lora_rank"});
  const std::int64_t rope = config.find({"qk_rope_head_dim"}).value_or(0);
  const std::int64_t nope = config.require({"qk_nope_head_dim"});
  const std::int64_t value_dim = config.require({"v_head_dim"});
  add_down_projections(block, q_rank, kv_rank + rope);
  block.add(q_rank > 0 ? "q_b" : "q", heads * (nope + rope), q_rank > 0 ? q_rank : block.hidden());
  block.add("kv_b", heads * (nope + value_dim), kv_rank);
  if (config.is_true({"mla_use_output_gate"}))
    block.add("attn_gate", heads * value_dim, block.hidden());
  block.add("out", block.hidden(), heads * value_dim);
}

// As in DeepSeek V4: one head serves as key and value, and the output is low-rank too.
void add_compressed_attention(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  config.ignore({"qk_rope_head_dim", "num_key_value_heads"});
  const std::int64_t head_dim = config.require({"head_dim"});
  const std::int64_t q_rank = config.require({"q_lora_rank"});
  const std::int64_t out_rank = config.require({"o_lora_rank"});
  const std::int64_t heads = heads_per_rank(block);
  const std::int64_t groups = block.per_rank(config.require({"o_groups"}), "o_groups");
  if (heads % groups != 0) config.reject("o_groups does not divide num_attention_heads");
  add_down_projections(block, q_rank, head_dim);
  block.add("q_b", heads * head_dim, q_rank);
  block.add("out_a", out_rank, heads / groups * head_dim);  // one GEMM for each group of heads
  block.add("out_b", block.hidden(), groups * out_rank);

  // A compressor projects a value and a gate. At ratio 4 its windows overlap, which doubles both.
  const json& ratios = config.raw("compress_ratios");
  if (!ratios.is_array()) return block.leave_out("the compressors: there is no compress_ratios");
  for (const json& ratio : ratios) {
    if (ratio == 4) {
      block.add("compress_overlap", 4 * head_dim, block.hidden());
      block.add("index_compress", 4 * config.require({"index_head_dim"}), block.hidden());
    } else if (ratio > 1) {
      block.add("compress", 2 * head_dim, block.hidden());
    }
  }
}

// The indexer of sparse attention chooses the tokens to attend to.
void add_indexer(const ConfigBlock& block, bool has_own_keys) {
  const ModelConfig& config = block.config;
  const auto heads =
      config.find({"index_n_heads", "sparse_attention_config.sparse_num_index_heads"});
  if (heads.value_or(0) == 0) return;
  const std::int64_t head_dim =
      config.require({"index_head_dim", "sparse_attention_config.sparse_index_dim"});
  if (const std::int64_t q_rank = config.find({"q_lora_rank"}).value_or(0); q_rank > 0) {
    block.add("index_q", *heads * head_dim, q_rank);
    block.add("index_weights", *heads, block.hidden());
  } else {
    block.add("index_q", block.kv_heads_per_rank(*heads, "the indexer's heads") * head_dim,
              block.hidden());
  }
  if (has_own_keys) block.add("index_k", head_dim, block.hidden());
}

// Gated DeltaNet, as in Qwen3-Next.
void add_gated_delta_net(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  const auto heads = [&](const char* name) { return block.per_rank(config.require({name}), name); };
  const std::int64_t value_heads = heads("linear_num_value_heads");
  const std::int64_t keys = heads("linear_num_key_heads") * config.require({"linear_key_head_dim"});
  const std::int64_t values = value_heads * config.require({"linear_value_head_dim"});
  block.add("linear_qkvz", 2 * keys + 2 * values, block.hidden());
  block.add("linear_ba", 2 * value_heads, block.hidden());
  block.add("linear_out", block.hidden(), values);
}

// Kimi Delta Attention. Its forget gate f is low-rank, and its output gate g may be.
void add_delta_attention(const ConfigBlock& block, std::int64_t all_heads) {
  const ModelConfig& config = block.config;
  const std::int64_t heads = block.per_rank(all_heads, "the linear attention's heads");
  const std::int64_t head_dim = config.require({"linear_attn_config.head_dim", "linear_head_dim"});
  const auto add_low_rank = [&](const std::string& name) {
    block.add(name + "_a", head_dim, block.hidden());
    block.add(name + "_b", heads * head_dim, head_dim);
  };
  block.add("linear_qkv", 3 * heads * head_dim, block.hidden());
  block.add("linear_b", heads, block.hidden());
  add_low_rank("linear_f");
  if (config.is_true({"linear_attn_config.use_full_rank_gate"})) {
    block.add("linear_g", heads * head_dim, block.hidden());
  } else {
    add_low_rank("linear_g");
  }
  block.add("linear_out", block.hidden(), heads * head_dim);
}

// Mamba-2 projects a gate and an input for each head, B and C for each group, and a time step.
void add_mamba(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  config.ignore({"expand", "time_step_rank", "n_group"});
  const std::int64_t heads = block.per_rank(config.require({"mamba_num_heads"}), "mamba_num_heads");
  const std::int64_t inner = heads * config.require({"mamba_head_dim"});
  const std::int64_t groups = config.require({"n_groups"});
  const std::int64_t state =
      (groups == 1 ? 1 : block.per_rank(groups, "n_groups")) * config.require({"ssm_state_size"});
  block.add("mamba_in", 2 * inner + 2 * state + heads, block.hidden());
  block.add("mamba_out", block.hidden(), inner);
}

}  // namespace

void add_attention(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  config.ignore({"q_lora_rank"});  // not a misspelling of the next
  const bool compressed = config.find({"o_lora_rank"}).has_value();
  if (compressed) {
    add_compressed_attention(block);
  } else if (config.find({"kv_lora_rank"})) {
    add_latent_attention(block);
  } else {
    add_grouped_query_attention(block);
    add_other_heads(block);
  }
  add_indexer(block, !compressed);

  const auto delta_net_heads = config.find({"linear_num_value_heads"});
  if (delta_net_heads > 0) {
    add_gated_delta_net(block);
  } else if (const auto heads = config.find({"linear_attn_config.num_heads", "linear_num_heads"})) {
    add_delta_attention(block, *heads);
  } else if (config.find({"mamba_num_heads"})) {
    add_mamba(block);
  } else if (delta_net_heads) {
    block.leave_out("the linear-attention layers, whose sizes the config does not give");
  } else if (config.raw("layer_types").dump().find("linear") != std::string::npos) {
    block.leave_out("the linear-attention layers");
  }
}

}  // namespace gemmgate
