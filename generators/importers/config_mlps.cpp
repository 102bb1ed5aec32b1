// The MLPs that a config describes. Each is split over all ranks, an expert too.
#include <algorithm>

#include "generators/importers/config_layers.hpp"

namespace gemmgate {
namespace {

void add_mlp(const ConfigBlock& block, const std::string& prefix, std::int64_t width,
             std::int64_t outer, std::string_view what) {
  const std::int64_t share = block.per_rank(width, what);
  const bool gated = block.config.is_true({"gated_mlp"});
  block.add(prefix + (gated ? "gate_up" : "up"), (gated ? 2 : 1) * share, outer);
  block.add(prefix + "down", outer, share);
}

void add_dense_mlp(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  // Where there is one of these, intermediate_size is that of the experts.
  std::int64_t width =
      config.find({"dense_intermediate_size", "intermediate_size_mlp"}).value_or(0);
  if (width == 0) {
    width = config.require({"intermediate_size", "n_inner", "ffn_dim"},
                           config.find({"mlp_ratio"}).value_or(0) * block.hidden());
  }
  add_mlp(block, "", width, block.hidden(), "intermediate_size");
  if (config.is_true({"use_double_wide_mlp"}) && config.find({"num_kv_shared_layers"}) > 0)
    add_mlp(block, "wide_", 2 * width, block.hidden(), "intermediate_size");
}

// Whether a model with experts has a dense MLP too. Each maker has another way to say so.
bool has_dense_layers(const ModelConfig& config) {
  const auto lists = [&](const char* name, const nlohmann::json& entry) {
    const nlohmann::json& list = config.raw(name);
    return list.is_array() && std::find(list.begin(), list.end(), entry) != list.end();
  };
  const auto& moe_layers = config.raw("moe_layers");
  const auto& pattern = config.raw("hybrid_override_pattern");
  const std::array signs{
      config.find({"first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"}) > 0,
      config.find({"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"}) > 1,
      config.raw("moe_layer_freq").is_array() ? lists("moe_layer_freq", 0)
                                              : config.find({"moe_layer_freq"}) > 1,
      !config.raw("mlp_only_layers").empty(),
      !config.raw("moe_layers_enum").empty(),
      moe_layers.is_array() && std::ssize(moe_layers) < config.find({"num_hidden_layers"}),
      lists("mlp_layer_types", "dense") || lists("layers_block_type", "mlp"),
      pattern.dump().find('-') != std::string::npos,
      config.is_true({"enable_moe_block"}),  // experts beside each dense MLP
  };
  return std::ranges::count(signs, true) > 0;
}

void add_experts(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  const ModelConfig::Names own_width{"moe_intermediate_size", "expert_intermediate_size"};
  const std::int64_t width =
      config.find(own_width) ? config.require(own_width) : config.require({"intermediate_size"});
  // Experts may work in a narrower space, which every rank projects into and out of.
  const auto latent = config.find({"moe_latent_size", "routed_expert_hidden_size"});
  add_mlp(block, "expert_", width, latent.value_or(block.hidden()),
          "the experts' intermediate size");
  if (latent) {
    block.add("latent_in", *latent, block.hidden());
    block.add("latent_out", block.hidden(), *latent);
  }

  const auto count =
      config.find({"n_shared_experts", "num_shared_experts", "moe_num_shared_experts"});
  const auto shared_width =
      config.find({"shared_expert_intermediate_size", "shared_intermediate_size",
                   "moe_shared_expert_intermediate_size", "share_expert_dim"});
  if (count > 1 && shared_width > 0) {
    block.leave_out("the shared experts, whose size could be that of each or of all");
  } else if (const std::int64_t shared = shared_width.value_or(count.value_or(0) * width)) {
    add_mlp(block, "shared_", shared, block.hidden(), "the shared expert's intermediate size");
  }
  block.leave_out("the experts' router");
}

}  // namespace

void add_mlps(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  config.ignore({"intermediate_size", "intermediate_size_mlp", "dense_intermediate_size",
                 "moe_intermediate_size", "num_expert_group", "use_moe"});
  const bool has_experts =
      config.find({"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"}) > 0;
  if (has_dense_layers(config) || !has_experts) add_dense_mlp(block);
  if (has_experts) add_experts(block);
  if (const std::int64_t width = config.find({"hidden_size_per_layer_input"}).value_or(0)) {
    block.add("per_layer_gate", width, block.hidden());
    block.add("per_layer_out", block.hidden(), width);
    block.leave_out("the projection of the per-layer embeddings");
  }
}

}  // namespace gemmgate
