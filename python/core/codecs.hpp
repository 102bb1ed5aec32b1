// The reference's decoding, for people who write a reference of their own.
#pragma once

#include <map>
#include <string>

#include "vectors/operands.hpp"

namespace gemmgate::python {

/// An array that came from a user.
struct RawArray {
  std::vector<std::int64_t> shape;
  std::int64_t element_bytes = 1;
  std::span<const std::uint8_t> content;
};

struct Decoded {
  std::int64_t rows = 0, k = 0;
  std::vector<double> values;
};

/// The values of one side, from its arrays by their names. Fails on any that do not fit the format.
Decoded decode_side(Side side, const std::string& format_name,
                    const std::map<std::string, RawArray>& arrays);

}  // namespace gemmgate::python
