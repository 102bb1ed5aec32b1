// Operands that a user saved at the root of an HDF5 file.
#pragma once

#include "generators/importers/checkpoint.hpp"

namespace gemmgate {

struct OwnOperands {
  Operands operands;
  std::vector<std::string> notes;  ///< what was assumed, and what was left unread
};

/// A format that the request does not name comes from the file's attributes, or else from the types
/// of its datasets, where those leave little doubt.
OwnOperands read_own_operands(const CheckpointRequest& request);

}  // namespace gemmgate
