// The integers of compressed-tensors: weight_packed [N][K/8], weight_scale [N][groups] and
// weight_zero_point [N/8][groups], for 4 bits. Codes and zero points have the middle code added.
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/importers/unpacking.hpp"

namespace gemmgate {
namespace {

// The last word of a row may be padded, so weight_shape holds N and K.
std::int64_t depth_of(const LayerSource& source) {
  const Tensor& words = source.codes;
  const std::optional<Tensor> shape = source.find("weight_shape");
  if (!shape) {
    if (source.config.bits == 0)
      fail("{}, and neither a weight_shape nor a config tells its bits", words.describe());
    return words.dims[1] * 32 / source.config.bits;
  }
  const SavedArray array = shape->array();
  if (array.type.is_integer() && array.elements() == 2) {
    const std::vector<std::int32_t> size = read_integers(array, "it should hold N and K");
    if (size[0] == words.dims[0] && size[1] > 0) return size[1];
  }
  fail("{} does not hold N and K of {}", shape->name, words.describe());
}

int width_of_codes(const LayerSource& source, std::int64_t k) {
  const std::int64_t words = source.codes.dims[1];
  const auto fits = [&](std::int64_t bits) { return ceil_div(k * bits, 32) == words; };
  const std::int64_t bits = fits(source.config.bits) ? source.config.bits : words * 32 / k;
  require_4_or_8(fits(bits) ? bits : 0, strfmt("{}, and K is {}", source.codes.describe(), k));
  return static_cast<int>(bits);
}

}  // namespace

Layer pack_quantized_layer(const LayerSource& source) {
  const Tensor& words = source.codes;
  Layer layer{.n = words.dims[0], .k = depth_of(source)};
  const int bits = width_of_codes(source, layer.k);
  const Tensor scales = source.matrix("weight_scale");
  const std::int64_t groups = scales.dims[1];
  require_dims(scales, {layer.n, groups}, words);
  const std::optional<Tensor> zeros = source.find("weight_zero_point");
  // Older versions left the zero points unpacked, and signed.
  const bool packs_zeros = zeros && zeros->dtype != "I8";
  if (packs_zeros) require_words(*zeros);
  if (zeros)
    require_dims(*zeros, {packs_zeros ? ceil_div(layer.n * bits, 32) : layer.n, groups}, words);
  const std::int64_t group = group_size_of(source, layer.k, groups, scales);
  layer.format = &integer_format(bits, scales, group, zeros.has_value());
  if (const std::optional<Tensor> order = source.find("weight_g_idx"))
    require_plain_order(*order, *layer.format, layer.k);

  layer.read = [=](Operands& operands, Range n, Range k) {
    operands[Operand::kW] = read_codes_along_k(words, Order::kNFirst, bits, n, k);
    read_scales(scales, Order::kNFirst, operands, n, k);
    if (!zeros) return;
    const Range part = blocks_along_k(*operands.weights, k);
    if (packs_zeros)
      return set_zeros(operands, read_codes_along_n(*zeros, Order::kNFirst, bits, n, part));
    const Bytes signed_zeros = zeros->read(n, part);
    for (std::int64_t i = 0; i < std::ssize(signed_zeros); ++i)
      operands.set_number(Operand::kWZero, i, decode(kI8, signed_zeros[i]) + (1 << (bits - 1)));
  };
  return layer;
}

}  // namespace gemmgate
