// The keys of a model's config.json, and a record of which of them were understood.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/json.hpp"

namespace gemmgate {

/// The keys of nested objects are named with dots, as in "linear_attn_config.num_heads".
class ModelConfig {
 public:
  /// Several names for one thing, as different makers spell it.
  using Names = std::initializer_list<const char*>;

  /// `text` is the file's, to find line numbers in. `defaults` stand in for absent keys.
  ModelConfig(const nlohmann::json& keys, const nlohmann::json& defaults, std::string_view text,
              std::string file_name);

  /// The config of some of the model's layers, in which `changes` replace keys.
  ModelConfig with(const nlohmann::json& changes) const;

  /// Whether the file itself has this key, even as null.
  bool has(const std::string& name) const;
  /// Null if absent.
  const nlohmann::json& raw(const std::string& name) const;
  /// The first of these that is there and not null. Only absent keys have their default.
  std::optional<std::int64_t> find(Names names) const;
  /// A size above 0. Here a null has the default too, and after that comes `otherwise`.
  std::int64_t require(Names names, std::int64_t otherwise = 0) const;
  bool is_true(Names names) const;
  /// Marks keys as understood that change no shape of this model.
  void ignore(Names names) const;

  /// Keys that nothing has asked for, and that look as if they set the size of a layer.
  std::vector<std::string> unread_sizes() const;
  /// Fails if a key that nothing has asked for is one letter away from an absent one.
  void check_spelling() const;
  [[noreturn]] void reject(const std::string& cause) const;

 private:
  using Keys = std::map<std::string, nlohmann::json>;

  const nlohmann::json* given(const std::string& name) const;
  std::string place_of(const std::string& key) const;

  std::shared_ptr<const Keys> keys_;
  Keys changes_;
  nlohmann::json defaults_;
  std::string_view text_;
  std::string file_name_;
  std::shared_ptr<std::set<std::string>> asked_;  ///< shared with the results of with()
};

}  // namespace gemmgate
