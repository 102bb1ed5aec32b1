// The messages between gemmgate and a plug-in's worker process. Both ends are the same program.
// Bulk data travels in shared memory, and a message says where it lies.
#pragma once

#include <array>
#include <string>

#include "harness/subject.hpp"

namespace gemmgate::worker {

/// The descriptors that a worker inherits: its socket, and then one for each area.
inline constexpr int kSocketDescriptor = 3;
enum Area { kWeightArea, kActivationArea, kFirstOutputArea, kAreaCount = kFirstOutputArea + 2 };

struct OperandPlace {
  std::uint64_t offset = 0, bytes = 0;
  std::uint64_t pitch = 0;  ///< bytes in one row
  std::uint16_t guard = 0;
};

enum class Action {
  kLaunch,
  kPrepareTiming,  ///< keep these operands on the device, as timing entry number `entry`
  kTime,
  kDropTimings,
};

struct Request {
  Action action = Action::kLaunch;
  std::uint64_t kernel = 0;
  Shape shape;
  std::int64_t lda = 0, ldc = 0;
  std::array<OperandPlace, kOperands.size()> operands{};
  std::uint64_t weights_version = 0;  ///< changes whenever the weight area does
  std::uint16_t poison = 0;
  Conditions conditions;
  int slot = 0;
  int entry = 0;
  int iterations = 0;
};

struct Reply {
  std::string error;  ///< the harness itself could not go on; nothing else is set
  LaunchReport report;
  double microseconds = 0;
};

/// The worker's first message.
struct Greeting {
  std::string error;
  SubjectInfo subject;
};

Bytes encode(const Request& request);
Bytes encode(const Reply& reply);
Bytes encode(const Greeting& greeting);
template <class Message>
Message decode(const Bytes& bytes);

/// False if the other end has gone.
bool send(int socket, const Bytes& message);

enum class Received { kMessage, kClosed, kTimedOut };
/// A negative timeout waits for ever. An empty message is a sign of life: it is passed over, and
/// starts the timeout again, up to `longest_seconds` in all. Throws Interrupted.
Received receive(int socket, Bytes& message, double timeout_seconds, double longest_seconds = 0);

}  // namespace gemmgate::worker
