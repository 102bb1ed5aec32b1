// GGUF's quantized tensors. Except in MXFP4, their rows are already the blocks that a kernel gets.
#include "base/error.hpp"
#include "generators/importers/families.hpp"

namespace gemmgate {
namespace {

// A block is its E8M0 scale, and then 16 bytes. Their low halves are the first 16 weights.
Layer mxfp4_layer(const Tensor& blocks) {
  static constexpr std::int64_t kWeights = 32, kHalf = 16, kBytes = 17;
  const auto read = [rows = blocks.as_bytes()](Operands& operands, Range n, Range k) {
    const Bytes stored = rows.read(n, {k.first / kWeights * kBytes, k.end / kWeights * kBytes});
    Bytes codes(n.size() * k.size());
    for (std::int64_t block = 0; block < std::ssize(stored) / kBytes; ++block) {
      operands[Operand::kWScale][block] = stored[block * kBytes];
      for (std::int64_t i = 0; i < kHalf; ++i) {
        const std::uint8_t pair = stored[block * kBytes + 1 + i];
        codes[block * kWeights + i] = pair & 15;
        codes[block * kWeights + kHalf + i] = pair >> 4;
      }
    }
    operands[Operand::kW] = pack_codes(codes, 4);
  };
  const Layer layer{.n = blocks.dims[0],
                    .k = blocks.dims[1],
                    .format = &find_weight_format("e2m1:scale=e8m0:block=1x32"),
                    .read = read};
  return restated(layer, find_weight_format("mxfp4"), blocks.name);
}

}  // namespace

Layer gguf_layer(const Tensor& blocks) {
  if (blocks.dtype == "MXFP4") return mxfp4_layer(blocks);
  if (blocks.dtype != "Q4_0" && blocks.dtype != "Q8_0" && blocks.dtype != "Q4_K") {
    fail("{}, and of GGUF's types only Q4_0, Q8_0, Q4_K, MXFP4, F16, BF16 and F32 are supported",
         blocks.describe());
  }
  const Format* format = &find_weight_format(blocks.dtype);
  return {.n = blocks.dims[0],
          .k = blocks.dims[1],
          .format = format,
          .read = [format, rows = blocks.as_bytes()](Operands& operands, Range n, Range k) {
            operands[Operand::kW] =
                rows.read(n, {format->row_bytes(k.first), format->row_bytes(k.end)});
          }};
}

}  // namespace gemmgate
