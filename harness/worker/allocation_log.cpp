// In the worker.
#include "harness/worker/allocation_log.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

namespace gemmgate::worker {
namespace {

struct Allocation {
  std::size_t bytes = 0;
  const void* caller = nullptr;
};

std::atomic<bool> log_is_open = false;
thread_local bool is_inside_log = false;  // The log's own blocks are not logged.

// Gives one thread the log. It is never destroyed, because `delete` is called to the very end.
class LockedLog {
 public:
  LockedLog() : lock_(mutex()) { is_inside_log = true; }
  ~LockedLog() { is_inside_log = false; }

  std::unordered_map<const void*, Allocation>* operator->() const { return &**this; }
  std::unordered_map<const void*, Allocation>& operator*() const {
    static auto* const kBlocks = new std::unordered_map<const void*, Allocation>;
    return *kBlocks;
  }

 private:
  static std::mutex& mutex() {
    static std::mutex one_thread;
    return one_thread;
  }

  std::lock_guard<std::mutex> lock_;
};

bool is_logging() { return log_is_open.load(std::memory_order_relaxed) && !is_inside_log; }

}  // namespace

void open_allocation_log() { log_is_open = true; }

void close_allocation_log() {
  if (log_is_open.exchange(false)) LockedLog()->clear();
}

void visit_allocations(const std::function<void(std::span<const std::byte>, const void*)>& visit) {
  const LockedLog log;
  for (const auto& [block, allocation] : *log)
    visit({static_cast<const std::byte*>(block), allocation.bytes}, allocation.caller);
}

void* logged_allocate(std::size_t bytes, const void* caller) {
  if (!is_logging()) return std::malloc(bytes);
  const std::size_t words = bytes / 8 + (bytes % 8 != 0 ? 1 : 0);
  void* block = std::calloc(words, 8);
  if (block != nullptr) LockedLog()->insert_or_assign(block, Allocation{8 * words, caller});
  return block;
}

void logged_release(void* block) {
  if (is_logging()) LockedLog()->erase(block);
  std::free(block);
}

}  // namespace gemmgate::worker
