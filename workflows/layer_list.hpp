// The table of a checkpoint's layers that `gemmgate inspect` prints.
#pragma once

#include "base/files.hpp"

namespace gemmgate {

/// A projection of all the experts of a block is one row. `verbose` adds a row for each expert
/// that has tensors of its own.
std::string list_layers(const Path& file, bool verbose);

}  // namespace gemmgate
