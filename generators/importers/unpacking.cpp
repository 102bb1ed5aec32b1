#include "generators/importers/unpacking.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {

Bytes read_part(const Tensor& tensor, Order order, Range n, Range k) {
  return order == Order::kNFirst ? tensor.read(n, k) : tensor.transposed().read(n, k);
}

Bytes read_codes_along_k(const Tensor& words, Order order, int bits, Range n, Range k) {
  const Range covering = k.in_runs_of(32 / bits);
  const Bytes stored = read_part(words, order, n, covering);
  const std::int64_t skipped = k.first * bits / 8 - 4 * covering.first;
  const std::int64_t row_bytes = k.size() * bits / 8;
  Bytes part(n.size() * row_bytes);
  for (std::int64_t row = 0; row < n.size(); ++row)
    std::copy_n(&stored[row * 4 * covering.size() + skipped], row_bytes, &part[row * row_bytes]);
  return part;
}

Bytes read_codes_along_n(const Tensor& words, Order order, int bits, Range n, Range k,
                         bool interleaved) {
  const int per_word = 32 / bits;
  const Range covering = n.in_runs_of(per_word);
  const Bytes stored = read_part(words, order, covering, k);
  Bytes codes(n.size() * k.size());
  parallel_for(n.size(), k.size(), [&](std::int64_t row) {
    const std::int64_t first_word = ((n.first + row) / per_word - covering.first) * k.size();
    const int index = (n.first + row) % per_word;
    const int shift = interleaved ? index % 2 * 16 + index / 2 * bits : index * bits;
    for (std::int64_t i = 0; i < k.size(); ++i) {
      codes[row * k.size() + i] =
          element<std::uint32_t>(stored, first_word + i) >> shift & ((1U << bits) - 1);
    }
  });
  return codes;
}

Range blocks_along_n(const Format& format, Range n) {
  return format.block.rows > 0 ? n.in_runs_of(format.block.rows) : Range{0, 1};
}

Range blocks_along_k(const Format& format, Range k) {
  return format.is_grouped() ? k.in_runs_of(format.block.k) : Range{0, 1};
}

void read_scales(const Tensor& scales, Order order, Operands& operands, Range n, Range k) {
  const Format& format = *operands.weights;
  Bytes stored = read_part(scales, order, blocks_along_n(format, n), blocks_along_k(format, k));
  const NumberType* type = scales.float_type();
  if (type == nullptr || type == format.scale) {  // plain bytes are the format's own scales
    operands[Operand::kWScale] = std::move(stored);
    return;
  }
  std::vector<float> values(stored.size() / type->bytes());
  decode_row(*type, stored.data(), values);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    operands.set_number(Operand::kWScale, i, values[i]);
    if (operands.number(Operand::kWScale, i) != values[i] && !std::isnan(values[i]))
      fail("{}, and {} cannot hold its value {}", scales.describe(), format.scale->name, values[i]);
  }
}

void set_zeros(Operands& operands, const Bytes& codes) {
  for (std::int64_t i = 0; i < std::ssize(codes); ++i)
    operands.set_number(Operand::kWZero, i, decode(*operands.weights->element, codes[i]));
}

bool blocks_fit(std::int64_t extent, std::int64_t count, std::int64_t size) {
  return size > 0 && ceil_div(extent, size) == count;
}

std::int64_t likely_block_size(std::int64_t extent, std::int64_t count) {
  constexpr std::int64_t kSmallest = 16;
  const std::int64_t least = ceil_div(extent, count);
  const auto size = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(least));
  if (count == 1) return std::max(size, kSmallest);
  const bool has_rival = extent % count == 0 && least != size;
  return size >= kSmallest && blocks_fit(extent, count, size) && !has_rival ? size : 0;
}

std::int64_t group_size_of(const LayerSource& source, std::int64_t k, std::int64_t count,
                           const Tensor& scales) {
  for (const std::int64_t size : {source.config.block.k, source.named_block.k}) {
    if (blocks_fit(k, count, size)) return size;
  }
  if (count == 1) return 0;
  if (const std::int64_t size = likely_block_size(k, count); size > 0) return size;
  fail(
      "{}, and no config.json beside it gives a size that makes {} groups of K = {}; name the "
      "format with --weights",
      scales.describe(), count, k);
}

const Format& integer_format(int bits, const Tensor& scales, std::int64_t group, bool has_zeros) {
  if (!scales.holds_floats()) fail("{}, and should be F32, F16 or BF16", scales.describe());
  return find_weight_format(strfmt("u{}:scale={}:block={}:zero={}", bits, scales.float_type()->name,
                                   group > 0 ? strfmt("1x{}", group) : "row",
                                   has_zeros ? "block" : std::to_string(1 << (bits - 1))));
}

void require_words(const Tensor& tensor) {
  if (tensor.dtype != "I32" && tensor.dtype != "U32")
    fail("{}, and should be I32", tensor.describe());
}

void require_dims(const Tensor& tensor, const std::vector<std::int64_t>& dims,
                  const Tensor& codes) {
  if (tensor.dims != dims)
    fail("{}, and should be {}, since {}", tensor.describe(), as_dims(dims), codes.describe());
}

void require_4_or_8(std::int64_t bits, const std::string& evidence) {
  if (bits != 4 && bits != 8)
    fail("weights of {} bits are not supported, only of 4 and 8: {}", bits, evidence);
}

void require_plain_order(const Tensor& groups, const Format& format, std::int64_t k) {
  require_words(groups);
  if (groups.elements() != k) fail("{}, and K is {}", groups.describe(), k);
  const Bytes indices = groups.read();
  for (std::int64_t i = 0; i < k; ++i) {
    if (element<std::int32_t>(indices, i) != i / format.group_size(k))
      fail("act-order is not supported: {} puts k = {} in another group", groups.name, i);
  }
}

}  // namespace gemmgate
