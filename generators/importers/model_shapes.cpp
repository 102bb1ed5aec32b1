#include "generators/importers/model_shapes.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

enum class Attention {
  kPlain,
  kHybrid,  ///< a gate beside each query head, and linear-attention layers between the others
  kLatent,
};

enum class Mlp {
  kGated,
  kUngated,
  kExperts,       ///< each as wide as intermediate_size
  kSmallExperts,  ///< each as wide as moe_intermediate_size
};

// A nested config leaves out the keys that have their default, so the defaults are those of the
// configuration classes in transformers.
struct Family {
  std::string_view model_types;  ///< separated by spaces
  std::int64_t kv_heads = 0;     ///< 0: one for each query head
  std::int64_t head_dim = 0;     ///< 0: hidden_size / heads
  Mlp mlp = Mlp::kGated;
  Attention attention = Attention::kPlain;
  std::int64_t heads = 0;  ///< 0: the config must give it
};

constexpr std::array kFamilies{
    Family{"llama phi3 granite olmo olmo2 olmo3 cohere cohere2"},
    Family{"mistral ministral qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", 8},
    Family{"qwen2 stablelm exaone4", 32},
    Family{"smollm3", 4},
    Family{"qwen3 qwen3_vl_text", 32, 128},
    Family{"glm glm4", 2, 128},
    Family{"seed_oss", 8, 128},
    Family{"gemma", 16, 256},
    Family{.model_types = "gemma2 gemma3_text", .kv_heads = 4, .head_dim = 256, .heads = 8},
    Family{"gpt2 gpt_neox phi opt", 0, 0, Mlp::kUngated},
    Family{"starcoder2", 2, 0, Mlp::kUngated},
    Family{"granitemoe olmoe", 0, 0, Mlp::kExperts},
    Family{"mixtral phimoe", 8, 0, Mlp::kExperts},
    Family{"gpt_oss", 8, 64, Mlp::kExperts},
    Family{"qwen2_moe qwen3_vl_moe_text", 16, 0, Mlp::kSmallExperts},
    Family{"qwen3_moe", 4, 0, Mlp::kSmallExperts},
    Family{"glm4_moe", 8, 0, Mlp::kSmallExperts},
    Family{"qwen3_5 qwen3_5_text", 4, 256, Mlp::kGated, Attention::kHybrid},
    Family{"qwen3_next qwen3_5_moe qwen3_5_moe_text", 2, 256, Mlp::kSmallExperts,
           Attention::kHybrid},
    Family{"deepseek_v2 deepseek_v3 kimi_k2", 0, 0, Mlp::kSmallExperts, Attention::kLatent},
};

const Family* find_family(const std::string& model_type) {
  const auto* const found = std::ranges::find_if(kFamilies, [&](const Family& family) {
    return std::ranges::count(split(family.model_types, ' '), model_type) > 0;
  });
  return found == kFamilies.end() ? nullptr : &*found;
}

// Equal but for case, spaces, and one letter that is added, dropped, changed or swapped.
bool is_misspelling(std::string_view written, std::string_view name) {
  if (written == name) return false;
  const std::string plain = normalized(written);
  written = plain;
  while (!written.empty() && name.starts_with(written.front())) {
    written.remove_prefix(1);
    name.remove_prefix(1);
  }
  while (!written.empty() && name.ends_with(written.back())) {
    written.remove_suffix(1);
    name.remove_suffix(1);
  }
  return (written.size() < 2 && name.size() < 2) ||
         (name.size() == 2 && written == std::string{name[1], name[0]});
}

class Config {
 public:
  Config(const json& keys, std::string_view text, std::string file_name, std::int64_t ranks)
      : keys_(keys), text_(text), file_name_(std::move(file_name)), ranks_(ranks) {}

  /// A config has many keys that do not matter here, so only a near miss of an absent one is wrong.
  bool has(const char* name) const {
    if (keys_.contains(name)) return true;
    for (const auto& item : keys_.items()) {
      if (is_misspelling(item.key(), name))
        fail("{}: unknown key '{}'; is it '{}'?", place_of(item.key()), item.key(), name);
    }
    return false;
  }
  /// The first of these keys that is there and not null.
  std::optional<std::int64_t> find(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      if (!has(name) || keys_[name].is_null()) continue;
      const json& value = keys_[name];
      if (!value.is_number() || value < 0 || value > kLargestExtent ||
          value != value.get<std::int64_t>()) {
        fail("{}: '{}' must be a whole number up to {}", place_of(name), name, kLargestExtent);
      }
      return value.get<std::int64_t>();
    }
    return std::nullopt;
  }
  std::int64_t require(std::initializer_list<const char*> names, std::int64_t absent = 0) const {
    const std::int64_t value = find(names).value_or(absent);
    if (value == 0) reject(strfmt("'{}' is missing or 0", *names.begin()));
    return value;
  }
  json raw(const char* name) const { return has(name) ? keys_[name] : json(); }
  std::string model_type() const {
    const json value = raw("model_type");
    return value.is_string() ? normalized(value.get<std::string>()) : "";
  }
  [[noreturn]] void reject(const std::string& cause) const { fail("{}: {}", file_name_, cause); }

  std::int64_t per_rank(std::int64_t count, std::string_view what) const {
    if (count % ranks_ != 0)
      fail("{}: {} = {} does not divide among {} ranks", file_name_, what, count, ranks_);
    return count / ranks_;
  }
  /// With fewer KV heads than ranks, each rank has a copy of one.
  std::int64_t kv_heads_per_rank(std::int64_t heads) const {
    return heads < ranks_ && ranks_ % heads == 0 ? 1 : per_rank(heads, "num_key_value_heads");
  }
  std::int64_t hidden() const { return require({"hidden_size", "n_embd"}); }

 private:
  std::string place_of(const std::string& key) const {
    const std::size_t at = text_.find('"' + key + '"');
    if (at == std::string_view::npos || at != text_.rfind('"' + key + '"')) return file_name_;
    return strfmt("{}, line {}", file_name_, std::ranges::count(text_.substr(0, at), '\n') + 1);
  }

  const json& keys_;
  std::string_view text_;
  std::string file_name_;
  std::int64_t ranks_;
};

void add_attention(const Config& config, const Family& family, ModelShapes& model) {
  if (family.attention == Attention::kLatent || config.find({"kv_lora_rank"})) {
    model.not_covered.emplace_back("the latent attention (MLA) projections");
    return;
  }
  const std::int64_t hidden = config.hidden();
  const std::int64_t heads = config.require({"num_attention_heads", "n_head"}, family.heads);
  if (!config.find({"head_dim"}) && family.head_dim == 0 && hidden % heads != 0) {
    config.reject(
        strfmt("hidden_size = {} does not divide among {} heads, and there is no head_dim", hidden,
               heads));
  }
  const std::int64_t head_dim =
      config.require({"head_dim"}, family.head_dim > 0 ? family.head_dim : hidden / heads);
  const bool by_default = family.kv_heads > 0 && !config.has("num_key_value_heads");
  const std::int64_t kv_heads =
      config.require({"num_key_value_heads"}, by_default ? family.kv_heads : heads);
  if (heads % kv_heads != 0) {
    config.reject(strfmt("num_key_value_heads is {}{}, which does not go with {} heads", kv_heads,
                         by_default ? " by default" : "", heads));
  }
  const std::int64_t queries = config.per_rank(heads, "num_attention_heads") * head_dim;
  const std::int64_t keys = config.kv_heads_per_rank(kv_heads) * head_dim;
  const json gate = config.raw("attn_output_gate");
  if (!gate.is_null() && !gate.is_boolean())
    config.reject("'attn_output_gate' must be true or false, without quotes");
  const bool gated = gate.is_null() ? family.attention == Attention::kHybrid : gate == true;
  model.layers.push_back({"qkv", (gated ? 2 : 1) * queries + 2 * keys, hidden});
  model.layers.push_back({"out", hidden, queries});
  if (family.attention != Attention::kHybrid) {
    if (config.raw("layer_types").dump().find("linear") != std::string::npos)
      model.not_covered.emplace_back("the linear-attention layers");
    return;
  }
  if (!config.find({"linear_num_value_heads"})) {
    model.not_covered.emplace_back(
        "the linear-attention layers, whose sizes the config does not give");
    return;
  }
  const std::int64_t value_heads =
      config.per_rank(config.require({"linear_num_value_heads"}), "linear_num_value_heads");
  const std::int64_t linear_keys =
      config.per_rank(config.require({"linear_num_key_heads"}), "linear_num_key_heads") *
      config.require({"linear_key_head_dim"});
  const std::int64_t linear_values = value_heads * config.require({"linear_value_head_dim"});
  model.layers.push_back({"linear_qkvz", 2 * linear_keys + 2 * linear_values, hidden});
  model.layers.push_back({"linear_ba", 2 * value_heads, hidden});
  model.layers.push_back({"linear_out", hidden, linear_values});
}

void add_mlps(const Config& config, const Family& family, ModelShapes& model) {
  const std::int64_t hidden = config.hidden();
  const auto add = [&](const std::string& prefix, std::int64_t width, std::string_view key) {
    const std::int64_t share = config.per_rank(width, key);
    const bool gated = family.mlp != Mlp::kUngated;
    model.layers.push_back({prefix + (gated ? "gate_up" : "up"), (gated ? 2 : 1) * share, hidden});
    model.layers.push_back({prefix + "down", hidden, share});
  };
  const auto dense_width = [&] {
    const bool implied = model.architecture == "gpt2" && !config.find({"n_inner"});
    return implied ? 4 * hidden : config.require({"intermediate_size", "n_inner", "ffn_dim"});
  };
  const std::optional<std::int64_t> experts =
      config.find({"num_experts", "num_local_experts", "n_routed_experts"});
  const bool has_experts = experts ? *experts > 0 : family.mlp >= Mlp::kExperts;
  const bool has_dense_layers = config.find({"first_k_dense_replace"}).value_or(0) > 0 ||
                                config.find({"decoder_sparse_step"}).value_or(1) > 1 ||
                                config.find({"moe_layer_freq"}).value_or(1) > 1 ||
                                !config.raw("mlp_only_layers").empty();
  if (!has_experts || has_dense_layers) add("", dense_width(), "intermediate_size");
  if (!has_experts) return;
  const std::int64_t expert_width =
      family.mlp == Mlp::kSmallExperts
          ? config.require({"moe_intermediate_size"})
          : config.require({"moe_intermediate_size", "intermediate_size"});
  add("expert_", expert_width, "the experts' intermediate size");
  const std::int64_t shared =
      config.find({"shared_expert_intermediate_size"})
          .value_or(config.find({"n_shared_experts"}).value_or(0) * expert_width);
  if (shared > 0) add("shared_", shared, "the shared expert's intermediate size");
  model.not_covered.emplace_back("the experts' router");
}

}  // namespace

ModelShapes parse_model_shapes(std::string_view text, const std::string& file_name,
                               std::int64_t ranks, const std::string& treat_as) {
  const json root = parse_config(std::string(text), file_name);
  if (!root.is_object()) fail("{} is not a model's config: it is not a JSON object", file_name);
  const Config outer(root, text, file_name, ranks);
  const Config config(outer.raw("text_config").is_object() ? root["text_config"] : root, text,
                      file_name, ranks);
  const std::string own_type =
      config.model_type().empty() ? outer.model_type() : config.model_type();
  ModelShapes model{treat_as.empty() ? own_type : normalized(treat_as)};
  if (!own_type.empty() && model.architecture != own_type)
    model.not_covered.push_back(
        strfmt("any layer that {} has beyond {}'s", printable(own_type), model.architecture));
  if (model.architecture.empty()) {
    model.architecture = "llama";
    model.not_covered.emplace_back(
        "any layer beyond Llama's: the config has no model_type, so its keys were read as Llama's");
  }
  const Family* family = find_family(model.architecture);
  if (family == nullptr) {
    fail(
        "{}: the architecture '{}' is unfamiliar, so its attention and MLP layers are not covered; "
        "if it is built like a known one, add --as llama, or the like",
        file_name, model.architecture);
  }
  add_attention(config, *family, model);
  add_mlps(config, *family, model);
  for (const char* tower : {"vision", "audio"}) {
    if (root.contains(strfmt("{}_config", tower)))
      model.not_covered.push_back(strfmt("the {} tower", tower));
  }
  model.not_covered.emplace_back("lm_head");
  return model;
}

}  // namespace gemmgate
