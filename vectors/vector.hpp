// A test vector: the operands of a GEMM and their exact product.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vectors/operands.hpp"
#include "vectors/traits.hpp"

namespace gemmgate {

/// All that a vector file says about a vector, short of its data.
struct VectorInfo {
  std::string id;
  Problem problem;
  std::string pattern;
  std::string purpose;
  /// Every order of summation gives the same sum in an accumulator of this many bits. 0: no.
  int exact_bits = 0;
  std::uint64_t seed = 0;
  /// When above M, the vector is replayed with this many rows, and row i is stored row i mod M.
  std::int64_t repeat_to = 0;
  /// Identifies attributes and data. Empty until the vector is in a file with checksums.
  std::string hash;

  std::int64_t rows() const { return repeat_to > 0 ? repeat_to : problem.shape.m; }
  /// Of the output, when all of rows() run.
  std::int64_t output_rows() const { return problem.experts.output_rows(rows()); }
  VectorTraits traits() const { return traits_of_pattern(pattern); }
};

/// expected[m][n], in whichever of the two arrays is not empty.
struct Expected {
  std::vector<float> floats;
  std::vector<double> doubles;

  double operator[](std::int64_t index) const {
    return doubles.empty() ? floats[index] : doubles[index];
  }
};

struct Vector {
  VectorInfo info;
  Operands operands;
  Expected expected;

  /// m is a row of the output. It may lie past the stored rows, which then repeat.
  double expected_at(std::int64_t m, std::int64_t n) const {
    return expected[m % operands.output_rows() * operands.shape.n + n];
  }
};

}  // namespace gemmgate
