// What replay drives: something that takes operands and gives back output words. To follow a
// launch from here to its verdict, start at replay/replay.hpp.
#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "harness/paths/questions.hpp"
#include "harness/results/case_result.hpp"

namespace gemmgate {

/// A bit for each operand, in the order of kOperands.
using OperandSet = std::bitset<kOperands.size()>;

/// The hostile conditions of a launch. A diagnosis lifts them one at a time to see which matters.
struct Conditions {
  /// A, the counters and the poison arrive on the launch's stream, after a delay.
  bool late_inputs = true;
  /// The inputs whose guards hold zeros. The guards of all others hold NaN.
  OperandSet zeroed_guards;
  bool poisoned_workspace = true;
  bool poisoned_output = true;
  bool through_graph = false;
  bool fresh_counters = false;
  std::uint64_t schedule = 0;    ///< seeds the emulator's order of blocks and waves
  bool replays_graph = true;     ///< false: the launch ends as kNoGraph once it is captured
  bool own_stream = true;        ///< false: the launch's stream is the null stream
  bool fresh_addresses = false;  ///< every buffer lies where no earlier launch has seen one
};

struct Launch {
  const Configuration* kernel = nullptr;
  std::int64_t m = 0;
  std::int64_t lda = 0, ldc = 0;
  std::span<const std::uint8_t> a, a_scale;  ///< m rows of lda elements, and m scales
  Conditions conditions;
  /// Which of two places gets the output. It stays there until that place is used again.
  int slot = 0;
};

enum class Outcome {
  kRan,
  kDeclined,
  kNoGraph,  ///< the launcher cannot be captured in a graph
  kThrew,
  kCrashed,
  kDeadlocked,  ///< the emulator saw that no thread could go on
  kHung,
};

/// A write to memory that is not the kernel's to write.
struct Damage {
  enum class Place { kBefore, kInside, kAfter };
  std::string buffer;
  Place place = Place::kAfter;
  std::uint64_t offset = 0;  ///< bytes before the start, from the start, or past the end
};

/// Everything about a launch but its output.
struct LaunchReport {
  Outcome outcome = Outcome::kRan;
  std::string message;
  std::vector<Damage> damage;
  std::vector<Finding> findings;
  std::vector<std::string> launched;
  bool counters_left_set = false;
  /// After a crash that ended the worker process: whether it called exit, or else its signal.
  bool exited = false;
  int signal = 0;
};

struct Observation : LaunchReport {
  std::span<std::uint16_t> output;  ///< m rows of ldc words
};

class Subject {
 public:
  virtual ~Subject() = default;

  virtual const SubjectInfo& info() const = 0;
  /// Later launches use these weights. `operands` must live until the next call.
  virtual void use_weights(const Operands& operands) = 0;
  virtual Observation launch(const Launch& launch) = 0;

  /// A way to ask about a launcher's paths, which leaves no trace in later launches. Null if this
  /// kind of subject has none. With `only_affordable`, it is not tried at shapes too costly to run.
  /// Several threads may call it at once. Throws CannotDryRun.
  virtual AskLauncher dry_runs(const Configuration& /*kernel*/, bool /*only_affordable*/) {
    return {};
  }

  /// Makes the next launch the first of its process. False if that is not possible.
  virtual bool restart(const Configuration& /*kernel*/) { return false; }

  /// True for a plug-in on a GPU, which can also be launched from any one thread at a time.
  virtual bool has_graphs() const { return false; }
};

/// The word whose bytes fill the guards and the padding around an operand: a NaN of its type.
inline std::uint16_t guard_word(const FloatType* type) {
  return type == &kE4M3Fnuz ? 0x8080 : 0xFFFF;
}

}  // namespace gemmgate
