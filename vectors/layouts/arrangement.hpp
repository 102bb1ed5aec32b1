// A row of the table of layouts: one way to arrange the buffers of one side.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

struct Arrangement {
  std::string_view name;
  /// Only weights have their codes moved. Zero points and offsets move with the scales.
  bool moves_codes = false, moves_scales = false;
  /// The formats that it suits, to complete "it needs ...".
  std::string_view needs;
  bool (*suits)(const Format&) = nullptr;
  /// What the N and K of the weights must be multiples of.
  Shape (*multiples)(const Format&) = [](const Format&) { return Shape{1, 1, 1}; };
  /// The new type and dimensions of an operand that it moves, or an absent array.
  ArraySpec (*spec)(const Problem&, Operand) = nullptr;
  /// Writes that operand. `bytes` has its size, and holds zeros.
  void (*fill)(const Operands&, Operand, Bytes& bytes) = nullptr;
};

// tiles.cpp
extern const Arrangement kFragment, kAiterShuffle;
// words.cpp
extern const Arrangement kGptq, kGptqV2, kAwq, kCompressedTensors;
// scales.cpp
extern const Arrangement kColumnMajorScales, kTmaScales, kAiterScales, kAiterFilledScales,
    kNvfp4Swizzle;

}  // namespace gemmgate
