// What replay drives: something that takes operands and gives back output words. To follow a
// launch from here to its verdict, start at replay/replay.hpp.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/paths/questions.hpp"
#include "harness/results/case_result.hpp"
#include "harness/results/code.hpp"
#include "vectors/output_words.hpp"

namespace gemmgate {

/// A bit for each operand, in the order of kOperands.
using OperandSet = std::bitset<kOperands.size()>;

/// The weights are set once for many launches. The activations come with each call, and so does the
/// bias, because a call whose activations are negated needs it negated too.
inline bool comes_with_call(Operand operand) {
  return side_of(operand) == Side::kA || operand == Operand::kBias;
}

/// The bytes of the operands that come with a call, in the order of kOperands. The rest are empty.
using CallInputs = std::array<std::span<const std::uint8_t>, kOperands.size()>;

/// Those of `operands`, for its first `m` rows or as many as it has. With experts, they must be
/// those of the call already.
inline CallInputs inputs_of(const Operands& operands, std::int64_t m) {
  const Problem first_rows =
      operands.with_shape(with_size(operands.shape, &Shape::m, std::min(m, operands.shape.m)));
  CallInputs inputs;
  for (const Operand operand : kOperands) {
    if (comes_with_call(operand))
      inputs[static_cast<int>(operand)] =
          std::span(operands[operand]).first(first_rows.spec(operand).bytes());
  }
  return inputs;
}

/// A second call within one launch. It has the same weights and shape, and other activations.
enum class SecondCall {
  kNone,
  kReplay,  ///< the first call's graph runs again, with the new activations in the same buffers
  /// It runs in the same buffers too, and its workspace and c hold what the first call left there.
  kOnLeftovers,
  /// It has its own inputs, c and workspace, and starts when the first call has ended. The
  /// first call's buffers are read and checked only after both.
  kAfterwards,
  kOverlapping,  ///< it has its own counters too, and runs at the same time on another stream
};

/// The hostile conditions of a launch. A diagnosis lifts them one at a time to see which matters.
struct Conditions {
  /// A, the counters and the poison arrive on the launch's stream, after a delay.
  bool late_inputs = true;
  /// On a GPU, that delay ends soon after the launcher has returned.
  bool brief = false;
  /// The inputs whose guards hold zeros. The guards of all others hold NaN.
  OperandSet zeroed_guards;
  bool poisoned_workspace = true;
  bool poisoned_output = true;
  bool through_graph = false;
  bool fresh_counters = false;
  std::uint64_t schedule = 0;      ///< seeds the emulator's order of blocks and waves
  bool replays_graph = true;       ///< false: the launch ends as kNoGraph once it is captured
  bool own_stream = true;          ///< false: the launch's stream is the null stream
  bool other_stream = false;       ///< its stream is not the one that most launches get
  bool fresh_addresses = false;    ///< every buffer lies where no earlier launch has seen one
  bool maps_between_rows = false;  ///< far rows lie in one piece of memory, and not on pages apart
  SecondCall second_call = SecondCall::kNone;
  /// It runs in a spare process, so that nothing that goes wrong can reach other launches.
  bool in_spare_process = false;
  int compute_units = 0;  ///< the count that the emulator reports; 0: its usual one
  /// In place of poison, this byte fills the output, the workspace, LDS and new device memory.
  std::optional<std::uint8_t> unwritten_byte;
  /// Its report has all the probes that it moves, and not only what no earlier launch has.
  bool resets_probes = false;
  std::uint64_t mutant = 0;  ///< the `Mutant::key` of the one that is on; 0: none
  /// It has hung after so much CPU time, which a busy machine does not use up. 0: no such limit.
  double most_cpu_seconds = 0;

  /// The 16 bits that fill the output and the workspace before the launch, given their poison.
  std::uint16_t output_filler(std::uint16_t poison) const {
    return unwritten_byte ? *unwritten_byte * 0x101 : (poisoned_output ? poison : 0);
  }
  std::uint16_t workspace_filler(std::uint16_t poison) const {
    return unwritten_byte ? *unwritten_byte * 0x101 : (poisoned_workspace ? poison : 0);
  }
};

/// The emulator reads its count of compute units from this variable, once in each process.
inline constexpr std::string_view kComputeUnitsVariable = "HIPEMU_COMPUTE_UNITS";
/// With this setting, the emulator's blocks run in an order that depends on its seed alone.
inline const std::string kOneEmulatorThread = "HIPEMU_THREADS=1";

/// The buffers that a caller places are numbered: first the operands, as in kOperands, then these.
inline constexpr std::size_t kOutputBuffer = kOperands.size(), kWorkspaceBuffer = kOutputBuffer + 1,
                             kBufferCount = kWorkspaceBuffer + 1;

/// What a device's allocator gives, and so what a kernel may assume unless it declares otherwise.
inline constexpr std::int64_t kUsualAlignment = 256;

/// Where one buffer lies.
struct Placement {
  enum class Kind {
    kUsual,           ///< between guards, at the same address for as long as its size is the same
    kLeastAligned,    ///< at an odd multiple of `alignment`
    kBeforeUnmapped,  ///< its end is as near to an unmapped page as `alignment` allows
    /// Its rows lie `stride` bytes apart, and the kernel gets that as its lda, ldc or ldw. They are
    /// still dense in the Launch and in the Observation.
    kFarRows,
  };
  Kind kind = Kind::kUsual;
  std::int64_t alignment = kUsualAlignment;  ///< it starts at a multiple of this power of two
  std::int64_t stride = 0;
};

inline constexpr int kSlots = 6;

/// A subject may save itself the download of an output that it has given before.
enum class OutputRole {
  kAlone,
  kFirst,      ///< of a case
  kLikeFirst,  ///< it may well have the bits of the last kFirst; see LaunchReport::repeated_first
};

struct Launch {
  const Configuration* kernel = nullptr;
  std::int64_t m = 0;  ///< if 0, the buffers with a row for each m are empty, but still have guards
  std::int64_t lda = 0, ldc = 0;
  CallInputs inputs;                           ///< `a` has rows of lda codes
  std::shared_ptr<const Operands> own_inputs;  ///< holds those, where no vector does
  Conditions conditions;
  /// Which of kSlots places gets the output. It stays there until that place is used again.
  int slot = 0;
  OutputRole output_role = OutputRole::kAlone;  ///< always so with a second call
  /// If not 0, the subject pads the rows of w to this many bytes, with its guard_word.
  std::int64_t padded_ldw = 0;
  std::array<Placement, kBufferCount> placements;
  CallInputs second_inputs;  ///< of conditions.second_call
};

enum class Outcome {
  kRan,
  kDeclined,
  kNoGraph,  ///< the launcher cannot be captured in a graph
  kThrew,
  kCrashed,
  kDeadlocked,  ///< the emulator saw that no thread could go on
  kHung,
  kNotPossible,  ///< the device has no room or no means for a condition, so nothing was launched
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
  /// The output had the bits of the case's first, and untouched padding. Its slot does not have it.
  bool repeated_first = false;
  bool counters_left_set = false;
  bool has_workspace = false;
  /// One of the reads of unwritten memory among the findings was an atomic's or a volatile flag's.
  bool read_unwritten_flag = false;
  /// After a crash that ended the worker process: whether it called exit, or else its signal.
  bool exited = false;
  int signal = 0;
  bool read_compute_units = false;  ///< the user's code has asked for their count, now or earlier
  std::vector<ProbeReading> probes;

  /// After a fault, a GPU's context is unusable, and the next launch needs a new process.
  bool ended_its_process() const {
    return outcome == Outcome::kCrashed || outcome == Outcome::kDeadlocked ||
           outcome == Outcome::kHung;
  }
};

struct Observation : LaunchReport {
  MutableOutputView output;         ///< the output rows of the call's problem, of ldc words
  MutableOutputView second_output;  ///< the same, of conditions.second_call
};

/// The conditions that a subject can make. Replay asks it for no others.
struct Abilities {
  /// After `use_weights` with operands of the same shape, the new ones lie where the old ones did.
  bool weights_in_place = false;
  bool padded_weights = false;   ///< Launch::padded_ldw
  bool least_aligned = false;    ///< Placement::Kind::kLeastAligned
  bool before_unmapped = false;  ///< Placement::Kind::kBeforeUnmapped
  bool far_rows = false;         ///< Placement::Kind::kFarRows
  bool graphs = false;           ///< Conditions::through_graph, and SecondCall::kReplay
  bool leftovers = false;        ///< SecondCall::kOnLeftovers
  bool call_afterwards = false;  ///< SecondCall::kAfterwards
  bool overlapping = false;      ///< SecondCall::kOverlapping
  bool other_stream = false;     ///< Conditions::other_stream
  bool empty_batch = false;      ///< a Launch whose m is 0
  bool spare_process = false;    ///< Conditions::in_spare_process
  bool compute_units = false;    ///< Conditions::compute_units
  bool unwritten_byte = false;   ///< Conditions::unwritten_byte
  bool queues_launches = false;  ///< Subject::queue returns before the launch has run
};

class Subject {
 public:
  virtual ~Subject() = default;

  virtual const SubjectInfo& info() const = 0;
  virtual Abilities abilities() const { return {}; }
  /// Later launches use these weights. `operands` must live until the next call.
  virtual void use_weights(const Operands& operands) = 0;
  virtual Observation launch(const Launch& launch) = 0;
  /// The same, but the caller may go on meanwhile. Before it takes the result, it may queue more
  /// launches of that configuration in other slots, and ask nothing else of the subject. It takes
  /// the results in order, and none after a crash or a hang.
  virtual std::future<Observation> queue(const Launch& launch) {
    return std::async(std::launch::deferred, [seen = this->launch(launch)] { return seen; });
  }
  /// In place of taking the results of the launches that are still queued.
  virtual void drop_queued() {}

  /// A way to ask about a launcher's paths, which leaves no trace in later launches. Null if this
  /// kind of subject has none. With `only_affordable`, it is not tried at shapes too costly to run.
  /// Several threads may call it at once. Throws CannotDryRun.
  virtual AskLauncher dry_runs(const Configuration& /*kernel*/, bool /*only_affordable*/) {
    return {};
  }

  /// The user's code, and which of its probes the launches so far have reached. It is empty unless
  /// the subject has probes.
  virtual ProbedCode probed_code() { return {}; }
  /// The same code in processes of its own, for launches that must leave no trace here, and must go
  /// the same way in every run. Null if this kind of subject has none. Several threads may call it
  /// at once.
  virtual std::unique_ptr<Subject> open_again() const { return nullptr; }

  /// Makes the next launch the first of its process. False if that is not possible.
  virtual bool restart(const Configuration& /*kernel*/) { return false; }
  /// The same for the next launch in its spare process alone.
  virtual void restart_spare(const Configuration& /*kernel*/) {}
};

}  // namespace gemmgate
