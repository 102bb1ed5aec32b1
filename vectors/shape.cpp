#include "vectors/shape.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate {

Shape parse_shape(std::string_view text) {
  std::string plain = normalized(text);
  constexpr std::string_view kTimesSign = "\xC3\x97";
  for (std::size_t at = 0; (at = plain.find(kTimesSign)) != std::string::npos;) {
    plain.replace(at, kTimesSign.size(), "x");
  }
  const std::vector<std::string> parts = split(plain, 'x');
  if (parts.size() != 3) fail("shape '{}' is not MxNxK, such as 16x4096x4096", text);
  const auto extent = [&](const std::string& part) {
    const std::optional<std::int64_t> value = parse_integer(part);
    if (!value) fail("shape '{}' is not MxNxK: '{}' is not a whole number", text, trimmed(part));
    if (*value == INT64_MAX)
      fail("shape '{}' is too large: the limit of M, N and K is {}", text, kLargestExtent);
    return *value;
  };
  const Shape shape{extent(parts[0]), extent(parts[1]), extent(parts[2])};
  check_limits(shape);
  return shape;
}

void check_limits(Shape shape) {
  const auto [m, n, k] = shape;
  if (std::min({m, n, k}) < 1)
    fail("shape {} is impossible: M, N and K must be at least 1", to_string(shape));
  if (std::max({m, n, k}) > kLargestExtent) {
    fail("shape {} is too large: the limit of M, N and K is {}", to_string(shape), kLargestExtent);
  }
  if (std::max({m * n, m * k, n * k}) > kMostElements) {
    fail("shape {} is too large: the limit for one matrix is {} elements", to_string(shape),
         kMostElements);
  }
}

std::string to_string(Shape shape) { return strfmt("{}x{}x{}", shape.m, shape.n, shape.k); }

}  // namespace gemmgate
