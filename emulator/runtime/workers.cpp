#include "emulator/runtime/workers.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

namespace hipemu {
namespace {

struct Pool {
  std::mutex mutex;
  std::condition_variable invited, left;
  Grid* grid = nullptr;
  unsigned threads = 0, busy = 0, invitations = 0;
  Block callers_block{0};
};

// Never destroyed: its threads outlive main.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

[[noreturn]] void* serve(void* resident) {
  Pool& shared = pool();
  Block block(reinterpret_cast<std::uintptr_t>(resident));
  std::unique_lock lock(shared.mutex);
  for (;;) {
    shared.invited.wait(lock, [&] { return shared.invitations > 0; });
    --shared.invitations;
    ++shared.busy;
    Grid& grid = *shared.grid;
    lock.unlock();
    while (grid.run_next(block)) {
    }
    lock.lock();
    if (--shared.busy == 0) shared.left.notify_one();
  }
}

bool start_thread(Pool& shared) {
  if (shared.threads + 1 >= resident_blocks()) return false;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{2} << 20);  // Kernels have their own stacks.
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  auto* resident = reinterpret_cast<void*>(std::uintptr_t{shared.threads + 1});
  const bool started = pthread_create(&thread, &attributes, serve, resident) == 0;
  pthread_attr_destroy(&attributes);
  if (started) ++shared.threads;
  return started;
}

}  // namespace

unsigned core_count() {
  static const unsigned count = [] {
    if (const char* wanted = std::getenv("HIPEMU_THREADS")) return std::max(std::atoi(wanted), 1);
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

Block& open_to_workers(Grid& grid) {
  Pool& shared = pool();
  const std::lock_guard lock(shared.mutex);
  shared.grid = &grid;
  return shared.callers_block;
}

unsigned add_workers(unsigned count) {
  Pool& shared = pool();
  const std::lock_guard lock(shared.mutex);
  for (unsigned added = 0; added < count; ++added) {
    if (shared.busy + shared.invitations == shared.threads && !start_thread(shared)) return added;
    ++shared.invitations;
    shared.invited.notify_one();
  }
  return count;
}

void wait_for_workers() {
  Pool& shared = pool();
  std::unique_lock lock(shared.mutex);
  shared.left.wait(lock, [&] { return shared.busy == 0; });
  shared.invitations = 0;
  shared.grid = nullptr;
}

}  // namespace hipemu
