// Models of correct kernels, which differ in all the ways that the verdict must allow.
#pragma once

#include <string>
#include <vector>

#include "base/random.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate::test {

enum class Order { kForward, kBackward, kPairwise, kSplit, kStrided, kAlignedBlocks };
enum class Scaling { kTokenFirst, kColumnFirst, kBothAtOnce, kEachPartial };

struct CorrectGemm {
  Claim claim;
  Order order = Order::kForward;
  Scaling scaling = Scaling::kTokenFirst;
  Rounding rounding = Rounding::kNearestEven;  ///< of every step but the output's
  int parts = 1;                               ///< splits, lanes, or the products in a block

  static CorrectGemm draw(Random& random);
  OutputWords run(const Operands& operands) const;
  std::string describe() const;
};

}  // namespace gemmgate::test
