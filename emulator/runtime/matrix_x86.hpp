// RDNA4's 16x16x16 WMMA in 32-lane waves, for processors with wide vectors. Operands have 8 or 16
// bits, and sums have 32 and do not saturate.
#pragma once

#include <hipemu/core.h>

namespace hipemu {

void multiply_avx2(const MatrixOp& operation, LaneSlot* slots);
void multiply_avx512(const MatrixOp& operation, LaneSlot* slots);

}  // namespace hipemu
