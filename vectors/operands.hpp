// The inputs of one GEMM, as the bytes that a kernel gets.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "vectors/weight_format.hpp"

namespace gemmgate {

using Bytes = std::vector<std::uint8_t>;

template <class Element>
Element element(const Bytes& bytes, std::int64_t index) {
  Element value;
  std::memcpy(&value, bytes.data() + index * sizeof(Element), sizeof(Element));
  return value;
}

template <class Element>
void set_element(Bytes& bytes, std::int64_t index, Element value) {
  std::memcpy(bytes.data() + index * sizeof(Element), &value, sizeof(Element));
}

enum class Operand { kA, kAScale, kW, kWScale, kWRef };

inline constexpr std::array kOperands{Operand::kA, Operand::kAScale, Operand::kW, Operand::kWScale,
                                      Operand::kWRef};

/// "a", "a_scale", "w", "w_scale" or "w_ref".
std::string_view name_of(Operand operand);

/// The formats and the size of a GEMM.
struct Problem {
  Shape shape;
  const WeightFormat* weights = &kE4M3Weights;
  const NumberType* activations = &kE4M3;

  /// Absent for an operand that the formats do not have.
  ArraySpec spec(Operand operand) const;
  std::int64_t operand_bytes() const;
};

struct Operands : Problem {
  std::array<Bytes, kOperands.size()> arrays;

  Bytes& operator[](Operand operand) { return arrays[static_cast<int>(operand)]; }
  const Bytes& operator[](Operand operand) const { return arrays[static_cast<int>(operand)]; }

  /// The unscaled values of row m.
  void decode_activations(std::int64_t m, std::span<float> values) const;
  void encode_activations(std::int64_t m, std::span<const float> values);

  /// A scale that the formats do not have reads as 1, and setting it does nothing.
  double token_scale(std::int64_t m) const;
  void set_token_scale(std::int64_t m, double scale);
  double weight_scale(std::int64_t n, std::int64_t group) const;
  void set_weight_scale(std::int64_t n, std::int64_t group, double scale);
};

/// Zeroed operands, after checking that the problem is legal.
Operands allocate_operands(const Problem& problem);

/// The largest E8M0 scale of each column: the default w_ref.
Bytes largest_scales(const Operands& operands);
/// The w_ref that a kernel gets: the vector's own, or else the default. Empty but for MXFP4.
Bytes fold_references(const Operands& operands);

/// Fails on operands that have no defined product: a w_ref below a scale, or an infinity.
void check_values(const Operands& operands);

/// The part of a problem that starts at `origin`, which lies on the format's multiples.
Operands slice(const Operands& operands, Shape origin, Shape size);

}  // namespace gemmgate
