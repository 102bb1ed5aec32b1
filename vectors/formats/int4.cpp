// Symmetric INT4: code - 8, with an fp16 scale for each 128 k. Words are little-endian, so even k
// lie in the low nibble of a byte.
#include <algorithm>

#include "base/parallel.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {
namespace {

constexpr int kZeroPoint = 8;

GEMMGATE_VECTORIZED void unpack_int4(const std::uint8_t* bytes, float* values, std::size_t pairs) {
  for (std::size_t i = 0; i < pairs; ++i) {
    values[2 * i] = (bytes[i] & 15) - kZeroPoint;
    values[2 * i + 1] = (bytes[i] >> 4) - kZeroPoint;
  }
}

GEMMGATE_VECTORIZED void pack_int4(const float* values, std::uint8_t* bytes, std::size_t pairs) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves no fraction
  for (std::size_t i = 0; i < pairs; ++i) {
    int byte = 0;
    for (int half = 0; half < 2; ++half) {
      const float value = values[2 * i + half];
      const float clamped = value > 7 ? 7 : (value > -8 ? value : -8);
      byte |= (static_cast<int>((clamped + kRounder) - kRounder) + kZeroPoint) << (4 * half);
    }
    bytes[i] = byte;
  }
}

void decode_int4(const Operands& operands, std::int64_t n, std::int64_t first_k,
                 std::span<float> values) {
  unpack_int4(&operands[Operand::kW][(n * operands.shape.k + first_k) / 2], values.data(),
              values.size() / 2);
}

void encode_int4(Operands& operands, std::int64_t n, std::span<const float> values) {
  pack_int4(values.data(), &operands[Operand::kW][n * operands.shape.k / 2], values.size() / 2);
}

}  // namespace

constinit const WeightFormat kInt4Weights{
    .name = "int4",
    .code_bits = 4,
    .scales = ScaleType::kF16PerGroup,
    .group = 128,
    .k_multiple = 128,
    .w_spec = [](std::int64_t n,
                 std::int64_t k) { return ArraySpec{ElementType::kUint32, {n, k / 8}}; },
    .decode = decode_int4,
    .encode = encode_int4};

}  // namespace gemmgate
