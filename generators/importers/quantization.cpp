#include "generators/importers/quantization.hpp"

#include <regex>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

constexpr std::size_t kLongestPattern = 1000;  // std::regex recurses on both pattern and name

// Null if absent.
const json& member(const json& object, const std::string& key) {
  static const json absent;
  return object.contains(key) ? object[key] : absent;
}

// The first of these keys that is not null.
const json& either(const json& object, const std::string& key, const std::string& other) {
  return member(object, member(object, key).is_null() ? other : key);
}

std::string text_of(const json& value) {
  return value.is_string() ? normalized(value.get<std::string>()) : "";
}

std::int64_t size_of(const json& value) {
  const double size =
      value.is_number() ? value.get<double>() : parse_integer(text_of(value)).value_or(0);
  return size >= 1 && size <= kLargestExtent ? static_cast<std::int64_t>(size) : 0;
}

// From a list of two, or from a group size.
Block block_of(const json& pair, const json& group_size) {
  if (pair.is_array() && pair.size() == 2) return {size_of(pair[0]), size_of(pair[1])};
  return {.rows = 0, .k = size_of(group_size)};
}

// As in compressed-tensors, a name beats a pattern, which beats a class. 0 is no match.
int strength_of_target(const json& target, const std::string& layer) {
  const std::string text = target.is_string() ? target.get<std::string>() : "";
  if (!text.starts_with("re:")) return text == layer ? 3 : text == "Linear" ? 1 : 0;
  try {
    if (std::max(text.size(), layer.size()) <= kLongestPattern) {
      const std::regex pattern(text.substr(3));
      return std::regex_search(layer, pattern, std::regex_constants::match_continuous) ? 2 : 0;
    }
  } catch (const std::regex_error& error) {
    fail("the target '{}' in the checkpoint's config cannot be read: {}", text, error.what());
  }
  fail("a target in the checkpoint's config, or the layer's name, is over {} letters long",
       kLongestPattern);
}

const json* group_of(const json& groups, const std::string& layer) {
  if (!groups.is_object()) return nullptr;
  if (groups.size() == 1) return &groups.front();
  const json* best = nullptr;
  int strongest = 0;
  for (const json& group : groups) {
    for (const json& target : member(group, "targets")) {
      if (const int strength = strength_of_target(target, layer); strength > strongest) {
        strongest = strength;
        best = &group;
      }
    }
  }
  return best;
}

std::string activations_of_group(const json& inputs) {
  const std::int64_t bits = size_of(member(inputs, "num_bits"));
  const bool is_float = text_of(member(inputs, "type")) == "float";
  const std::int64_t group = size_of(member(inputs, "group_size"));
  const std::string strategy = text_of(member(inputs, "strategy"));
  if (is_float && bits == 4) return group == 16 ? "nvfp4" : "mxfp4";
  std::string text = is_float && bits == 8 ? "e4m3" : strfmt("{}{}", is_float ? 'f' : 'i', bits);
  if (text_of(member(inputs, "scale_dtype")).ends_with("uint8")) text += ":scale=e8m0";
  if (group > 0) {
    text += strfmt(":block=1x{}", group);
  } else if (strategy == "tensor" || (strategy.empty() && member(inputs, "dynamic") != true)) {
    text += ":block=tensor";
  }
  return member(inputs, "symmetric") == false ? text + ":zero=block" : text;
}

void apply_group(const json& group, Quantization& found) {
  const json& weights = member(group, "weights");
  found.bits = size_of(member(weights, "num_bits"));
  found.block = block_of(member(weights, "block_structure"), member(weights, "group_size"));
  const json& inputs = member(group, "input_activations");
  found.is_weight_only = !inputs.is_object() || size_of(member(inputs, "num_bits")) == 16;
  if (!found.is_weight_only) found.activations = activations_of_group(inputs);
}

// ModelOpt names a whole scheme. Any other has activations like its weights.
void apply_algorithm(const std::string& name, Quantization& found) {
  found.is_weight_only = name.find("a16") != std::string::npos || name.ends_with("_wo");
  if (name == "fp8" || name.starts_with("w4a8")) found.activations = "e4m3:block=tensor";
}

// Quark's settings for a layer: those of the first pattern that matches it, or else the model's.
const json& quark_scheme_of(const json& settings, const std::string& layer) {
  const json& own = member(settings, "layer_quant_config");
  if (own.is_object()) {
    for (const auto& item : own.items()) {
      if (matches_glob(item.key(), layer)) return item.value();
    }
  }
  return member(settings, "global_quant_config");
}

// Its types are named like fp4, fp6_e2m3, fp8_e4m3 and int8.
void apply_quark_scheme(const json& scheme, Quantization& found) {
  const json& stages = member(scheme, "input_tensors");
  const json& inputs = stages.is_array() && !stages.empty() ? stages.front() : stages;
  const std::string type = text_of(member(inputs, "dtype"));
  found.is_weight_only = type.empty() || type.ends_with("float16");
  if (found.is_weight_only) return;
  const std::int64_t group = size_of(member(inputs, "group_size"));
  std::string& text = found.activations;
  if (type == "fp4" && (group == 16 || group == 32)) {
    text = group == 16 ? "nvfp4" : "mxfp4";
    return;
  }
  text = type == "fp4" ? "e2m1" : type.substr(type.find('_') + 1);
  if (text_of(member(inputs, "scale_format")) == "e8m0") text += ":scale=e8m0";
  if (text_of(member(inputs, "qscheme")) == "per_tensor") {
    text += ":block=tensor";
  } else if (group > 0) {
    text += strfmt(":block=1x{}", group);
  }
  if (type == "int8" && member(inputs, "symmetric") == false) text += ":zero=block";
}

// AutoRound names its packings in a key of its own.
std::string checkpoint_format_of(const json& settings) {
  const std::string packing = text_of(member(settings, "packing_format"));
  if (packing == "auto_round" || packing == "auto_round:gptqmodel") return "gptq_v2";
  const std::string format = text_of(either(settings, "checkpoint_format", "format"));
  return format.empty() && packing == "auto_round:auto_gptq" ? "gptq" : format;
}

Quantization quantization_of(const json& settings, const std::string& layer) {
  Quantization found{.bits = size_of(either(settings, "bits", "w_bit")),
                     .block = block_of(member(settings, "weight_block_size"),
                                       either(settings, "group_size", "q_group_size")),
                     .has_power_of_two_scales = text_of(member(settings, "scale_fmt")) == "ue8m0",
                     .act_order = member(settings, "desc_act") == true};
  if (member(settings, "sym").is_boolean()) found.symmetric = settings["sym"].get<bool>();
  found.checkpoint_format = checkpoint_format_of(settings);
  if (settings.contains("zero_point")) found.awq_version = text_of(member(settings, "version"));

  const json& own = member(member(settings, "quantized_layers"), layer);
  const std::string algorithm = text_of(member(own.is_object() ? own : settings, "quant_algo"));
  const std::string scheme = text_of(member(settings, "activation_scheme"));
  if (const json* group = group_of(member(settings, "config_groups"), layer)) {
    apply_group(*group, found);
  } else if (const json& quark = quark_scheme_of(settings, layer); quark.is_object()) {
    apply_quark_scheme(quark, found);
  } else if (!algorithm.empty()) {
    apply_algorithm(algorithm, found);
  } else if (scheme == "static") {
    found.activations = "e4m3:block=tensor";
  } else if (scheme == "dynamic" && found.block.k == 0) {
    found.activations = "e4m3";
  }
  return found;
}

// Null if the file has none.
const json* settings_in(const json& root) {
  for (const json* place :
       {&member(root, "quantization_config"), &member(root, "compression_config"),
        &member(member(root, "text_config"), "quantization_config"), &member(root, "quantization"),
        &root}) {
    for (const char* key :
         {"bits", "w_bit", "quant_method", "quant_algo", "config_groups", "checkpoint_format"}) {
      if (place->contains(key)) return place;
    }
  }
  return nullptr;
}

const NumberType* model_type_in(const json& root) {
  for (const json* place : {&root, &member(root, "text_config")}) {
    const std::string name = text_of(either(*place, "dtype", "torch_dtype"));
    if (name.ends_with("float16")) return name.ends_with("bfloat16") ? &kBf16 : &kF16;
  }
  return nullptr;
}

}  // namespace

QuantizationOfLayer read_quantization(const Path& folder) {
  json settings = json::object();
  const NumberType* model_type = nullptr;
  for (const char* name : kConfigNames) {
    if (!std::filesystem::is_regular_file(folder / name)) continue;
    json root;
    try {
      root = read_config(folder / name);
    } catch (const Error&) {
      if (settings.empty()) throw;  // a file that would only add keys may be unreadable
    }
    if (model_type == nullptr) model_type = model_type_in(root);
    const json* const found = settings_in(root);
    if (found == nullptr) continue;
    // config.json often has only some of the keys of the quantizer's own file.
    for (const auto& item : found->items()) {
      if (member(settings, item.key()).is_null()) settings[item.key()] = item.value();
    }
  }
  return [settings = std::move(settings), model_type](const std::string& layer) {
    Quantization found = quantization_of(settings, layer);
    found.model_type = model_type;
    return found;
  };
}

}  // namespace gemmgate
