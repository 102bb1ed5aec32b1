// What one case found. A case is one configuration on the first M rows of one vector.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/configuration.hpp"
#include "harness/results/cause.hpp"
#include "harness/results/hazard.hpp"
#include "vectors/traits.hpp"

namespace gemmgate {

enum class Verdict { kPass, kFail, kSkip };

/// Why a case was skipped.
enum class Skip {
  kNone,
  kNotAccepted,  ///< the configuration's declarations rule the case out
  kDeclined,     ///< they allow it, and the launcher declined it
  kAbandoned,    ///< the configuration had crashed or hung too often
};

/// What an output's values were held to. docs/verdict.md derives the rules.
enum class Rule {
  kNone,       ///< there was no output
  kExact,      ///< the correctly rounded result
  kBound,      ///< the worst that the declared accumulator can do
  kTolerance,  ///< that, and the loss that the kernel declares
};

/// What caught a failure.
enum class Check {
  kNone,
  // The values of a plain launch.
  kExact,
  kBound,
  kTolerance,
  kFloor,   ///< each output is within the bound, but their mean error is too large
  kPoison,  ///< an output was never written
  // Stray writes.
  kGuard,
  kInputs,
  // A case's later launches.
  kRelaunch,      ///< with other inputs
  kStrides,       ///< with padded rows
  kGraph,         ///< replayed from a graph
  kRepeat,        ///< the same launch gave other bits
  kBatch,         ///< a row has other bits at another M
  kNewWeights,    ///< with other weights at the same addresses
  kOtherBuffers,  ///< followed by a call that has other buffers
  kAlignment,     ///< at the least alignment that was declared
  kUnmapped,      ///< with an unmapped page after each buffer
  kComputeUnits,  ///< on a device with another count of them
  kLargeOffsets,  ///< with rows past 2^31 and 2^32
  kConcurrent,    ///< while another call runs
  kEmptyBatch,    ///< with M = 0
  // A launch that gave no output.
  kTimeout,
  kCrash,
  kLauncher,  ///< the launcher threw, or left an error behind
  kSanitizer,
};

std::span<const EnumName<Verdict>> names_of(Verdict);
std::span<const EnumName<Skip>> names_of(Skip);
std::span<const EnumName<Rule>> names_of(Rule);
std::span<const EnumName<Check>> names_of(Check);

/// The upper ends of the histogram's bins, in ulps from the correctly rounded value. The last bin
/// has the rest, and what is not a number.
inline constexpr std::array kUlpBins{0, 1, 2, 4, 16, 256};

struct Metrics {
  double relative_error = 0;  ///< the norm of the error over the norm of the expected values
  double floor = 0;           ///< the same for the correctly rounded output
  std::int64_t outputs = 0;
  std::int64_t wrong = 0;
  std::array<std::int64_t, kUlpBins.size() + 1> ulps{};

  std::int64_t correctly_rounded() const { return ulps[0]; }
};

/// A coarse picture of an output: for each cell, a digit from 0 (none wrong) to 9 (all wrong).
struct ErrorMap {
  std::int64_t cell_rows = 1, cell_columns = 1;
  std::vector<std::string> rows;
};

/// Something that the emulator's sanitizer saw.
struct Finding {
  std::string kind, message, kernel, file;
  std::uint64_t line = 0;
};

struct Failure {
  Check check = Check::kNone;
  std::string first;  ///< the first wrong output, with its bits
  std::string where;
  Cause cause;
  ErrorMap map;
  std::vector<Finding> findings;
  std::string repeat;  ///< the command that repeats the case
  std::string known;   ///< the reason from the file of known failures, if that excuses it
};

struct CaseResult {
  std::string kernel, vector;
  std::int64_t m = 0;
  Verdict verdict = Verdict::kSkip;
  std::string reason;  ///< why it failed, or was skipped
  Skip skip = Skip::kNone;
  Rule rule = Rule::kNone;
  Metrics metrics;
  std::string output_hash;  ///< empty when there was no output
  /// An output of zeros would have passed as well, so this case is no evidence about values.
  bool zeros_would_pass = false;
  /// Its values are wrong on a vector beyond what the kernel has promised. It has no metrics.
  bool values_excused = false;
  Failure failure;
  std::vector<Hazard> hazards;
  int path = 0;  ///< the number of its path in the configuration's survey, from 1; 0: not known
  std::vector<std::string> launched;  ///< kernel instantiations, on the emulator
  std::string note;                   ///< a check that could not be made

  std::string id() const { return kernel + "|" + vector + "|m" + std::to_string(m); }
  /// An output that is wrong throughout, and holds poison, is none.
  bool has_output() const {
    const bool unwritten = failure.check == Check::kPoison && metrics.wrong == metrics.outputs;
    return !output_hash.empty() && !unwritten;
  }
  bool tests_values() const { return has_output() && !zeros_would_pass && !values_excused; }
};

/// What results keep of a vector.
struct VectorRecord {
  std::string id, weights, activations, bias, pattern, hash;
  Shape shape;
  int exact_bits = 0;
  std::uint64_t seed = 0;
  std::int64_t repeat_to = 0;
  /// How many of its first rows it takes to have a non-zero activation at every k. 0: all do not.
  std::int64_t rows_to_cover_k = 0;

  VectorTraits traits() const { return traits_of_pattern(pattern); }
};

struct Vector;
VectorRecord record_of(const Vector& vector);

}  // namespace gemmgate
