#include "generators/importers/model_config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

// A number under a key with one of these words may be a size.
constexpr std::string_view kSizeWords =
    "size sizes dim dims d head heads rank width expert experts intermediate hidden inner latent "
    "channels groups ffn ff mlp mult expand expansion kv qkv embd";
// So may a switch with one of these, if it is on.
constexpr std::string_view kSwitchWords = "gate gated gating glu query mla moe wide dim";
// These count tokens, positions, layers or choices of the router, or belong to another part.
constexpr std::string_view kHarmlessKeys =
    "*vocab* *window* *chunk* *block_size *kernel* *conv_* *batch* *seq* *position* *rope_theta "
    "rope_* rotary_* *_layers *_per_tok *_per_token *top_k* *topk* moe_k *beam* *ngram_size *_id "
    "*_ids *_bias *norm* *dropout* *pdrop *_coef *_eps *_multiplier *scaling_factor *_limit "
    "*_limits *overlap ep_size hc_mult *quant*.* compression_config.* task_specific_params.* "
    "*vision* *visual* *image* *video* *audio* *patch* *projector* mm_* mtp_* "
    "*_nope use_gated_activation word_embed_proj_dim";

bool looks_like_size(const std::string& key, const json& value) {
  const json& sample = value.is_array() && !value.empty() ? value.back() : value;
  const bool is_switch = sample.is_boolean();
  // A list of objects describes the layers one by one.
  const bool is_table = value.is_array() && sample.is_object();
  if (is_switch ? sample == false : !(sample.is_number() || is_table) || value == 0) return false;
  std::string name = normalized(key);
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, name); };
  if (std::ranges::any_of(split(kHarmlessKeys, ' '), matches)) return false;
  if (is_table) return true;
  name = '_' + name.substr(name.rfind('.') + 1) + '_';
  return std::ranges::any_of(split(is_switch ? kSwitchWords : kSizeWords, ' '),
                             [&](const std::string& word) { return matches("*_" + word + "_*"); });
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

// No size lies deeper than `depth`. An object is also kept whole, under its own name.
void flatten(const json& object, const std::string& prefix, std::map<std::string, json>& keys,
             int depth = 3) {
  for (const auto& item : object.items()) {
    keys[prefix + item.key()] = item.value();
    if (item.value().is_object() && depth > 1)
      flatten(item.value(), prefix + item.key() + '.', keys, depth - 1);
  }
}

}  // namespace

ModelConfig::ModelConfig(const json& keys, const json& defaults, std::string_view text,
                         std::string file_name)
    : defaults_(defaults),
      text_(text),
      file_name_(std::move(file_name)),
      asked_(std::make_shared<std::set<std::string>>()) {
  Keys flat;
  flatten(keys, "", flat);
  keys_ = std::make_shared<const Keys>(std::move(flat));
}

ModelConfig ModelConfig::with(const json& changes) const {
  if (!changes.is_object()) reject("the config of a layer is not a JSON object");
  ModelConfig changed = *this;
  flatten(changes, "", changed.changes_);
  return changed;
}

const json* ModelConfig::given(const std::string& name) const {
  asked_->insert(name);
  for (const Keys* keys : {&changes_, keys_.get()}) {
    if (const auto found = keys->find(name); found != keys->end()) return &found->second;
  }
  return nullptr;
}

bool ModelConfig::has(const std::string& name) const { return given(name) != nullptr; }

const json& ModelConfig::raw(const std::string& name) const {
  static const json null;
  if (const json* value = given(name)) return *value;
  return defaults_.contains(name) ? defaults_[name] : null;
}

void ModelConfig::ignore(Names names) const { asked_->insert(names.begin(), names.end()); }

std::optional<std::int64_t> ModelConfig::find(Names names) const {
  ignore(names);
  for (const bool from_file : {true, false}) {
    for (const char* name : names) {
      const json& value = raw(name);
      if (has(name) != from_file || value.is_null()) continue;
      if (!value.is_number() || value < 0 || value > kLargestExtent ||
          value != value.get<std::int64_t>()) {
        fail("{}: '{}' must be a whole number up to {}", place_of(name), name, kLargestExtent);
      }
      return value.get<std::int64_t>();
    }
  }
  return std::nullopt;
}

std::int64_t ModelConfig::require(Names names, std::int64_t otherwise) const {
  const char* name = *names.begin();
  const std::int64_t value = find(names).value_or(defaults_.value(name, otherwise));
  if (value == 0) reject(strfmt("'{}' is missing or 0", name));
  return value;
}

bool ModelConfig::is_true(Names names) const {
  ignore(names);
  for (const char* name : names) {
    const json& value = raw(name);
    if (value.is_boolean()) return value == true;
    if (!value.is_null()) reject(strfmt("'{}' must be true or false, without quotes", name));
  }
  return false;
}

std::vector<std::string> ModelConfig::unread_sizes() const {
  std::vector<std::string> unread;
  for (const auto& [key, value] : *keys_) {
    // The parts of a layer's own config are asked for without their place.
    const std::string name = key.starts_with("per_layer_config.") ? split(key, '.').back() : key;
    if (!asked_->contains(name) && looks_like_size(name, value)) unread.push_back(printable(key));
  }
  return unread;
}

void ModelConfig::check_spelling() const {
  for (const auto& item : *keys_) {
    const std::string& key = item.first;
    if (asked_->contains(key)) continue;
    for (const std::string& name : *asked_) {
      if (!keys_->contains(name) && is_misspelling(key, name))
        fail("{}: unknown key '{}'; is it '{}'?", place_of(key), key, name);
    }
  }
}

void ModelConfig::reject(const std::string& cause) const {
  check_spelling();  // the likelier cause
  fail("{}: {}", file_name_, cause);
}

std::string ModelConfig::place_of(const std::string& key) const {
  const std::size_t at = text_.find('"' + key + '"');
  if (at == std::string_view::npos || at != text_.rfind('"' + key + '"')) return file_name_;
  return strfmt("{}, line {}", file_name_, std::ranges::count(text_.substr(0, at), '\n') + 1);
}

}  // namespace gemmgate
