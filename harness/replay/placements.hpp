// The addresses and strides that a configuration's declarations allow a caller to use.
#pragma once

#include "harness/replay/trial.hpp"

namespace gemmgate {

/// Gives `kind` to each buffer that may have it, and leaves the others where they usually lie.
std::array<Placement, kBufferCount> place_buffers(const CaseContext& context, Placement::Kind kind);
/// Whether a buffer may start where no allocator would put it.
bool takes_unaligned_buffers(const CaseContext& context);
/// Whether a buffer of this case may have far rows.
bool takes_far_rows(const CaseContext& context);

/// Whether the kernel honours any row stride that the subject can make.
bool can_pad_rows(const CaseContext& context);
bool can_pad_weights(const CaseContext& context);
/// Makes each of those strides a little longer than its rows.
void pad_rows(const CaseContext& context, Launch& launch);

}  // namespace gemmgate
