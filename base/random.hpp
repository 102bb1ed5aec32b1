// A counter-based generator: a value depends only on the key and on its position, so threads,
// machines and standard libraries cannot change it.
#pragma once

#include <cstdint>

namespace gemmgate {

class Random {
 public:
  explicit Random(std::uint64_t key) : key_(mix(key)) {}

  /// An independent stream, such as one for each row.
  Random fork(std::uint64_t tag) const { return Random(key_ ^ mix(~tag)); }

  std::uint64_t bits() { return bits_at(++counter_); }
  /// What `count` calls of bits() would give. It is inlined into a caller's vectorized loop.
  [[gnu::always_inline]] void fill(std::uint64_t* words, std::uint64_t count) {
    const Random start = *this;
    for (std::uint64_t i = 0; i < count; ++i) words[i] = start.bits_at(start.counter_ + 1 + i);
    counter_ += count;
  }
  /// From `low` to `high`, both included; they lie less than 2^32 apart.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>((bits() >> 32) * (high - low + 1) >> 32);
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  double sign() { return one_in(2) ? -1 : 1; }
  /// In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

 private:
  // The finalizer of SplitMix64.
  [[gnu::always_inline]] static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
  }

  [[gnu::always_inline]] std::uint64_t bits_at(std::uint64_t position) const {
    return mix(key_ + position * 0x9E3779B97F4A7C15);
  }

  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace gemmgate
