// The packings, for the table of presets.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

/// Rows of codes, low bits first, with the scales in an array of their own. Every format that is
/// spelled out has it.
extern const Packing kRowPacking;
/// The same codes, with the scales of each group side by side.
extern const Packing kInt4Packing, kMxfp4Packing, kFoldedPacking;
extern const Packing kTrellis2Packing, kTrellis3Packing;
/// Activations in 16 bits, which the kernel quantizes.
extern const Packing kUnquantizedPacking;
/// GGUF's blocks.
extern const Packing kQ40Packing, kQ80Packing, kQ81Packing, kQ4KPacking;

// kRowPacking's functions.
ArraySpec row_codes_spec(const Format& format, std::int64_t rows, std::int64_t k);
void decode_row_codes(const Operands& operands, Side side, std::int64_t row, std::int64_t first_k,
                      std::span<float> codes);
void encode_row_codes(Operands& operands, Side side, std::int64_t row, std::span<const float> codes,
                      const Line& line);

}  // namespace gemmgate
