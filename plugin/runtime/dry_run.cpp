// The hooks of -fsanitize-coverage=trace-pc,trace-cmp, with which the user's host code is built.
// They tell a dry run's tracer which branches a launcher takes, and what it compares.
#include "dry_run.hpp"

#include <cstdint>
#include <type_traits>

namespace gemmgate::runtime {
namespace {

// Hooks run in every launcher. Outside a dry run they read this flag and return. It is no
// std::atomic, because the linker could pick the user's copy of its members, which calls the hooks.
bool is_tracing = false;
thread_local const gemmgate_tracer* own_tracer = nullptr;

const gemmgate_tracer* tracer() {
  return __atomic_load_n(&is_tracing, __ATOMIC_RELAXED) ? own_tracer : nullptr;
}

// The same wherever the plug-in is loaded.
std::uint64_t place_of(const void* return_address) {
  return reinterpret_cast<std::uintptr_t>(return_address) -
         reinterpret_cast<std::uintptr_t>(&is_tracing);
}

template <class Unsigned>
void compared(const void* return_address, Unsigned left, Unsigned right) {
  using Signed = std::make_signed_t<Unsigned>;
  if (const gemmgate_tracer* active = tracer()) {
    active->comparison(active->context, place_of(return_address), static_cast<Signed>(left),
                       static_cast<Signed>(right));
  }
}

}  // namespace

HostTracing::HostTracing(const gemmgate_tracer& tracer) {
  own_tracer = &tracer;
  __atomic_store_n(&is_tracing, true, __ATOMIC_RELAXED);
}

HostTracing::~HostTracing() {
  __atomic_store_n(&is_tracing, false, __ATOMIC_RELAXED);
  own_tracer = nullptr;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compilers' names.
extern "C" {

void __sanitizer_cov_trace_pc() {
  if (const gemmgate_tracer* active = tracer())
    active->branch(active->context, place_of(__builtin_return_address(0)));
}

#define GEMMGATE_COMPARISON_HOOKS(bytes, Unsigned)                             \
  void __sanitizer_cov_trace_cmp##bytes(Unsigned left, Unsigned right) {       \
    compared(__builtin_return_address(0), left, right);                        \
  }                                                                            \
  void __sanitizer_cov_trace_const_cmp##bytes(Unsigned left, Unsigned right) { \
    compared(__builtin_return_address(0), left, right);                        \
  }
GEMMGATE_COMPARISON_HOOKS(1, std::uint8_t)
GEMMGATE_COMPARISON_HOOKS(2, std::uint16_t)
GEMMGATE_COMPARISON_HOOKS(4, std::uint32_t)
GEMMGATE_COMPARISON_HOOKS(8, std::uint64_t)

// `cases` holds their count, their width, and then their values.
void __sanitizer_cov_trace_switch(std::uint64_t value, const std::uint64_t* cases) {
  if (tracer() == nullptr) return;
  for (std::uint64_t i = 0; i < cases[0]; ++i)
    compared(__builtin_return_address(0), value, cases[2 + i]);
}

// GCC traces floating-point comparisons too. Their branches are enough.
void __sanitizer_cov_trace_cmpf(float /*left*/, float /*right*/) {}
void __sanitizer_cov_trace_cmpd(double /*left*/, double /*right*/) {}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace gemmgate::runtime
