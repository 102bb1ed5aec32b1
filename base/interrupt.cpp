#include "base/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace gemmgate {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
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
}

void throw_if_interrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace gemmgate
