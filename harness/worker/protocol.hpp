// In both the parent and the worker: the messages between them. Both ends are the same program, or
// the program and its Python module. Bulk data travels in shared memory, and a message says where
// it lies.
#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <string>

#include "harness/subject.hpp"

namespace gemmgate::worker {

/// The descriptors that a worker inherits: its socket, its WorkerState, and one for each area.
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kStateDescriptor = 4;
inline constexpr int kFirstAreaDescriptor = 5;
/// One area has the weights. Each slot of a Launch has one for its inputs and its outputs.
enum Area { kWeightArea, kFirstSlotArea, kAreaCount = kFirstSlotArea + kSlots };

/// What a worker is doing.
enum class Stage {
  kLoading,    ///< until the plug-in's constructors have run, or until Python has started
  kImporting,  ///< a Python plug-in's own file
  kFindingDevice,
  kSizeFunction,
  kRepacker,
  kScratchFunction,
  kLaunch,  ///< the launcher, its kernels, and our own work around them
};

/// It lies in shared memory, so the parent can still read it when the worker has crashed or hung.
struct WorkerState {
  std::atomic<Stage> stage = Stage::kLoading;
  std::atomic<bool> out_of_memory = false;
  Shape dry_run_shape;  ///< all 0 between dry runs
};

struct OperandPlace {
  std::uint64_t offset = 0, bytes = 0;
  std::uint64_t pitch = 0;                    ///< bytes in one row
  std::uint16_t guard = guard_word(nullptr);  ///< a repacker may make one that the formats lack
  bool present = false;  ///< the formats have this operand, although at M = 0 it has no bytes
};

enum class Action {
  kStartDevice,  ///< it comes first, so that a GPU's slow start does not count against a launch
  kLaunch,
  kPrepareTiming,  ///< keep these operands on the device, as timing entry number `entry`
  kTime,
  kDropTimings,
  kDescribeCode,
  kServeDryRuns,  ///< from now on, with the messages of dry_run_messages.hpp
};

struct Request {
  Action action = Action::kLaunch;
  std::uint64_t kernel = 0;
  Shape shape;
  std::int64_t experts = 0, top_k = 0, padded_rows = 0, output_rows = 0;
  bool other_ranks = false;
  std::int64_t lda = 0, ldc = 0, ldw = 0;  ///< of the rows in shared memory
  std::int64_t padded_ldw = 0;
  std::array<OperandPlace, kOperands.size()> operands{};
  std::uint64_t output_offset = 0;
  std::uint64_t second_call_offset =
      0;  ///< from the first call's inputs and output to the second's
  std::array<std::uint64_t, kAreaCount> area_bytes{};  ///< that are in use
  bool is_second_call = false;
  std::array<Placement, kBufferCount> placements;
  std::uint64_t weights_version = 0;  ///< changes whenever the weight area does
  int output_word_bytes = 0;
  std::uint16_t poison = 0;
  Conditions conditions;
  int slot = 0;
  OutputRole output_role = OutputRole::kAlone;
  int entry = 0;
  int iterations = 0;

  std::int64_t output_pitch() const { return ldc * output_word_bytes; }
  std::uint64_t output_bytes() const { return output_rows * output_pitch(); }
  int area_of(Operand operand) const {
    return comes_with_call(operand) ? kFirstSlotArea + slot : kWeightArea;
  }
  /// The same with the inputs and the output of conditions.second_call.
  Request second_call() const;
};

struct Reply {
  std::string error;  ///< the harness itself could not go on; nothing else is set
  LaunchReport report;
  double microseconds = 0;
  std::vector<Library> libraries;  ///< those that this request has loaded
  ProbedCode code;
};

/// The worker's first message.
struct Greeting {
  std::string error;
  SubjectInfo subject;
  Abilities abilities;
  std::uint64_t names_hash = 0;  ///< of the configurations; encode() sets it
};

/// A worker that starts with this variable leaves the configurations out of its greeting. There is
/// a worker for each configuration, so listing them all each time would take quadratic time.
inline constexpr std::string_view kBriefGreetingVariable = "GEMMGATE_BRIEF_GREETING";

/// A Request travels as its bytes, so the Python module must have the same version as the program.
std::string protocol_version();

Bytes encode(const Request& request);
Bytes encode(const Reply& reply);
Bytes encode(Greeting greeting);
template <class Message>
Message decode(const Bytes& bytes);
template <>
Request decode(const Bytes& bytes);
template <>
Reply decode(const Bytes& bytes);
template <>
Greeting decode(const Bytes& bytes);

/// If the other end has gone, the next `receive` shows it.
void send(int socket, const Bytes& message);

/// An empty message is a sign of life. It starts `seconds` again, up to `longest_seconds` in all.
struct Timeout {
  double seconds = INFINITY;
  double longest_seconds = 0;
  double awake_seconds = 0;  ///< it waits this long without going to sleep
};

/// To wake a process takes about as long as a small launch on a GPU, so there both ends stay awake.
inline constexpr double kAwakeSeconds = 2e-3;

enum class Received { kMessage, kClosed, kTimedOut };

/// Gives the next message that is not a sign of life. While there is nothing to read, it calls
/// `wait`, which returns false if nothing can come. Without one, it blocks. Throws Interrupted.
Received receive(int socket, Bytes& message, Timeout timeout = {},
                 const std::function<bool()>& wait = {});

}  // namespace gemmgate::worker
