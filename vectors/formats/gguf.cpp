// GGUF's blocks. A row is a run of blocks along k, and each block starts with its own scales.
#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "vectors/formats/packings.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kGroup = 32;
using Group = std::array<std::uint8_t, kGroup>;  // one code in each byte

double read_f16(const std::uint8_t* bytes) { return decode(kF16, bytes[0] | bytes[1] << 8); }

void write_f16(std::uint8_t* bytes, double value) {
  const std::uint32_t word = encode(kF16, value);
  bytes[0] = word;
  bytes[1] = word >> 8;
}

// Each type below reads and writes one block. `group` counts within the block.

// f16 d, then 16 bytes. Byte j has k = j in its low nibble, and k = j + 16 in its high one.
struct Q40 {
  static constexpr std::int64_t kGroups = 1, kBytes = 18;

  static Scaling scaling(const std::uint8_t* block, int /*group*/) { return {read_f16(block), 8}; }
  static void read(const std::uint8_t* block, int /*group*/, Group& codes) {
    for (int k = 0; k < kGroup; ++k) codes[k] = block[2 + k % 16] >> (k / 16 * 4) & 15;
  }
  static void write(std::uint8_t* block, const Group* codes, const double* scales,
                    const double* /*offsets*/) {
    write_f16(block, *scales);
    for (int j = 0; j < 16; ++j) block[2 + j] = (*codes)[j] | (*codes)[j + 16] << 4;
  }
};

// f16 d, then 32 int8.
struct Q80 {
  static constexpr std::int64_t kGroups = 1, kBytes = 34;

  static Scaling scaling(const std::uint8_t* block, int /*group*/) { return {read_f16(block)}; }
  static void read(const std::uint8_t* block, int /*group*/, Group& codes) {
    std::copy_n(block + 2, kGroup, codes.begin());
  }
  static void write(std::uint8_t* block, const Group* codes, const double* scales,
                    const double* /*offsets*/) {
    write_f16(block, *scales);
    std::ranges::copy(*codes, block + 2);
  }
};

// f16 d, f16 s, then 32 int8. s is the sum of the block's values, with which a kernel may take the
// weights' zero point off. The product is defined only if s is exact.
struct Q81 {
  static constexpr std::int64_t kGroups = 1, kBytes = 36;

  static int sum_of(const std::uint8_t* codes) {
    return std::accumulate(codes, codes + kGroup, 0, [](int sum, std::uint8_t code) {
      return sum + static_cast<std::int8_t>(code);
    });
  }
  static Scaling scaling(const std::uint8_t* block, int /*group*/) { return {read_f16(block)}; }
  static void read(const std::uint8_t* block, int /*group*/, Group& codes) {
    std::copy_n(block + 4, kGroup, codes.begin());
  }
  // Codes take turns to move one step toward zero, until f16 holds the sum. It holds a sum of 0.
  static void write(std::uint8_t* block, const Group* given, const double* scales,
                    const double* /*offsets*/) {
    write_f16(block, *scales);
    const double scale = read_f16(block);
    std::uint8_t* codes = block + 4;
    std::ranges::copy(*given, codes);
    int sum = sum_of(codes);
    const int step = sum < 0 ? -1 : 1;
    for (int k = 0; std::isfinite(scale) && round_to(kF16, scale * sum) != scale * sum;
         k = (k + 1) % kGroup) {
      if (static_cast<std::int8_t>(codes[k]) * step <= 0) continue;
      codes[k] -= step;
      sum -= step;
    }
    write_f16(block + 2, scale * sum);
  }
};

// f16 d, f16 dmin, 12 bytes with a 6-bit s and m for each of eight groups, then 128 bytes of codes.
// A weight is d * s * code - dmin * m.
struct Q4K {
  static constexpr std::int64_t kGroups = 8, kBytes = 144;
  static constexpr int kMultiplierBits = 6, kLargestMultiplier = 63;

  static Scaling scaling(const std::uint8_t* block, int group) {
    const std::uint8_t* t = block + 4;
    const int j = group;
    const int s = j < 4 ? t[j] & 63 : (t[j + 4] & 15) | t[j - 4] >> 6 << 4;
    const int m = j < 4 ? t[j + 4] & 63 : t[j + 4] >> 4 | t[j] >> 6 << 4;
    return {read_f16(block) * s, 0, -read_f16(block + 2) * m};
  }
  static void read(const std::uint8_t* block, int group, Group& codes) {
    const std::uint8_t* bytes = block + 16 + group / 2 * kGroup;
    for (int k = 0; k < kGroup; ++k) codes[k] = bytes[k] >> (group % 2 * 4) & 15;
  }
  // Stores the common factor of eight magnitudes, and returns their multipliers. The factor is a
  // power of two where that keeps the largest of them exact.
  static std::array<int, kGroups> factor_out(const double* values, std::uint8_t* factor) {
    double largest = 0;
    for (int j = 0; j < kGroups; ++j) largest = std::max(largest, std::abs(values[j]));
    const bool is_short = round_to_bits(largest, kMultiplierBits) == largest;
    write_f16(factor, is_short ? highest_bit(largest) / 32 : largest / kLargestMultiplier);
    std::array<int, kGroups> multipliers{};
    for (int j = 0; j < kGroups && read_f16(factor) > 0; ++j) {
      multipliers[j] =
          std::min<double>(std::rint(std::abs(values[j]) / read_f16(factor)), kLargestMultiplier);
    }
    return multipliers;
  }
  static void write(std::uint8_t* block, const Group* codes, const double* scales,
                    const double* offsets) {
    const std::array s = factor_out(scales, block);
    const std::array m = factor_out(offsets, block + 2);
    std::uint8_t* t = block + 4;
    for (int j = 0; j < 4; ++j) {
      t[j] = s[j] | s[j + 4] >> 4 << 6;
      t[j + 4] = m[j] | m[j + 4] >> 4 << 6;
      t[j + 8] = (s[j + 4] & 15) | (m[j + 4] & 15) << 4;
      for (int k = 0; k < kGroup; ++k)
        block[16 + j * kGroup + k] = codes[2 * j][k] | codes[2 * j + 1][k] << 4;
    }
  }
};

// The block that holds this group of a row. It is as constant as `operands`.
template <class Type>
auto* block_of(auto& operands, Side side, std::int64_t row, std::int64_t group) {
  const std::int64_t index = (row * (operands.shape.k / kGroup) + group) / Type::kGroups;
  return &operands[operands_of(side).codes][index * Type::kBytes];
}

template <class Type>
void decode_blocks(const Operands& operands, Side side, std::int64_t row, std::int64_t first_k,
                   std::span<float> values) {
  Group codes;
  for (std::size_t done = 0; done < values.size(); done += kGroup) {
    const std::int64_t group = (first_k + done) / kGroup;
    Type::read(block_of<Type>(operands, side, row, group), group % Type::kGroups, codes);
    decode_row(*operands.format(side).element, codes.data(), values.subspan(done, kGroup));
  }
}

template <class Type>
void encode_blocks(Operands& operands, Side side, std::int64_t row, std::span<const float> values,
                   const Line& line) {
  std::array<Group, Type::kGroups> codes;
  for (std::size_t first = 0; first < line.scales.size(); first += Type::kGroups) {
    for (std::size_t j = 0; j < codes.size(); ++j) {
      encode_row(*operands.format(side).element, values.subspan((first + j) * kGroup, kGroup),
                 codes[j].data());
    }
    Type::write(block_of<Type>(operands, side, row, first), codes.data(), &line.scales[first],
                &line.offsets[first]);
  }
}

void check_sums(const Operands& operands, Side side) {
  const Format& other = operands.format(side == Side::kA ? Side::kW : Side::kA);
  if (!other.has_zero_point() && other.offset == nullptr) return;
  for (std::int64_t row = 0; row < operands.rows(side); ++row) {
    for (std::int64_t group = 0; group < operands.shape.k / kGroup; ++group) {
      const std::uint8_t* block = block_of<Q81>(operands, side, row, group);
      const double sum = read_f16(block) * Q81::sum_of(block + 4);
      if (read_f16(block + 2) == sum || std::isnan(sum)) continue;
      fail(
          "block {} of row {} of {} stores the sum {}, and its codes add up to {}; the product "
          "would depend on which of the two a kernel uses, so let `generate` or `import "
          "--captured` quantize the activations",
          group, row, name_of(operands_of(side).codes), read_f16(block + 2), sum);
    }
  }
}

template <class Type>
constexpr Packing in_blocks(Packing packing = {}) {
  packing.k_multiple = Type::kGroups * kGroup;
  packing.codes_spec = [](const Format&, std::int64_t rows, std::int64_t k) {
    return ArraySpec{ElementType::kUint8, {rows, k / (Type::kGroups * kGroup) * Type::kBytes}};
  };
  packing.decode = decode_blocks<Type>;
  packing.encode = encode_blocks<Type>;
  packing.read_scaling = [](const Operands& operands, Side side, std::int64_t row,
                            std::int64_t group) {
    return Type::scaling(block_of<Type>(operands, side, row, group), group % Type::kGroups);
  };
  return packing;
}

}  // namespace

constinit const Packing kQ40Packing = in_blocks<Q40>();
constinit const Packing kQ80Packing = in_blocks<Q80>();
// Up to this scale, the sum of any 32 codes lies in the range of f16.
constinit const Packing kQ81Packing =
    in_blocks<Q81>({.largest_scale = 16, .signed_scales = false, .check = check_sums});
constinit const Packing kQ4KPacking =
    in_blocks<Q4K>({.scale_precision = Q4K::kMultiplierBits, .signed_scales = false});

}  // namespace gemmgate
