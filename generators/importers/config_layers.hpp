// Turns the keys of a config into layers. These functions see only keys, never the model's type.
#pragma once

#include "generators/importers/model_config.hpp"
#include "generators/importers/model_shapes.hpp"

namespace gemmgate {

/// A kind of block of the model: its keys, and the list that its layers go to.
struct ConfigBlock {
  ModelConfig config;
  ModelShapes& model;
  std::int64_t ranks = 1;
  /// Goes before the name of a layer that another kind of block has in another shape.
  std::string label;

  ConfigBlock variant(const std::string& prefix, const nlohmann::json& changes) const {
    return {config.with(changes), model, ranks, prefix};
  }
  std::int64_t hidden() const { return config.require({"hidden_size", "n_embd"}); }
  std::int64_t heads() const { return config.require({"num_attention_heads", "n_head"}); }
  /// One rank's share. `what` names the count in the error, if the ranks do not divide it.
  std::int64_t per_rank(std::int64_t count, std::string_view what) const;
  /// The same for heads that are copied when there are fewer of them than ranks.
  std::int64_t kv_heads_per_rank(std::int64_t count, std::string_view what) const;

  /// Does nothing if the layer is listed already, in this shape.
  void add(const std::string& name, std::int64_t n, std::int64_t k) const;
  void leave_out(const std::string& what) const;
};

/// Attention of every kind, and the state-space layers that take its place.
void add_attention(const ConfigBlock& block);
/// Dense MLPs, experts and shared experts.
void add_mlps(const ConfigBlock& block);

}  // namespace gemmgate
