// GGUF's quantized tensors, whose rows are already the blocks that a kernel gets.
#include "base/error.hpp"
#include "generators/importers/families.hpp"

namespace gemmgate {

Layer gguf_layer(const Tensor& blocks) {
  if (blocks.dtype != "Q4_0" && blocks.dtype != "Q8_0" && blocks.dtype != "Q4_K") {
    fail("{}, and of GGUF's types only Q4_0, Q8_0, Q4_K, F16, BF16 and F32 are supported",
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
