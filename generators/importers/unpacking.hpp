// What the families of checkpoints share: reading parts of packed or transposed tensors, and
// working out their blocks. Whatever the stored order, a part comes back as [n][k].
#pragma once

#include "generators/importers/families.hpp"

namespace gemmgate {

/// Which axis of a layer is a tensor's first dimension.
enum class Order { kNFirst, kKFirst };

/// Whole elements.
Bytes read_part(const Tensor& tensor, Order order, Range n, Range k);
/// Codes that 32-bit words hold along K, low bits first. They stay packed.
Bytes read_codes_along_k(const Tensor& words, Order order, int bits, Range n, Range k);
/// Codes that words hold along N, as one to a byte. AWQ interleaves them: the low half of a word
/// has the even n, and the high half the odd ones.
Bytes read_codes_along_n(const Tensor& words, Order order, int bits, Range n, Range k,
                         bool interleaved = false);

/// The format's blocks that hold a part of a layer.
Range blocks_along_n(const Format& format, Range n);
Range blocks_along_k(const Format& format, Range k);
/// Fills in w_scale, from a matrix with a scale for each block. No scale is rounded.
void read_scales(const Tensor& scales, Order order, Operands& operands, Range n, Range k);
/// Fills in w_zero, from codes that lie one to a byte.
void set_zeros(Operands& operands, const Bytes& codes);

/// Whether `count` blocks of `size` cover `extent`, of which the last may be partial.
bool blocks_fit(std::int64_t extent, std::int64_t count, std::int64_t size);
/// The size of such blocks where nothing states it: a power of two from 16 up. 0 if none fits, or
/// if another size is as likely.
std::int64_t likely_block_size(std::int64_t extent, std::int64_t count);
/// The size of the `count` groups of integer codes, or 0 for a whole row. A stated size that does
/// not fit gives way to a likely one, since these configs leave out the layers that differ.
std::int64_t group_size_of(const LayerSource& source, std::int64_t k, std::int64_t count,
                           const Tensor& scales);
/// Codes of 4 or 8 bits with a scale for each `group` of k, or for each row if that is 0. Their
/// zero point is the middle code unless they have their own.
const Format& integer_format(int bits, const Tensor& scales, std::int64_t group, bool has_zeros);

void require_words(const Tensor& tensor);
void require_dims(const Tensor& tensor, const std::vector<std::int64_t>& dims, const Tensor& codes);
void require_4_or_8(std::int64_t bits, const std::string& evidence);
/// Refuses act-order: `groups` gives each k's group.
void require_plain_order(const Tensor& groups, const Format& format, std::int64_t k);

}  // namespace gemmgate
