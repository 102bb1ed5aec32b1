// The work that streams hold, and the order in which it runs. Callers hold the API's lock.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/host.hpp"

namespace hipemu {

struct Stream;
using StreamPointer = std::shared_ptr<Stream>;

/// The point at which a stream has finished `count` operations.
struct Milestone {
  StreamPointer stream;
  std::uint64_t count = 0;
};

struct Operation {
  Work work;
  std::vector<Milestone> after;
  std::uint64_t serial;
  std::unique_ptr<Grid> grid;  ///< Of a kernel that has started.
};

struct Stream {
  bool blocking = true;  ///< Synchronizes with the null stream.
  std::deque<Operation> queue;
  std::uint64_t finished = 0;
  std::uint64_t last_turn = 0;
};

const StreamPointer& null_stream();
/// Null if no stream has this handle.
StreamPointer find_stream(hipStream_t handle);

/// The end of what `stream` holds now.
Milestone tail(const StreamPointer& stream);
bool reached(const Milestone& milestone);

void push(const StreamPointer& stream, Work work, std::vector<Milestone> after = {});
void run_until(const Milestone& milestone);

}  // namespace hipemu
