// The reference's decoding, for people who write a reference of their own.
#pragma once

#include <string>

#include "vectors/operands.hpp"

namespace gemmgate::python {

/// An array that came from a user. One without dimensions is absent.
struct RawArray {
  std::vector<std::int64_t> shape;
  std::span<const std::uint8_t> content;
};

/// The [N][K] weights, with their scales applied. Fails on arrays that do not fit the format.
std::pair<Shape, std::vector<double>> decode_weights(const std::string& format_name,
                                                     const RawArray& w, const RawArray& w_scale,
                                                     const RawArray& w_ref);

}  // namespace gemmgate::python
