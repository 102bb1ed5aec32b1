// Splits real numbers into scales and unscaled values, the way that production quantizers do.
// The values are left unrounded: encoding them does that.
#pragma once

#include <span>

#include "vectors/weight_format.hpp"

namespace gemmgate {

/// Divides a row of activations by its scale, and returns that scale.
double quantize_row(const NumberType& type, std::span<float> values);

/// Divides a column of weights by its scales, one for each group, and stores those in `scales`.
/// No MXFP4 scale lies more than `widest_spread` binades below the column's largest.
void quantize_column(const WeightFormat& format, std::span<float> values, std::span<double> scales,
                     int widest_spread = 254);

}  // namespace gemmgate
