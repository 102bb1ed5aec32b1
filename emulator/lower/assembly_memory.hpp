// Loads, stores and atomics in assembly.
#pragma once

#include "emulator/lower/assembly_registers.hpp"
#include "emulator/lower/assembly_syntax.hpp"

namespace hipemu::lower {

/// Translates a ds_, global_, flat_ or buffer_ instruction. Throws Unsupported for any other.
void translate_memory_instruction(Builder& builder, Registers& registers, AssemblyLine line);

}  // namespace hipemu::lower
