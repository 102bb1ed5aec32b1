// `gemmgate inspect`.
#pragma once

#include "generators/importers/checkpoint.hpp"

namespace gemmgate {

/// A vector file, whose data is checked on the way; or a checkpoint's layers; or one such layer.
std::string inspect_file(const CheckpointRequest& request, bool verbose);

/// Unusual weight scales, and what an MXFP4 fold would lose. Empty if there is nothing to say.
std::string describe_scales(const Operands& operands);

}  // namespace gemmgate
