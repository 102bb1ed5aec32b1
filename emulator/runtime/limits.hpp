// The device that the emulator presents: a gfx1201 in wave32 mode.
#pragma once

#include <cstddef>

namespace hipemu {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr unsigned kMaxWaves = kMaxBlockThreads / 32;
inline constexpr std::size_t kLdsBytes = 65536;
inline constexpr int kBlocksPerComputeUnit = 2;
/// No count of compute units makes resident_blocks() larger.
inline constexpr unsigned kMaxResidentBlocks = 1024;

/// HIPEMU_COMPUTE_UNITS, or its default.
int compute_units();

/// How many blocks can run at once: at least as many as the compute units claim to hold. Each takes
/// one host thread.
unsigned resident_blocks();

/// What fresh LDS and device memory are filled with.
unsigned char unwritten_byte();

}  // namespace hipemu
