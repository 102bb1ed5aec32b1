#pragma once

#include <hipemu/core.h>

namespace hipemu {

/// One WMMA or MFMA instruction on the slots of a wave. Returns null, or why it cannot be done.
///
/// AMD does not specify the rounding inside the instruction. Unless it is modelled, the products of
/// an output are summed in f32 and the accumulator is added last, on every processor alike.
const char* multiply_accumulate(const MatrixOp& operation, LaneSlot* slots);

}  // namespace hipemu
