// Work is only queued, and runs when the host waits for it. Of the work that may run, the newest
// goes first, so work that does not wait for another stream overtakes it. While streams are
// interleaved they take turns instead, and a kernel's turn is one block.
#include "emulator/runtime/queues.hpp"

#include <algorithm>
#include <utility>

#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

constexpr std::size_t kMostQueued = 4096;

struct Queues {
  std::vector<StreamPointer> busy;  // The streams that hold work.
  std::size_t queued = 0;
  std::uint64_t serial = 0, turns = 0;
  bool interleaved = false;
};

Queues& queues() {
  static auto* const instance = new Queues;
  return *instance;
}

// The stream with the highest goes next.
std::pair<int, std::uint64_t> priority(const Stream& stream) {
  const Operation& next = stream.queue.front();
  if (next.work.kind == Work::Kind::kDelay) return {0, next.serial};
  if (!queues().interleaved) return {1, next.serial};
  // A harness's own work takes no turn, or one call could end before the other has been set up.
  if (next.work.kind == Work::Kind::kInternal) return {2, next.serial};
  return {1, queues().turns - stream.last_turn};
}

// Some operation can always run, because each depends only on older ones.
StreamPointer next_stream() {
  StreamPointer chosen;
  for (const StreamPointer& stream : queues().busy) {
    if (!std::ranges::all_of(stream->queue.front().after, reached)) continue;
    if (!chosen || priority(*stream) > priority(*chosen)) chosen = stream;
  }
  return chosen;
}

// Returns whether the operation has finished.
bool take_turn(Operation& operation) {
  const Work& work = operation.work;
  if (work.action) work.action();
  if (!work.launch) return true;
  if (!operation.grid) {
    if (has_fault()) return true;
    operation.grid = start_grid(*work.launch);
  }
  return run_grid(*operation.grid, queues().interleaved ? Turn::kOneBlock : Turn::kAllBlocks);
}

void run_one() {
  const StreamPointer stream = next_stream();
  Operation& operation = stream->queue.front();
  if (operation.work.kind != Work::Kind::kInternal) stream->last_turn = ++queues().turns;
  if (!take_turn(operation)) return;
  stream->queue.pop_front();
  ++stream->finished;
  --queues().queued;
  if (stream->queue.empty()) std::erase(queues().busy, stream);
}

}  // namespace

const StreamPointer& null_stream() {
  static const auto* const instance = new StreamPointer(std::make_shared<Stream>());
  return *instance;
}

Milestone tail(const StreamPointer& stream) {
  return {stream, stream->finished + stream->queue.size()};
}

bool reached(const Milestone& milestone) {
  return !milestone.stream || milestone.stream->finished >= milestone.count;
}

void push(const StreamPointer& stream, Work work, std::vector<Milestone> after) {
  while (queues().queued >= kMostQueued) run_one();
  for (const StreamPointer& other : queues().busy) {
    const bool one_is_null = (stream == null_stream()) != (other == null_stream());
    if (one_is_null && stream->blocking && other->blocking) after.push_back(tail(other));
  }
  if (stream->queue.empty()) queues().busy.push_back(stream);
  stream->queue.push_back({std::move(work), std::move(after), ++queues().serial});
  ++queues().queued;
}

void run_until(const Milestone& milestone) {
  while (!reached(milestone)) run_one();
}

bool streams_idle() { return queues().queued == 0; }

void finish_queued_work() {
  while (!streams_idle()) run_one();
}

void interleave_streams(bool on) {
  const auto lock = lock_api();
  queues().interleaved = on;
}

}  // namespace hipemu
