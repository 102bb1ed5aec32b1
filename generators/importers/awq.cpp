// AWQ: qweight [K][N/8], scales [groups][N] and qzeros [groups][N/8], for 4 bits.
#include "base/error.hpp"
#include "generators/importers/unpacking.hpp"

namespace gemmgate {

Layer awq_layer(const LayerSource& source) {
  const std::string& version = source.config.awq_version;
  if (!version.empty() && !version.ends_with("gemm"))
    fail("AWQ's {} packing is not supported, only gemm", version);
  const Tensor& words = source.codes;
  const Tensor scales = source.matrix("scales");
  const Tensor zeros = source.matrix("qzeros");
  require_words(words);
  require_words(zeros);
  Layer layer{.n = scales.dims[1], .k = words.dims[0]};
  if (words.dims[1] * 32 % layer.n != 0)
    fail("{}, which does not go with its scales: {}", words.describe(), scales.describe());
  require_4_or_8(words.dims[1] * 32 / layer.n,
                 strfmt("{}, and {}", words.describe(), scales.describe()));
  const int bits = words.dims[1] * 32 / layer.n;
  require_dims(zeros, {scales.dims[0], words.dims[1]}, words);
  const std::int64_t group = group_size_of(source, layer.k, scales.dims[0], scales);
  layer.format = &integer_format(bits, scales, group, true);
  layer.read = [=](Operands& operands, Range n, Range k) {
    const auto codes_of = [&](const Tensor& tensor, Range part) {
      return read_codes_along_n(tensor, Order::kKFirst, bits, n, part, /*interleaved=*/true);
    };
    operands[Operand::kW] = pack_codes(codes_of(words, k), bits);
    read_scales(scales, Order::kKFirst, operands, n, k);
    set_zeros(operands, codes_of(zeros, blocks_along_k(*operands.weights, k)));
  };
  return layer;
}

}  // namespace gemmgate
