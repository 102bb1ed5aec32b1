// What is demanded of a kernel's values.
#pragma once

#include "harness/configuration.hpp"
#include "harness/verdict/bounds.hpp"
#include "harness/verdict/matrix_unit.hpp"

namespace gemmgate {

/// What a kernel says of its arithmetic. Each rounding is a permission, and not a promise.
struct Claim {
  const Accumulator* accumulator = &kF32Accumulator;
  const NumberType* output = &kBf16;
  double tolerance = 0;
  int exact_bits = 24;  ///< vectors that need more are judged by the bound
  /// It may round the sum to the output type before it adds the bias.
  bool rounds_before_bias = false;
  /// It may add this to each code of the weights, and take it off after the sum.
  std::int64_t code_offset = 0;
  const MatrixUnit* matrix_unit = &kUsualMatrixUnit;  ///< of the GPU that it runs on
  /// It may have got the vector's activations negated, and its output was then negated back.
  bool inputs_negated = false;

  /// Whether a vector's exact_bits are too little to tell that its sums are exact in this kernel.
  bool needs_own_proof() const { return accumulator->has_16_bit_partials() || code_offset > 0; }
  bool operator==(const Claim&) const = default;
};

/// How the user has changed the demands on all configurations of a run.
struct Demands {
  int exact_bits = 24;
  double tolerance = 0;  ///< for configurations that declare none
  bool strict = false;   ///< every hazard is a failure
};

Claim claim_of(const Configuration& configuration, const Demands& demands = {},
               const SubjectInfo& subject = {});

}  // namespace gemmgate
