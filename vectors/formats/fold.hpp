// What the MXFP4 fold would do to a set of weights.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

struct FoldLoss {
  std::int64_t changed = 0;   ///< weights
  int widest = 0;             ///< the most binades that a weight's block lies below w_ref
  double relative_error = 0;  ///< the norm of the change over that of the weights
};

/// For weights whose packing offers a reference, whether or not it folds.
FoldLoss measure_fold(const Operands& operands);

}  // namespace gemmgate
