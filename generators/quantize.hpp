// Splits real numbers into scales and unscaled values, the way that production quantizers do.
// The values are left unrounded: encoding them does that.
#pragma once

#include <functional>
#include <span>

#include "vectors/operands.hpp"

namespace gemmgate {

/// `lines` are rows that share their scales, and hold real numbers in `values`. Each gets those
/// scales, with any zero points and offsets, and its values in units of them. No E8M0 scale lies
/// more than `widest_spread` binades below the largest.
void quantize(const Format& format, std::span<Line> lines, double global = 1,
              int widest_spread = 254);

/// Gives the finite values of `count` rows, one after the other. Several threads may call it.
using RowSource = std::function<std::vector<float>(std::int64_t first, std::int64_t count)>;

/// Stores all of one side, with a global that suits its values if the format has one.
void quantize_side(Operands& operands, Side side, const RowSource& rows);

}  // namespace gemmgate
