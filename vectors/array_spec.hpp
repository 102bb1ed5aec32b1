// The type and the dimensions of an array, as a file holds it and a kernel gets it.
#pragma once

#include <cstdint>
#include <vector>

#include "vectors/number.hpp"

namespace gemmgate {

enum class ElementType { kUint8, kInt8, kUint16, kUint32, kInt32, kHalf, kFloat, kDouble };

/// An array without dimensions is absent.
struct ArraySpec {
  ElementType type = ElementType::kUint8;
  std::vector<std::int64_t> dims;

  bool present() const { return !dims.empty(); }
  std::int64_t element_bytes() const;
  std::int64_t bytes() const;
  /// `count` such arrays, one after the other. An absent one stays absent.
  ArraySpec stacked(std::int64_t count) const {
    ArraySpec all = *this;
    if (present()) all.dims.insert(all.dims.begin(), count);
    return all;
  }
};

/// What holds the codes of a type. Those that NumPy and HDF5 lack are held as raw words.
ElementType storage_of(const NumberType& type);

}  // namespace gemmgate
