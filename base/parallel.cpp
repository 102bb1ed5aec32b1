#include "base/parallel.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

// Declared here because omp.h belongs to one compiler, and the linter is another.
extern "C" int omp_get_max_threads();

namespace gemmgate {
namespace {

// Waking the other threads costs about as much as this many operations.
constexpr std::int64_t kSmallestPiece = std::int64_t{1} << 18;

std::atomic<int> chosen_threads = 0;
thread_local int most_threads = INT_MAX;
thread_local bool in_openmp = false;

// OpenMP's runtime calls exit(1) when it cannot start a thread, and 1 means that a kernel failed.
void correct_exit_status() {
  if (!in_openmp) return;
  std::fputs("gemmgate: out of memory, or of threads\n", stderr);
  _exit(2);
}

}  // namespace

void set_thread_count(int threads) { chosen_threads = threads; }

int thread_count() {
  return std::min(chosen_threads > 0 ? chosen_threads.load() : omp_get_max_threads(), most_threads);
}

ThreadLimit::ThreadLimit(int threads)
    : before_(std::exchange(most_threads, std::clamp(threads, 1, most_threads))) {}
ThreadLimit::~ThreadLimit() { most_threads = before_; }

void parallel_ranges(std::int64_t count, std::int64_t cost,
                     const std::function<void(std::int64_t, std::int64_t)>& body) {
  const int threads = thread_count();
  const std::int64_t piece =
      std::max(ceil_div(kSmallestPiece, std::max<std::int64_t>(cost, 1)), count / (16 * threads));
  if (count <= piece || threads == 1) {
    body(0, count);
    return;
  }
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
  [[maybe_unused]] static const int once = std::atexit(correct_exit_status);
  in_openmp = true;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (std::int64_t begin = 0; begin < count; begin += piece) {
    try {
      if (!failed) body(begin, std::min(begin + piece, count));
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  in_openmp = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gemmgate
