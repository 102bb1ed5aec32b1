// The weight formats. docs/formats.md has their layouts; each lives in a file under formats/.
//
// In every format, weight(n, k) = code value(n, k) * scale(n, k / group).
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "vectors/number.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {

struct Operands;

enum class ElementType { kUint8, kUint16, kUint32, kHalf, kFloat, kDouble };

/// The type and dimensions of an array. One without dimensions is absent.
struct ArraySpec {
  ElementType type = ElementType::kUint8;
  std::vector<std::int64_t> dims;

  bool present() const { return !dims.empty(); }
  std::int64_t element_bytes() const;
  std::int64_t bytes() const;
};

enum class ScaleType { kNone, kF32PerColumn, kE8M0PerGroup, kF16PerGroup };

struct WeightFormat {
  std::string_view name;
  const NumberType* activations = &kE4M3;  ///< the default
  const NumberType* output = &kBf16;       ///< the default
  const NumberType* codes = nullptr;       ///< null for integer and trellis codes
  int code_bits = 0;
  ScaleType scales = ScaleType::kNone;
  std::int64_t group = 0;  ///< how many k share a scale; 0: all of a column
  std::int64_t n_multiple = 1, k_multiple = 1;
  bool stores_w_ref = false;

  ArraySpec (*w_spec)(std::int64_t n, std::int64_t k) = nullptr;
  /// The unscaled values of column n from `first_k` on, a multiple of k_multiple like their count.
  void (*decode)(const Operands&, std::int64_t n, std::int64_t first_k,
                 std::span<float> values) = nullptr;
  /// Stores the codes nearest to a column of unscaled values. Null where weights cannot be chosen.
  void (*encode)(Operands&, std::int64_t n, std::span<const float> values) = nullptr;

  /// False for trellis codes, where neighbouring weights share bits and so can only be drawn.
  bool weights_can_be_chosen() const { return encode != nullptr; }
  std::int64_t group_size(std::int64_t k) const { return group == 0 ? k : group; }
  std::int64_t group_count(std::int64_t k) const { return k / group_size(k); }
};

extern const WeightFormat kE4M3Weights, kE4M3FnuzWeights, kF16Weights, kMxfp4Weights,
    kFoldedMxfp4Weights, kInt4Weights, kTrellis2Weights, kTrellis3Weights;

std::span<const WeightFormat* const> weight_formats();
const WeightFormat& find_weight_format(std::string_view name);

/// Fail unless the format can have this shape, and can be multiplied with these activations.
void check_shape(const WeightFormat& format, Shape shape);
void check_activations(const WeightFormat& format, const NumberType& activations);

/// A fold keeps every bit of a block that lies at most this many binades below w_ref.
inline constexpr int kLosslessFold = 8;
/// The most binades that a kernel can declare: as many as an f16 output can show.
inline constexpr int kMostBinades = 32;

/// What a folding kernel makes of an E2M1 value whose block is `distance` binades below w_ref,
/// relative to that block's own scale: the value itself, as long as the fold is lossless.
float folded_value(float value, int distance);

}  // namespace gemmgate
