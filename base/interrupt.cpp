#include "base/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <ctime>

namespace gemmgate {
namespace {

// `timeout` and job schedulers send one signal twice: to the process, and then to its group. So a
// signal counts as a second one only after this long.
constexpr std::int64_t kRepeatMilliseconds = 500;
constexpr std::int64_t kNever = -1;

std::atomic<std::int64_t> interrupted_at = kNever;

void on_signal(int number) {
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC, &clock);
  const std::int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1'000'000;
  std::int64_t first = kNever;
  if (interrupted_at.compare_exchange_strong(first, now) || now - first < kRepeatMilliseconds)
    return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before = {};
    sigaction(number, nullptr, &before);
    const bool under_nohup = number == SIGHUP && before.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(number, &action, nullptr);
  }
  // A closed pipe must not cost a run its reports. Unlike SIG_IGN, children do not inherit this.
  std::signal(SIGPIPE, [](int) {});
  // A file size limit then shows as a failed write, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // If our caller left this ignored, we would never learn how a child ended.
  std::signal(SIGCHLD, SIG_DFL);
}

void throw_if_interrupted() {
  if (interrupted_at != kNever) throw Interrupted();
}

}  // namespace gemmgate
