// The inputs of one GEMM, as the bytes that a kernel gets.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "vectors/experts.hpp"
#include "vectors/format.hpp"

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

/// Every buffer that a problem can have. The numbers are those of the plug-in interface.
enum class Operand {
  kA,
  kAScale,
  kW,
  kWScale,
  kWRef,
  kAZero,
  kAOffset,
  kAGlobal,
  kWZero,
  kWOffset,
  kWGlobal,
  kBias,
  // The routing, as a vector holds it.
  kGroupEnds,
  kTopkIds,
  kTopkWeights,
  // What a routing layout makes of that.
  kSortedIds,
  kSortedWeights,
  kExpertIds,
  kRowCounts
};

inline constexpr auto kOperands = [] {
  std::array<Operand, static_cast<int>(Operand::kRowCounts) + 1> all{};
  for (std::size_t index = 0; index < all.size(); ++index) all[index] = static_cast<Operand>(index);
  return all;
}();

constexpr bool is_routing(Operand operand) { return operand >= Operand::kGroupEnds; }

/// The name of its dataset, and of its member in a kernel's Call, such as "w_scale".
std::string_view name_of(Operand operand);

/// The buffers of one side.
struct SideOperands {
  Operand codes, scale, zero, offset, global;
};

constexpr SideOperands operands_of(Side side) {
  using enum Operand;
  return side == Side::kA ? SideOperands{kA, kAScale, kAZero, kAOffset, kAGlobal}
                          : SideOperands{kW, kWScale, kWZero, kWOffset, kWGlobal};
}

/// The bias counts with the weights, whose columns it has, and the routing with the activations.
constexpr Side side_of(Operand operand) {
  const auto [codes, scale, zero, offset, global] = operands_of(Side::kA);
  const bool is_of_a = operand == codes || operand == scale || operand == zero ||
                       operand == offset || operand == global;
  return is_of_a || is_routing(operand) ? Side::kA : Side::kW;
}

/// The formats and the size of a GEMM.
struct Problem {
  Shape shape;
  const Format* weights = &find_weight_format("e4m3");
  const Format* activations = &usual_activations(*weights);
  const NumberType* bias = nullptr;  ///< null: it has none
  /// With experts, M counts tokens, and N is that of one expert. The weights and the bias get a
  /// leading dimension, and are read one expert at a time: see routing.hpp.
  Experts experts;

  const Format& format(Side side) const { return side == Side::kA ? *activations : *weights; }
  /// M or N. Row n of the weights makes column n of the output.
  std::int64_t rows(Side side) const {
    return side == Side::kA ? experts.input_rows(shape.m) : shape.n;
  }
  std::int64_t output_rows() const { return experts.output_rows(shape.m); }
  /// The products in one output.
  std::int64_t sum_length() const { return shape.k * experts.slots_per_output(); }
  /// Absent for an operand that the formats do not have.
  ArraySpec spec(Operand operand) const;
  /// The type of an operand's numbers. Null for zero points and indices, which are i32.
  const NumberType* type_of(Operand operand) const;
  std::int64_t operand_bytes() const;

  /// What M, N and K must be multiples of.
  Shape multiples() const;
  /// The same for the origin of a slice, which cannot cut a block.
  Shape block_multiples() const;
  Problem with_shape(Shape other) const { return {other, weights, activations, bias, experts}; }
  /// The dense problem of an expert that has `m` rows.
  Problem of_one_expert(std::int64_t m) const {
    return {{m, shape.n, shape.k}, weights, activations, bias};
  }
  bool has_formats_of(const Problem& other) const {
    return weights == other.weights && activations == other.activations && bias == other.bias &&
           experts.has_form_of(other.experts);
  }
  /// Such as "e4m3 activations, int4 weights and a bias in bf16".
  std::string describe_formats() const;
};

/// The formats from their texts. Empty texts give the usual activations, and no bias.
Problem make_problem(Shape shape, std::string_view weights, std::string_view activations = "",
                     std::string_view bias = "");
/// Null for "" and for "none".
const NumberType* find_bias_type(std::string_view name);
/// Fails unless the formats can have the problem's shape.
void check_shape(const Problem& problem);
/// Fails unless `rows` rows can be made by repeating the problem's own, with their scales.
void check_repeats(const Problem& problem, std::int64_t rows);

/// One row of either side, as numbers. Its value at k, before `round` and `global`, is
/// values[k] * scales[group] + offsets[group].
struct Line {
  std::vector<float> values;  ///< each code less its zero point
  /// One for each group. What the format does not have is 1, its `zero`, and 0.
  std::vector<double> scales, zeros, offsets;
  std::int64_t group_size = 0;

  /// All values are 0.
  Line(const Format& format, std::int64_t k);
  /// The values of one group. The last may have fewer than group_size.
  std::span<float> group(std::int64_t index);
  std::span<const float> group(std::int64_t index) const;
};

struct Operands : Problem {
  std::array<Bytes, kOperands.size()> arrays;

  Bytes& operator[](Operand operand) { return arrays[static_cast<int>(operand)]; }
  const Bytes& operator[](Operand operand) const { return arrays[static_cast<int>(operand)]; }

  /// One element of an operand that holds scales, zero points, offsets, a global or the bias.
  double number(Operand operand, std::int64_t index) const;
  void set_number(Operand operand, std::int64_t index, double value);
  /// Where a row's group has its scale, its zero point and its offset in their arrays.
  std::int64_t block_index(Side side, std::int64_t row, std::int64_t group) const;

  // What the formats do not have reads as 1 or 0.
  Scaling scaling(Side side, std::int64_t row, std::int64_t group) const;
  double global(Side side) const;
  double bias_at(std::int64_t n) const { return bias != nullptr ? number(Operand::kBias, n) : 0; }

  Line load(Side side, std::int64_t row) const;
  /// Stores the nearest codes. Of rows that share scales, only the first stores those.
  void store(Side side, std::int64_t row, const Line& line);

  /// A row's values are its factor times its terms. The factor has all that can be applied after
  /// the sum over k: the global, and the scale if the format's scales_whole_sum().
  double factor(Side side, std::int64_t row) const;
  /// The terms from `first_k` on, each times `unit`, which is a power of two. `first_k` and their
  /// count are multiples of the format's k_multiple.
  void terms(Side side, std::int64_t row, std::int64_t first_k, std::span<double> terms,
             double unit = 1) const;
};

/// Zeroed operands, after checking that the problem is legal.
Operands allocate_operands(const Problem& problem);

/// The largest E8M0 scale of each column: the default w_ref.
Bytes largest_scales(const Operands& operands);
/// The w_ref that a kernel gets: the vector's own, or else the default. Empty if none is offered.
Bytes fold_references(const Operands& operands);

/// Fails on operands that have no defined product, such as those with an infinity.
void check_values(const Operands& operands);

inline constexpr std::int64_t kNoRow = -1;

/// Gives `to` one side of `from`, with as many rows as `to` has in its shape. Its row r is row
/// source(r), which must keep together the rows that share scales or a tile. kNoRow gives a row
/// of guard_word. The bias goes with the weights, and the routing is left out.
void copy_rows(const Operands& from, Side side,
               const std::function<std::int64_t(std::int64_t)>& source, Operands& to);

/// The part of a dense problem that starts at `origin`, which lies on its block_multiples().
Operands slice(const Operands& operands, Shape origin, Shape size);

}  // namespace gemmgate
