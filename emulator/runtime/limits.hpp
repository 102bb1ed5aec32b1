// The device that the emulator presents.
#pragma once

#include <hipemu/targets.h>

#include <cstddef>
#include <optional>

#include "emulator/runtime/arithmetic.hpp"

namespace hipemu {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr unsigned kMaxWaves = kMaxBlockThreads / 32;
inline constexpr int kBlocksPerComputeUnit = 2;
/// No count of compute units makes resident_blocks() larger.
inline constexpr unsigned kMaxResidentBlocks = 1024;

/// What the sources were compiled for.
const Target& target();
unsigned wave_size();

/// The model of the target's matrix instructions, if HIPEMU_ARITHMETIC asks for it.
std::optional<Arithmetic> modelled_arithmetic();

/// HIPEMU_COMPUTE_UNITS, or its default.
int compute_units();

/// How many blocks can run at once: at least as many as the compute units claim to hold. Each takes
/// one host thread.
unsigned resident_blocks();

/// What fresh LDS and device memory are filled with.
unsigned char unwritten_byte();

}  // namespace hipemu
