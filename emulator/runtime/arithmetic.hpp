// How the matrix instructions of AMD's GPUs round. AMD does not specify it. The rules were inferred
// from measurements by AMD's rocjitsu project and by MMA-Sim. They reproduce recorded results of
// fp8 on RDNA4 and CDNA3, and of f16 on RDNA3. The other cases were not compared with any GPU.
#pragma once

#include <hipemu/minifloat.h>

#include <span>

namespace hipemu {

enum class Arithmetic { kRdna4, kRdna3, kCdna3, kCdna2 };

/// One f32 output of one matrix instruction: `accumulator` plus the sum of left[k] * right[k].
/// The operands are decoded values of their types, as many on each side, in the order of k. Both
/// types have 8 bits, or both have 16. A NaN result has no particular payload.
float modelled_dot(Arithmetic arithmetic, const Minifloat& left_type, std::span<const float> left,
                   const Minifloat& right_type, std::span<const float> right, float accumulator);

}  // namespace hipemu
