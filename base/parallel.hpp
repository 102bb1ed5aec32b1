// Loops over all cores, and over vector lanes.
#pragma once

#include <cstdint>
#include <functional>

/// Compiles a hot loop once for each vector width, and picks one at start-up.
#if defined(__x86_64__) && !defined(__clang__)
#define GEMMGATE_VECTORIZED                                                    \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), \
                 optimize("O3", "no-trapping-math", "fp-contract=off")))
#else
#define GEMMGATE_VECTORIZED
#endif

namespace gemmgate {

void set_thread_count(int threads);
int thread_count();

/// While it lives, the calling thread's loops use at most so many threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int before_;
};

/// Calls body(begin, end) on pieces of [0, count), on all threads, and passes on an exception.
/// `cost` is about the number of operations per item: work too small to share stays on this thread.
void parallel_ranges(std::int64_t count, std::int64_t cost,
                     const std::function<void(std::int64_t, std::int64_t)>& body);

template <class Body>
void parallel_for(std::int64_t count, std::int64_t cost, Body body) {
  parallel_ranges(count, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) body(i);
  });
}

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t step) {
  return (value + step - 1) / step;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return ceil_div(value, step) * step;
}

}  // namespace gemmgate
