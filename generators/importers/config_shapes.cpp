// Reads a config.json as a list of layers. The keys give the sizes. The model's type gives only
// what its config leaves unsaid.
#include <algorithm>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/config_layers.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

// No key says whether an MLP has a gate, and a nested config leaves out the keys that have their
// default. So each model_type has defaults, taken from its classes in transformers or vLLM. A
// default of 0 says that the model has this part, and that only the config can give its size.
struct Family {
  std::string_view model_types;  ///< separated by spaces
  std::string_view defaults;     ///< key=value, separated by spaces
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama phi3 granite olmo olmo2 olmo3 cohere cohere2 nemotron-nas", ""},
    {"mistral ministral qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text",
     "num_key_value_heads=8"},
    {"qwen2 mimo stablelm exaone4", "num_key_value_heads=32"},
    {"smollm3", "num_key_value_heads=4"},
    {"qwen3 qwen3_vl_text", "num_key_value_heads=32 head_dim=128"},
    {"glm glm4 ernie4_5", "num_key_value_heads=2 head_dim=128"},
    {"seed_oss ministral3", "num_key_value_heads=8 head_dim=128"},
    {"gemma", "num_key_value_heads=16 head_dim=256"},
    {"gemma2 gemma3_text", "num_attention_heads=8 num_key_value_heads=4 head_dim=256"},
    {"gemma4_text",
     "num_attention_heads=8 num_key_value_heads=4 head_dim=256 global_head_dim=512 "
     "hidden_size_per_layer_input=256"},

    {"gpt_neox phi opt apertus arcee", "gated_mlp=false"},
    {"gpt2", "gated_mlp=false mlp_ratio=4"},
    {"starcoder2", "gated_mlp=false num_key_value_heads=2"},
    {"nemotron_h", "gated_mlp=false num_key_value_heads=8 head_dim=128 mamba_num_heads=0"},

    {"granitemoe olmoe", "num_experts=8"},
    {"mixtral phimoe", "num_experts=8 num_key_value_heads=8"},
    {"gpt_oss", "num_experts=128 num_key_value_heads=8 head_dim=64"},
    {"minimax_m2", "num_experts=256 num_key_value_heads=8 head_dim=128"},
    {"minimax_m3 minimax_m3_vl minimax_m3_vl_text",
     "num_experts=128 num_key_value_heads=4 head_dim=128 dense_intermediate_size=12288 "
     "shared_intermediate_size=3072"},
    {"llama4_text",
     "num_experts=16 num_key_value_heads=8 head_dim=128 intermediate_size_mlp=16384 "
     "n_shared_experts=1"},
    {"qwen2_moe qwen3_vl_moe_text",
     "num_experts=60 moe_intermediate_size=0 num_key_value_heads=16"},
    {"qwen3_moe", "num_experts=128 moe_intermediate_size=0 num_key_value_heads=4"},
    {"glm4_moe", "num_experts=128 moe_intermediate_size=0 num_key_value_heads=8"},
    {"mimo_v2_flash",
     "num_experts=256 moe_intermediate_size=0 num_key_value_heads=4 head_dim=192 v_head_dim=128 "
     "swa_num_key_value_heads=8"},
    {"step3p5 step3p7",
     "num_experts=288 moe_intermediate_size=0 num_key_value_heads=8 head_dim=128 "
     "use_head_wise_attn_gate=true"},

    {"qwen3_5 qwen3_5_text",
     "num_key_value_heads=4 head_dim=256 attn_output_gate=true linear_num_value_heads=0"},
    {"qwen3_next qwen3_5_moe qwen3_5_moe_text",
     "num_key_value_heads=2 head_dim=256 attn_output_gate=true linear_num_value_heads=0 "
     "num_experts=256 moe_intermediate_size=0"},

    {"deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 kimi_linear glm_moe_dsa glm4_moe_lite mistral4",
     "num_experts=256 moe_intermediate_size=0 kv_lora_rank=0"},
    {"deepseek_v4 deepseek_ref", "num_experts=256 moe_intermediate_size=0 o_lora_rank=0"},
});

// Null if the type is unfamiliar.
json defaults_of(const std::string& model_type) {
  for (const Family& family : kFamilies) {
    if (std::ranges::count(split(family.model_types, ' '), model_type) == 0) continue;
    json defaults{{"gated_mlp", true}};
    for (const std::string& entry : split(family.defaults, ' ')) {
      if (const auto parts = split(entry, '='); parts.size() == 2)
        defaults[parts[0]] = json::parse(parts[1]);
    }
    return defaults;
  }
  return nullptr;
}

std::string type_of(const ModelConfig& config) {
  const json& value = config.raw("model_type");
  if (value.is_string()) return normalized(value.get<std::string>());
  config.check_spelling();
  return "";
}

// An architecture search gives each block its own sizes, and may drop half of a block.
void add_searched_block(const ConfigBlock& block) {
  const ModelConfig& config = block.config;
  if (config.is_true({"attention.replace_with_linear"}) ||
      config.is_true({"ffn.replace_with_linear"}))
    block.leave_out("the single matrices that replace an attention or an MLP");
  if (!config.is_true({"attention.no_op"}) && !config.is_true({"attention.replace_with_linear"})) {
    const std::int64_t kv_heads = block.heads() / config.require({"attention.n_heads_in_group"});
    add_attention(block.variant(block.label, {{"num_key_value_heads", kv_heads}}));
  }
  if (config.is_true({"ffn.no_op"}) || config.is_true({"ffn.replace_with_linear"})) return;
  const json& factor = config.raw("ffn.ffn_mult");
  std::int64_t width = 0;
  if (factor.is_number() && factor > 0 && factor < 1000) {
    // The factor is that of an MLP without a gate. One with a gate gets as many weights.
    width = static_cast<std::int64_t>(2 * factor.get<double>() * block.hidden() / 3);
    width = (width + 255) / 256 * 256;
  } else {
    width = config.require({"ffn.intermediate_size"});
  }
  add_mlps(block.variant(block.label, {{"intermediate_size", width}}));
}

void add_blocks(const ConfigBlock& usual) {
  const auto block_of = [&](const auto& item) {
    return usual.variant(strfmt("layer{}_", parse_integer(item.key()).value_or(0)), item.value());
  };
  if (const json& searched = usual.config.raw("block_configs"); !searched.empty()) {
    usual.config.ignore({"num_attention_heads", "num_key_value_heads", "intermediate_size"});
    for (const auto& item : searched.items()) add_searched_block(block_of(item));
    return;
  }
  add_attention(usual);
  add_mlps(usual);
  for (const auto& item : usual.config.raw("per_layer_config").items()) {
    add_attention(block_of(item));
    add_mlps(block_of(item));
  }
}

}  // namespace

std::int64_t ConfigBlock::per_rank(std::int64_t count, std::string_view what) const {
  if (count % ranks != 0)
    config.reject(strfmt("{} = {} does not divide among {} ranks", what, count, ranks));
  return count / ranks;
}

std::int64_t ConfigBlock::kv_heads_per_rank(std::int64_t count, std::string_view what) const {
  const std::int64_t share = kv_heads_of_rank(count, ranks);
  return share > 0 ? share : per_rank(count, what);
}

void ConfigBlock::add(const std::string& name, std::int64_t n, std::int64_t k) const {
  if (n == 0 || k == 0) config.reject(strfmt("the layer {} would be {}x{}", name, n, k));
  bool name_is_taken = false;
  for (const LayerShape& layer : model.layers) {
    // A label is one word and an underscore.
    const bool same_role =
        layer.name == name || (!label.empty() && layer.name.starts_with("layer") &&
                               layer.name.substr(layer.name.find('_') + 1) == name);
    if (same_role && layer.n == n && layer.k == k) return;
    name_is_taken |= layer.name == name;
  }
  model.layers.push_back({name_is_taken ? label + name : name, n, k});
  if (name.starts_with("expert_")) model.layers.back().experts = {.is_down = name == "expert_down"};
}

void ConfigBlock::leave_out(const std::string& what) const {
  if (std::ranges::count(model.not_covered, what) == 0) model.not_covered.push_back(what);
}

ModelShapes parse_model_shapes(std::string_view text, const std::string& file_name,
                               std::int64_t ranks, const std::string& treat_as) {
  const json root = parse_config(std::string(text), file_name);
  if (!root.is_object()) fail("{} is not a model's config: it is not a JSON object", file_name);
  const ModelConfig outer(root, json::object(), text, file_name);
  const json& keys = outer.raw("text_config").is_object() ? root["text_config"] : root;
  outer.check_spelling();
  std::string own_type = type_of(ModelConfig(keys, json::object(), text, file_name));
  if (own_type.empty()) own_type = type_of(outer);

  ModelShapes model{.title = treat_as.empty() ? own_type : normalized(treat_as)};
  const bool is_borrowed = !own_type.empty() && model.title != own_type;
  if (is_borrowed)
    model.not_covered.push_back(
        strfmt("any layer that {} has beyond {}'s", printable(own_type), model.title));
  if (model.title.empty()) {
    model.title = "llama";
    model.not_covered.emplace_back(
        "any layer beyond Llama's: the config has no model_type, so its keys were read as Llama's");
  }
  const json defaults = defaults_of(model.title);
  if (defaults.is_null()) {
    fail(
        "{}: the architecture '{}' is unfamiliar, so its attention and MLP layers are not covered; "
        "give its checkpoint, or if it is built like a known one, add --as llama, or the like",
        file_name, model.title);
  }
  const ModelConfig config(keys, defaults, text, file_name);
  add_blocks({config, model, ranks, ""});
  config.check_spelling();
  if (model.layers.empty()) config.reject("it describes no layer");

  // A known model's code was checked without these keys. Of another model, nothing is known.
  if (const std::string unread = join(config.unread_sizes()); !unread.empty()) {
    if (is_borrowed)
      config.reject(
          strfmt("it cannot be read as {}, because these keys may change its shapes: {}; give the "
                 "checkpoint, or a copy of the config without them",
                 model.title, unread));
    model.warnings.push_back("these keys were not understood, and may change the shapes: " +
                             unread);
  }
  // MLPs with a gate use SiLU or GELU, with few exceptions.
  for (const char* key : {"hidden_act", "mlp_hidden_act"}) {
    const std::string activation = config.raw(key).dump();
    if (is_borrowed && config.is_true({"gated_mlp"}) && matches_glob("*[ri]elu*", activation))
      model.warnings.push_back(
          strfmt("an MLP with {} seldom has a gate; if this one has none, use --as phi",
                 printable(activation)));
  }
  for (const char* tower : {"vision", "audio"}) {
    if (root.contains(strfmt("{}_config", tower)))
      model.not_covered.push_back(strfmt("the {} tower", tower));
  }
  model.not_covered.emplace_back("lm_head");
  return model;
}

}  // namespace gemmgate
