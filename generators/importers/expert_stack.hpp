// Experts whose weights lie in one tensor, with a leading dimension for the expert. So do their
// scales and biases. Cut along that dimension, each expert is a layer of one of the usual families.
#pragma once

#include "generators/importers/unpacking.hpp"

namespace gemmgate {

class ExpertStack {
 public:
  /// `name` is the stack's, or that of its tensor of weights. Empty if it is no stack.
  static std::optional<ExpertStack> find(Checkpoint& checkpoint, const std::string& name);

  /// Such as "model.layers.0.mlp.experts.down_proj".
  const std::string& name() const { return name_; }
  std::int64_t count() const { return codes_.dims[0]; }
  /// Whether it is MXFP4 as gpt-oss stores it: [E][N][K/32][16].
  bool has_blocks() const { return codes_.dims.size() == 4; }

  /// Whether it is [E][N][K] or [E][K][N]; models have both under the same names. `token_width` is
  /// K of the experts' first projections and N of their last, or 0. Fails if nothing tells.
  Order infer_order(std::int64_t token_width, bool is_down) const;
  /// One expert's tensors, with the weights as [N][K].
  LayerSource expert(std::int64_t index, Order order) const;

 private:
  ExpertStack(Checkpoint& checkpoint, std::string name, Tensor codes)
      : checkpoint_(&checkpoint), name_(std::move(name)), codes_(std::move(codes)) {}

  /// One expert's part of what a single layer would call `word`, such as "weight_scale".
  std::optional<Tensor> companion(const std::string& word, std::int64_t index) const;
  std::optional<Order> order_by_companions() const;
  std::optional<Order> order_by_other_projection(bool is_down) const;

  Checkpoint* checkpoint_;
  std::string name_;
  Tensor codes_;
};

}  // namespace gemmgate
