// Operands from a layer of a real checkpoint.
#pragma once

#include "generators/importers/layer.hpp"
#include "generators/pattern.hpp"

namespace gemmgate {

struct CheckpointRequest {
  Path file;
  std::string tensor;
  const Format* weights = nullptr;
  const NumberType* bias = nullptr;  ///< null: none is read
  std::string slots;  ///< the flags of a routing's slots, as set_slot_flags() takes them

  // Which part: a tensor-parallel shard, and then a slice of that.
  std::int64_t ranks = 1, rank = 0;
  std::string split_axis;        ///< "n" or "k"; empty: by the layer's name
  std::string n_slice, k_slice;  ///< "FIRST:END"

  // The activations: captured ones, or else a pattern's.
  Path activations;
  std::string activations_tensor;
  std::int64_t m = 0;  ///< 0: all captured rows, or a default
  const Pattern* pattern = &kNormal;
  std::uint64_t seed = 0;
  const Format* activation_type = nullptr;  ///< null: what the weights are served with
};

struct CheckpointOperands {
  Operands operands;
  std::string origin;  ///< which part of which tensor
  /// All files of the checkpoint and of the captured activations, whether this layer needed them.
  std::vector<Path> input_files;
  std::vector<std::string> notes;
};

CheckpointOperands read_checkpoint(const CheckpointRequest& request);

}  // namespace gemmgate
