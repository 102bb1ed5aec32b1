// Formats with one floating-point code per weight, in rows of K.
#include "vectors/operands.hpp"

namespace gemmgate {
namespace {

void decode_floats(const Operands& operands, std::int64_t n, std::int64_t first_k,
                   std::span<float> values) {
  const NumberType& type = *operands.weights->codes;
  decode_row(type, &operands[Operand::kW][(n * operands.shape.k + first_k) * type.bytes()], values);
}

void encode_floats(Operands& operands, std::int64_t n, std::span<const float> values) {
  const NumberType& type = *operands.weights->codes;
  encode_row(type, values, &operands[Operand::kW][n * operands.shape.k * type.bytes()]);
}

constexpr WeightFormat fp8_weights(const NumberType& type) {
  return {
      .name = type.name,
      .activations = &type,
      .codes = &type,
      .code_bits = 8,
      .scales = ScaleType::kF32PerColumn,
      .w_spec = [](std::int64_t n, std::int64_t k) { return ArraySpec{ElementType::kUint8, {n, k}}; },
      .decode = decode_floats,
      .encode = encode_floats};
}

}  // namespace

constinit const WeightFormat kE4M3Weights = fp8_weights(kE4M3);
constinit const WeightFormat kE4M3FnuzWeights = fp8_weights(kE4M3Fnuz);

constinit const WeightFormat kF16Weights{
    .name = "f16",
    .activations = &kF16,
    .output = &kF16,
    .codes = &kF16,
    .code_bits = 16,
    .w_spec = [](std::int64_t n, std::int64_t k) { return ArraySpec{ElementType::kHalf, {n, k}}; },
    .decode = decode_floats,
    .encode = encode_floats};

}  // namespace gemmgate
