// MXFP4: E2M1 codes with an E8M0 scale for each 32 k, read as they are or through the fold.
#include <algorithm>

#include "base/parallel.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kBlock = 32;

GEMMGATE_VECTORIZED void unpack_nibbles(const std::uint8_t* __restrict bytes,
                                        std::uint8_t* __restrict codes, std::size_t pairs) {
  for (std::size_t i = 0; i < pairs; ++i) {
    codes[2 * i] = bytes[i] & 15;
    codes[2 * i + 1] = bytes[i] >> 4;
  }
}

GEMMGATE_VECTORIZED void pack_nibbles(const std::uint8_t* __restrict codes,
                                      std::uint8_t* __restrict bytes, std::size_t pairs) {
  for (std::size_t i = 0; i < pairs; ++i) bytes[i] = codes[2 * i] | codes[2 * i + 1] << 4;
}

void decode_mxfp4(const Operands& operands, std::int64_t n, std::int64_t first_k,
                  std::span<float> values) {
  const std::uint8_t* bytes = &operands[Operand::kW][(n * operands.shape.k + first_k) / 2];
  std::array<std::uint8_t, 1024> codes;
  for (std::size_t first = 0; first < values.size(); first += codes.size()) {
    const std::size_t count = std::min(codes.size(), values.size() - first);
    unpack_nibbles(bytes + first / 2, codes.data(), count / 2);
    decode_row(kE2M1, codes.data(), values.subspan(first, count));
  }
}

void decode_folded(const Operands& operands, std::int64_t n, std::int64_t first_k,
                   std::span<float> values) {
  decode_mxfp4(operands, n, first_k, values);
  for (std::size_t offset = 0; offset < values.size(); offset += kBlock) {
    const std::int64_t block = (first_k + offset) / kBlock;
    const int distance =
        operands[Operand::kWRef][n] - operands[Operand::kWScale][block * operands.shape.n + n];
    if (distance <= kLosslessFold) continue;
    for (float& value : values.subspan(offset, kBlock)) value = folded_value(value, distance);
  }
}

void encode_mxfp4(Operands& operands, std::int64_t n, std::span<const float> values) {
  Bytes codes(values.size());
  encode_row(kE2M1, values, codes.data());
  pack_nibbles(codes.data(), &operands[Operand::kW][n * operands.shape.k / 2], codes.size() / 2);
}

constexpr WeightFormat mxfp4_weights(std::string_view name, bool folded) {
  return {.name = name,
          .codes = &kE2M1,
          .code_bits = 4,
          .scales = ScaleType::kE8M0PerGroup,
          .group = kBlock,
          .k_multiple = kBlock,
          .stores_w_ref = folded,
          .w_spec = [](std::int64_t n,
                       std::int64_t k) { return ArraySpec{ElementType::kUint8, {n, k / 2}}; },
          .decode = folded ? decode_folded : decode_mxfp4,
          .encode = encode_mxfp4};
}

}  // namespace

float folded_value(float value, int distance) {
  const int shift = std::clamp(distance, 0, 15);
  return std::ldexp(round_to(kE4M3, std::ldexp(value, -shift), Rounding::kNearestTowardZero),
                    shift);
}

constinit const WeightFormat kMxfp4Weights = mxfp4_weights("mxfp4", false);
constinit const WeightFormat kFoldedMxfp4Weights = mxfp4_weights("mxfp4-folded", true);

}  // namespace gemmgate
