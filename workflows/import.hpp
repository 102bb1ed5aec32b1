// `gemmgate import`: operands in HDF5, a layer of a checkpoint, or the older vector file.
#pragma once

#include "generators/importers/checkpoint.hpp"

namespace gemmgate {

struct ImportOptions {
  CheckpointRequest source;
  std::string activation_type;  ///< empty: the weight format's default
  Path output;
};

struct Imported {
  std::string text;
  bool disagrees = false;  ///< the file's own expected values differ from the exact ones
  bool drew_routing = false;
};

Imported run_import(const ImportOptions& options);

}  // namespace gemmgate
