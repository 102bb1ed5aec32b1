// WMMA and MFMA, as intrinsics or as assembly.
#pragma once

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {

/// Emits the instruction with this mnemonic for the operands A, B and C, and returns D. Throws
/// Unsupported if the target has none, or it needs more operands.
Value* emit_matrix_assembly(Builder& builder, StringRef mnemonic, ArrayRef<Value*> operands,
                            const Options& options);

}  // namespace hipemu::lower
