// Brings what a pattern asks for within what a format can hold.
#pragma once

#include "generators/pattern.hpp"

namespace gemmgate {

/// Gives a draft its zero points, before the pattern fills it in.
void draw_zeros(Draft& draft, const Pattern& pattern, Random random);
/// Afterwards: fits the scales to the range of their type, and gives them offsets.
void fit_scales(Draft& draft, Side side, const Pattern& pattern, Random random);
/// Negates a value that lies beyond the codes on its side of the zero point.
void fit_values(Draft& draft);

/// Multiplies all values of one side by a power of two, as near to `factor` as its format allows.
/// Returns the factor that is left.
double shrink_side(Operands& operands, Side side, double factor);

}  // namespace gemmgate
