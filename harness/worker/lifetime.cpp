// In the worker.
#include "harness/worker/lifetime.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <new>
#include <thread>

#include "harness/worker/shared_memory.hpp"

namespace gemmgate::worker {
namespace {

// An allocation that fails while this much is still to be had was too large in itself.
constexpr std::size_t kSpareMemory = 64 << 20;

WorkerState* state = nullptr;
pid_t worker_pid = 0;

bool parent_has_gone(int milliseconds_to_wait) {
  pollfd socket{.fd = kSocketDescriptor};
  return poll(&socket, 1, milliseconds_to_wait) > 0 && (socket.revents & POLLHUP) != 0;
}

bool has_socket() {
  struct stat status = {};
  return fstat(kSocketDescriptor, &status) == 0 && S_ISSOCK(status.st_mode);
}

// The parent kills the worker's process group when it is done with it. If the parent is itself
// killed, that is left to the worker.
void kill_own_group() { kill(-worker_pid, SIGKILL); }

void watch_parent() {
  while (has_socket()) {
    if (parent_has_gone(-1)) kill_own_group();
  }
}

}  // namespace

void begin_worker() {
  worker_pid = getpid();
  auto* const memory = new SharedMemory(kStateDescriptor);  // Exit handlers may still need it.
  memory->follow();
  state = reinterpret_cast<WorkerState*>(memory->mapped().data());
  std::set_new_handler([] {
    end_if_out_of_memory();
    throw std::bad_alloc();
  });

  for (int descriptor = kSocketDescriptor; descriptor < kFirstAreaDescriptor + kAreaCount;
       ++descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // Printing to a dead parent must not end the worker before it has killed its group.
  std::signal(SIGPIPE, [](int) {});
  // When memory runs out, the system kills the worker first, and the parent lives to say so.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  std::thread(watch_parent).detach();
}

void enter_stage(Stage stage) { state->stage = stage; }

void note_dry_run(Shape shape) { state->dry_run_shape = shape; }

void limit_cpu_time(double seconds) {
  const auto microseconds = static_cast<std::int64_t>(seconds * 1e6);
  const itimerval limit{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

void end_if_forked() {
  if (getpid() == worker_pid) return;
  std::fputs("gemmgate: the plug-in forked a child that returned to gemmgate, which ended it\n",
             stderr);
  _exit(1);
}

void end_if_out_of_memory() {
  void* spare =
      mmap(nullptr, kSpareMemory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (spare == MAP_FAILED) {
    if (state != nullptr) state->out_of_memory = true;
    _exit(2);
  }
  munmap(spare, kSpareMemory);
}

void prepare_to_end() {
  if (!has_socket()) {
    std::fputs("gemmgate: the plug-in closed file descriptors that it did not open\n", stderr);
    _exit(1);
  }
  if (parent_has_gone(0)) kill_own_group();
}

void end_worker() {
  prepare_to_end();
  std::exit(0);
}

}  // namespace gemmgate::worker
