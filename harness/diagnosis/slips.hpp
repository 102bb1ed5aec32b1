// The usual mistakes in an index. Rows, columns, groups and k all suffer the same ones.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace gemmgate {

struct Slip {
  std::string text;  ///< such as "m xor 16"
  /// What the kernel takes for an index. It may lie outside the array.
  std::function<std::int64_t(std::int64_t)> index;
  /// It deals a run out to its even and odd places, or back, as packings of nibbles do.
  bool interleaves = false;
};

/// For an index that is called `letter`, and runs up to `count`.
std::vector<Slip> slips_of(char letter, std::int64_t count);

}  // namespace gemmgate
