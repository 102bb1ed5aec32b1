#include "generators/importers/expert_config.hpp"

#include <algorithm>

#include "generators/importers/config_file.hpp"
#include "vectors/gguf_file.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

// The first of these keys that holds a size. A list has one for each layer, which must all agree.
std::int64_t size_in(const json& keys, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (!keys.contains(name)) continue;
    const json& given = keys[name];
    const bool is_repeated = given.is_array() && !given.empty() && given[0].is_number() &&
                             std::count(given.begin(), given.end(), given[0]) == std::ssize(given);
    const json& value = is_repeated ? given[0] : given;
    if (value.is_number() && value >= 1 && value <= kLargestExtent)
      return value.get<std::int64_t>();
  }
  return 0;
}

// Each key starts with the name of the architecture.
ExpertConfig from_gguf(const Path& file) {
  ExpertConfig config;
  for (const auto& [key, value] : read_gguf_header(file).numbers) {
    if (key.ends_with(".expert_count")) config.count = value;
    if (key.ends_with(".expert_used_count")) config.top_k = value;
  }
  return config;
}

}  // namespace

ExpertConfig read_expert_config(const Path& file) {
  if (!std::filesystem::is_regular_file(file)) return {};
  if (is_gguf_file(file)) return from_gguf(file);
  const json root = read_config(file);
  const bool is_nested = root.contains("text_config") && root["text_config"].is_object();
  const json& keys = is_nested ? root["text_config"] : root;
  // A plain "top_k" is a setting for sampling tokens.
  return {
      .count = size_in(keys,
                       {"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"}),
      .top_k = size_in(keys, {"num_experts_per_tok", "num_experts_per_token", "experts_per_token",
                              "top_k_experts", "moe_top_k", "moe_topk", "moe_k"}),
      .token_width = size_in(keys, {"moe_latent_size", "routed_expert_hidden_size", "hidden_size"}),
      .interleaves_gates = keys.contains("model_type") && keys["model_type"] == "gpt_oss"};
}

Path config_beside(const Path& checkpoint) {
  return is_gguf_file(checkpoint) ? checkpoint : checkpoint.parent_path() / "config.json";
}

}  // namespace gemmgate
