#include "vectors/format.hpp"

#include <numeric>

#include "base/parallel.hpp"

namespace gemmgate {

// A row is a whole number of bytes.
std::int64_t Format::k_multiple() const {
  return std::lcm(packing->k_multiple, 8 / std::gcd(8, stored_type().bits));
}

std::int64_t Format::row_bytes(std::int64_t k) const {
  return packing->codes_spec(*this, row_multiple(), k).bytes() / row_multiple();
}

std::int64_t Format::group_count(std::int64_t k) const {
  return is_grouped() ? ceil_div(k, block.k) : 1;
}

bool Format::has_plain_codes() const {
  return element->bits % 8 == 0 && codes_can_be_chosen() && !scales_lie_among_codes();
}

int Format::scale_precision() const {
  return scale != nullptr ? std::min(scale->precision(), packing->scale_precision) : 1;
}

bool Format::has_signed_scales() const {
  return scale != nullptr && scale->bits > 8 && packing->signed_scales;
}

}  // namespace gemmgate
