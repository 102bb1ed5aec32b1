// The memory that stands for a resident block's LDS.
#pragma once

#include "emulator/runtime/block.hpp"

namespace hipemu {

/// Addresses before the LDS that a kernel's underruns may touch.
inline constexpr std::size_t kLdsMargin = 65536;

/// The start of an LDS that lasts as long as the process, or null if there is no memory for it.
unsigned char* map_lds();

/// Poisons the arrays of the block's kernel, and shows them to the sanitizer.
void reset_lds(Block& block);

}  // namespace hipemu
