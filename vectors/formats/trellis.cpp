// Trellis-coded weights (EXL3 with the MCG codebook): each 16 x 16 tile is a ring of bits, and a
// 16-bit window on that ring selects each weight.
#include "vectors/formats/packings.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kTile = 16;

const std::vector<float>& codebook() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (std::uint32_t state = 0; state < values.size(); ++state) {
      const std::uint32_t halves = ((state * 0xCBAC1FEDU) & 0x8FFF8FFFU) ^ 0x3B603B60U;
      const double sum =
          static_cast<double>(decode(kF16, halves & 0xFFFF)) + decode(kF16, halves >> 16);
      values[state] = round_to(kE4M3, round_to(kF16, sum));
    }
    return values;
  }();
  return table;
}

template <int kRate>
void decode_trellis(const Operands& operands, Side /*side*/, std::int64_t n, std::int64_t first_k,
                    std::span<float> values) {
  constexpr int kWords = 8 * kRate;
  const float* table = codebook().data();
  const int column = n % kTile;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int64_t tile = (first_k + i) / kTile * (operands.shape.n / kTile) + n / kTile;
    const int k = i % kTile;
    const int lane = 4 * (column % 8) + k % 8 / 2;
    const int step = 8 * lane + 4 * (column / 8) + 2 * (k / 8) + k % 2;
    const int last_bit = (step + 1) * kRate - 1;
    const auto word = [&](int index) -> std::uint64_t {
      return element<std::uint32_t>(operands[Operand::kW], tile * kWords + index % kWords);
    };
    const std::uint64_t window = word(last_bit / 32 + kWords - 1) << 32 | word(last_bit / 32);
    values[i] = table[(window >> (31 - last_bit % 32)) & 0xFFFF];
  }
}

template <int kRate>
constexpr Packing trellis_packing() {
  return {.row_multiple = kTile,
          .k_multiple = kTile,
          .codes_spec =
              [](const Format&, std::int64_t n, std::int64_t k) {
                return ArraySpec{ElementType::kUint32, {k / kTile, n / kTile, 8 * kRate}};
              },
          .decode = decode_trellis<kRate>};
}

}  // namespace

constinit const Packing kTrellis2Packing = trellis_packing<2>();
constinit const Packing kTrellis3Packing = trellis_packing<3>();

}  // namespace gemmgate
