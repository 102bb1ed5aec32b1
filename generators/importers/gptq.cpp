// GPTQ and AutoRound: qweight [K/8][N], scales [groups][N] and qzeros [groups][N/8], for 4 bits.
#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/importers/unpacking.hpp"

namespace gemmgate {
namespace {

// The zero points are as wide as the weights, and N is known.
int bits_of(const LayerSource& source, std::int64_t n) {
  std::int64_t bits = source.config.bits > 0 ? source.config.bits : 4;
  std::string evidence = strfmt("the checkpoint's config has bits = {}", bits);
  if (source.find("qzeros")) {
    const Tensor zeros = source.matrix("qzeros");
    if (zeros.dims[1] != ceil_div(n * bits, 32))
      bits = zeros.dims[1] == ceil_div(n, 8) ? 4 : zeros.dims[1] * 32 / n;
    evidence = zeros.describe();
  }
  require_4_or_8(bits, evidence);
  return static_cast<int>(bits);
}

// The length of the first group, or 0 if there is only one.
std::int64_t first_run_in(const Tensor& groups) {
  require_words(groups);
  const Bytes indices = groups.read();
  for (std::int64_t k = 0; k < groups.elements(); ++k) {
    if (element<std::int32_t>(indices, k) != 0) return k;
  }
  return 0;
}

// [N][groups]. The first version of the format stores a zero point of 0 as the largest code.
Bytes zero_points(const LayerSource& source, int bits, Layer& layer, std::int64_t groups) {
  const int middle = 1 << (bits - 1);
  if (!source.find("qzeros")) {
    if (source.config.symmetric == false)
      fail("the checkpoint's config has sym = false, and there is no {}qzeros", source.prefix);
    return Bytes(layer.n * groups, middle);
  }
  const Tensor words = source.matrix("qzeros");
  require_words(words);
  require_dims(words, {groups, ceil_div(layer.n * bits, 32)}, source.codes);
  Bytes zeros = read_codes_along_n(words, Order::kKFirst, bits, {0, layer.n}, {0, groups});
  const bool less_one = source.config.checkpoint_format != "gptq_v2";
  for (std::uint8_t& zero : zeros) zero = (zero + (less_one ? 1 : 0)) % (2 * middle);
  const int misread = less_one ? middle + 1 : middle - 1;
  if (source.config.symmetric != false && std::ranges::count(zeros, misread) == std::ssize(zeros)) {
    fail(
        "every zero point in {} reads as {}, not {}, so it seems to be of GPTQ's other version; "
        "set checkpoint_format to {} in the checkpoint's config",
        words.name, misread, middle, less_one ? "gptq_v2" : "gptq");
  }
  if (less_one && std::ranges::count(zeros, 0) > 0) {
    layer.notes.push_back(
        strfmt("a stored zero point of {} is read as 0, as AutoGPTQ reads it; some "
               "kernels make it {}",
               2 * middle - 1, 2 * middle));
  }
  return zeros;
}

// Other formats have tensors of the same names, and nothing in asymmetric zero points tells GPTQ's
// two versions apart.
void check_checkpoint_format(const std::string& format, bool is_symmetric, Layer& layer) {
  if (format.empty() && !is_symmetric) {
    layer.notes.emplace_back(
        "no config gives a checkpoint_format, so the zero points are read as GPTQ v1's, each "
        "stored less one; set it to gptq_v2 if they are stored as they are");
  }
  if (format.empty() || format == "gptq" || format == "gptq_v2") return;
  if (layer.first_format == nullptr) {  // else a command that made a version 1 file still does
    fail("the checkpoint_format '{}' is not supported, only gptq and gptq_v2", printable(format));
  }
  layer.notes.push_back(
      strfmt("the checkpoint_format '{}' is unknown and was read as gptq, which is wrong if it "
             "orders the codes otherwise",
             printable(format)));
}

bool fits_f16(const Tensor& scales) {
  return scales.dtype == "F16" || std::ranges::all_of(scales.read_floats(), [](float scale) {
           return round_to(kF16, scale) == scale;
         });
}

}  // namespace

Layer gptq_layer(const LayerSource& source) {
  const Tensor& words = source.codes;
  const Tensor scales = source.matrix("scales");
  require_words(words);
  const std::int64_t groups = scales.dims[0];
  Layer layer{.n = words.dims[1]};
  require_dims(scales, {groups, layer.n}, words);
  const int bits = bits_of(source, layer.n);
  layer.k = words.dims[0] * 32 / bits;

  const std::optional<Tensor> order = source.find("g_idx");
  const std::int64_t run = order ? first_run_in(*order) : 0;
  const std::int64_t group =
      blocks_fit(layer.k, groups, run) ? run : group_size_of(source, layer.k, groups, scales);
  const Bytes zeros = zero_points(source, bits, layer, groups);
  const bool is_symmetric = std::ranges::count(zeros, 1 << (bits - 1)) == std::ssize(zeros);
  layer.format = &integer_format(bits, scales, group, !is_symmetric);
  if (order) {
    require_plain_order(*order, *layer.format, layer.k);
  } else if (source.config.act_order && groups > 1) {
    fail("act-order is not supported, and the checkpoint's config has desc_act = true");
  }

  const Format& int4 = find_weight_format("int4");
  if (bits == 4 && is_symmetric && layer.format->group_size(layer.k) == int4.block.k &&
      layer.k % int4.k_multiple() == 0 && fits_f16(scales))
    layer.first_format = &int4;
  check_checkpoint_format(source.config.checkpoint_format, is_symmetric, layer);
  layer.read = [=](Operands& operands, Range n, Range k) {
    operands[Operand::kW] = read_codes_along_k(words, Order::kKFirst, bits, n, k);
    read_scales(scales, Order::kKFirst, operands, n, k);
    if (is_symmetric) return;
    const Range part = blocks_along_k(*operands.weights, k);
    Bytes own;
    for (std::int64_t row = n.first; row < n.end; ++row)
      std::copy_n(&zeros[row * groups + part.first], part.size(), std::back_inserter(own));
    set_zeros(operands, own);
  };
  return layer;
}

}  // namespace gemmgate
