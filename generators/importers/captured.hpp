// Activations that were captured from a running model, in HDF5 or safetensors.
#pragma once

#include "generators/importers/checkpoint.hpp"

namespace gemmgate {

/// Rows of activations, each as wide as the file has them.
struct Captured {
  std::vector<float> values;
  std::int64_t width = 0;
  std::vector<Path> files;  ///< the file, and its shards if it is an index
};

/// Reads `request.activations`. Values of one byte whose type the file does not record are taken
/// to be of `activation_type`.
Captured read_captured(const CheckpointRequest& request, const NumberType& activation_type);

}  // namespace gemmgate
