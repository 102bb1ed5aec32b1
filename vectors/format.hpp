// A format says how the bytes of the activations, or of the weights, stand for numbers:
//
//     value = round((code - zero) * scale + offset) * global
//
// It is plain data, made from a text such as "u4:scale=bf16:block=1x32:zero=8". Code outside
// formats/ asks what a format has, and never which one it is. docs/formats.md has the layouts.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vectors/array_spec.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {

struct Format;
struct Line;
struct Operands;

/// The activations or the weights. Each is a matrix whose rows run along k.
enum class Side { kA, kW };

/// How many rows, and how many k, share one scale. 0 means all of them. The k of one row that share
/// a scale are a group. The last block along each axis may be partial.
struct Block {
  std::int64_t rows = 1, k = 0;
};

/// What turns the codes of one block into values.
struct Scaling {
  double scale = 1, zero = 0, offset = 0;
};

/// How a format lies in memory.
struct Packing {
  std::int64_t row_multiple = 1, k_multiple = 1;
  /// The scales are [groups][rows]. Otherwise they are [blocks of rows][groups].
  bool scales_by_group = false;
  /// Kernels get w_ref, one E8M0 reference for each column, and may fold the scales into the codes.
  bool offers_reference = false;
  /// That fold, with what it loses, defines the values. So a vector stores its w_ref.
  bool folds = false;

  // Limits on the scales that it can store, beyond those of their type.
  int scale_precision = 24;
  double largest_scale = INFINITY;
  bool signed_scales = true;

  ArraySpec (*codes_spec)(const Format&, std::int64_t rows, std::int64_t k) = nullptr;
  /// The element's value for each code from `first_k` on. That and their count are multiples of
  /// the format's k_multiple.
  void (*decode)(const Operands&, Side, std::int64_t row, std::int64_t first_k,
                 std::span<float> codes) = nullptr;
  /// Stores the nearest `codes`, which have their zero points added. Null if they cannot be chosen.
  void (*encode)(Operands&, Side, std::int64_t row, std::span<const float> codes,
                 const Line& line) = nullptr;
  /// Null unless the scales lie among the codes. `encode` then stores those of `line` too.
  Scaling (*read_scaling)(const Operands&, Side, std::int64_t row, std::int64_t group) = nullptr;
  /// Null unless the bytes say something twice. Fails if the two disagree in a way that matters.
  void (*check)(const Operands&, Side) = nullptr;
};

struct Format {
  /// The same for every text that means this format.
  std::string name;
  const NumberType* element = nullptr;
  const NumberType* scale = nullptr;  ///< null: it has none, as for `offset` and `round`
  Block block;
  int zero = 0;
  bool has_zeros = false;  ///< each block has its own, in place of `zero`
  const NumberType* offset = nullptr;
  const NumberType* round = nullptr;
  bool has_global = false;
  /// Not null: the kernel gets numbers of this type, and makes the codes and the scales itself.
  const NumberType* from = nullptr;
  int largest_code = 0;  ///< what it maps a group's largest magnitude to; 0: the element's largest
  const Packing* packing = nullptr;

  std::int64_t row_multiple() const { return packing->row_multiple; }
  /// The type of the numbers in `a` or `w`.
  const NumberType& stored_type() const { return from != nullptr ? *from : *element; }
  std::int64_t k_multiple() const;
  /// The bytes of `k` codes of one row, with any scales that lie among them.
  std::int64_t row_bytes(std::int64_t k) const;

  bool is_grouped() const { return block.k > 0; }
  bool scales_span_rows() const { return block.rows != 1; }
  std::int64_t group_size(std::int64_t k) const { return is_grouped() ? block.k : k; }
  std::int64_t group_count(std::int64_t k) const;
  /// The number of rows in a block, given that of all rows.
  std::int64_t block_rows(std::int64_t rows) const { return block.rows > 0 ? block.rows : rows; }

  bool has_zero_point() const { return has_zeros || zero != 0; }
  /// A row's one scale can be taken out of the sum over k, and applied afterwards.
  bool scales_whole_sum() const { return !is_grouped() && offset == nullptr && round == nullptr; }
  /// False for trellis codes, where neighbouring weights share bits and so can only be drawn.
  bool codes_can_be_chosen() const { return packing->encode != nullptr; }
  bool scales_lie_among_codes() const { return packing->read_scaling != nullptr; }
  /// Each code is a whole number of bytes, and the codes of a row follow each other.
  bool has_plain_codes() const;
  /// The most significant bits that a scale can have.
  int scale_precision() const;
  /// Scales of 8 bits have no sign in hardware, although e4m3 has a bit for one.
  bool has_signed_scales() const;
};

/// A preset's name, or ELEMENT[:key[=value]]... Texts that mean the same give the same object,
/// which lives as long as the program.
const Format& find_format(std::string_view text, Side side);
inline const Format& find_weight_format(std::string_view text) {
  return find_format(text, Side::kW);
}
inline const Format& find_activation_format(std::string_view text) {
  return find_format(text, Side::kA);
}
/// The same format with another `round=`, or with none.
const Format& with_rounding(const Format& format, Side side, const NumberType* round);
/// The texts of one word: the elements and the presets.
std::vector<std::string> format_names(Side side);

/// The activations that these weights are usually served with.
const Format& usual_activations(const Format& weights);
/// The output of a kernel that declares none.
const NumberType& usual_output(const Format& activations);
/// The standards behind the MX and NVFP4 presets have no partial blocks, so a kernel that declares
/// one by its name takes only multiples of this as K. 1 for any other text.
std::int64_t k_multiple_of_standard(std::string_view text);
/// Whether version 1 of the vector file can hold this pair.
bool fits_first_file_version(const Format& weights, const Format& activations);

/// A fold keeps every bit of a block that lies at most this many binades below w_ref.
inline constexpr int kLosslessFold = 8;
/// The most binades that a kernel can declare: as many as an f16 output can show.
inline constexpr int kMostBinades = 32;

/// What a folding kernel makes of an E2M1 value whose block is `distance` binades below w_ref,
/// relative to that block's own scale: the value itself, as long as the fold is lossless.
float folded_value(float value, int distance);

}  // namespace gemmgate
