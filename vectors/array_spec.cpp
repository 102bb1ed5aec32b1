#include "vectors/array_spec.hpp"

namespace gemmgate {

std::int64_t ArraySpec::element_bytes() const {
  switch (type) {
    case ElementType::kUint8:
    case ElementType::kInt8:
      return 1;
    case ElementType::kUint16:
    case ElementType::kHalf:
      return 2;
    case ElementType::kUint32:
    case ElementType::kInt32:
    case ElementType::kFloat:
      return 4;
    case ElementType::kDouble:
      break;
  }
  return 8;
}

std::int64_t ArraySpec::bytes() const {
  std::int64_t total = present() ? element_bytes() : 0;
  for (const std::int64_t extent : dims) total *= extent;
  return total;
}

ElementType storage_of(const NumberType& type) {
  if (type.bytes() == 4) return ElementType::kFloat;
  if (type.bytes() == 2) return type.has_range_of_f32() ? ElementType::kUint16 : ElementType::kHalf;
  return type.encoding == Encoding::kTwosComplement ? ElementType::kInt8 : ElementType::kUint8;
}

}  // namespace gemmgate
