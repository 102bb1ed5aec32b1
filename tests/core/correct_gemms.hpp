// Models of correct kernels, which differ in all the ways that the verdict must allow.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "emulator/runtime/arithmetic.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate::test {

enum class Order { kForward, kBackward, kPairwise, kSplit, kStrided, kAlignedBlocks };
enum class ScaleOrder { kTokenFirst, kColumnFirst, kBothAtOnce };

/// Where the scales of groups, the zero points and the offsets meet the codes.
enum class Decoding {
  kBeforeProducts,  ///< each value is made in f32
  kZeroFirst,       ///< code - zero is summed, and each group's sum is scaled
  kZeroAfterGroup,  ///< the codes are summed as stored, with any code offset
  kZeroAfterSlice,  ///< the same, and what has to come off is summed apart
};

/// A GPU of whose matrix instructions the emulator has a model.
struct ModelledGpu {
  const char* name;
  hipemu::Arithmetic arithmetic;
  bool multiplies_fp8 = false;

  const MatrixUnit& matrix_unit() const {
    return matrix_unit_of({.architecture = name, .hardware_arithmetic = true});
  }
};

inline constexpr std::array kModelledGpus{ModelledGpu{"gfx1201", hipemu::Arithmetic::kRdna4, true},
                                          ModelledGpu{"gfx1100", hipemu::Arithmetic::kRdna3},
                                          ModelledGpu{"gfx942", hipemu::Arithmetic::kCdna3, true},
                                          ModelledGpu{"gfx90a", hipemu::Arithmetic::kCdna2}};

/// It makes every rounding that its claim permits.
struct CorrectGemm {
  Claim claim;
  Order order = Order::kForward;
  ScaleOrder scaling = ScaleOrder::kTokenFirst;
  Decoding decoding = Decoding::kZeroFirst;
  Rounding rounding = Rounding::kNearestEven;  ///< of every step in f32
  int parts = 1;                               ///< splits, lanes, or the products in a block
  int splits = 1;  ///< slices of K, of at least 16, whose results are added in a random order
  bool bias_in_first_slice = false;
  bool scales_after_slices = false;
  /// If set, its matrix instructions sum the products, in place of `order`.
  const ModelledGpu* gpu = nullptr;

  /// The same kernel with that GPU's instructions, under its rules. Its accumulator must not be
  /// i32.
  CorrectGemm on(const ModelledGpu& other) const;
  static CorrectGemm draw(const Claim& claim, const VectorInfo& vector, Random& random);
  OutputWords run(const Operands& operands) const;
  std::string describe() const;

 private:
  OutputWords run_experts(const Operands& operands) const;
};

}  // namespace gemmgate::test
