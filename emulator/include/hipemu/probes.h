// What a build for coverage, or with mutants, puts into the user's host and device code.
//
// A probe has one word of state. While that is 0, the probe does nothing. Otherwise it watches for
// its event, and lowers the state to how far it has come from seeing it, and so to 0 when it does.
#pragma once

#include <cstdint>
#include <span>

namespace hipemu {

/// The state in which a probe starts.
inline constexpr std::uint64_t kProbeWatching = UINT64_MAX - 1;
/// In this state, a mutant's probe changes what the code does.
inline constexpr std::uint64_t kMutantIsOn = UINT64_MAX;

/// Says what a probe's event is.
enum class ProbeKind : std::uint32_t {
  kLine,     ///< The line runs.
  kOutcome,  ///< A condition has this outcome. The distance is that between the numbers compared.
  kMutant,   ///< The mutant would have computed another value.
};

// emulator/lower/probes.cpp writes these structs.

struct Probe {
  std::uint64_t* state;  ///< The lines of one basic block share theirs.
  const char* text;      ///< The outcome, or the mutant's change.
  ProbeKind kind;
  std::uint32_t line, column;
};

/// The part that one file has in a function, or in one instantiation of a template. They lie in the
/// section hipemu_probes.
struct ProbedFunction {
  const char* name;
  const char* file;
  const char* source;  ///< The file's text, as it was compiled.
  const Probe* probes;
  std::uint32_t probe_count, on_device;
};

/// Those of this program or library.
std::span<const ProbedFunction> probed_functions();

}  // namespace hipemu
