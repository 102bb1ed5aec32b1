// What the tests that run on the emulator share.
#pragma once

#include <hip/hip_runtime.h>
#include <hipemu/control.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"

/// Memory that both the host and kernels use.
template <class Value>
class Managed {
 public:
  explicit Managed(std::size_t count, Value value = {}) : count_(count) {
    REQUIRE(hipMallocManaged(&data_, count * sizeof(Value)) == hipSuccess);
    std::fill_n(data_, count, value);
  }
  Managed(const Managed&) = delete;
  Managed& operator=(const Managed&) = delete;
  ~Managed() { static_cast<void>(hipFree(data_)); }

  Value* get() const { return data_; }
  Value& operator[](std::size_t index) const { return data_[index]; }
  std::vector<Value> values() const { return {data_, data_ + count_}; }

 private:
  Value* data_ = nullptr;
  std::size_t count_;
};

/// A stream that does not synchronize with the null stream.
class OwnStream {
 public:
  OwnStream() { REQUIRE(hipStreamCreateWithFlags(&handle_, hipStreamNonBlocking) == hipSuccess); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { static_cast<void>(hipStreamDestroy(handle_)); }

  operator hipStream_t() const { return handle_; }

 private:
  hipStream_t handle_ = nullptr;
};

class OwnEvent {
 public:
  OwnEvent() { REQUIRE(hipEventCreate(&handle_) == hipSuccess); }
  OwnEvent(const OwnEvent&) = delete;
  OwnEvent& operator=(const OwnEvent&) = delete;
  ~OwnEvent() { static_cast<void>(hipEventDestroy(handle_)); }

  operator hipEvent_t() const { return handle_; }

 private:
  hipEvent_t handle_ = nullptr;
};

/// Waits for the device, and returns why a launch failed, or nothing.
inline std::string finish() {
  hipemu::collect_reports();
  static_cast<void>(hipDeviceSynchronize());
  const hipError_t error = hipGetLastError();
  const std::string fault = hipemu::take_fault();
  return fault.empty() && error != hipSuccess ? hipGetErrorName(error) : fault;
}

template <class Body>
__global__ void run_body(Body body) {
  body();
}

/// Runs `body` in every thread, and returns why that failed, or nothing.
template <class Body>
std::string try_kernel(dim3 grid, dim3 block, Body body, std::size_t lds_bytes = 0) {
  hipLaunchKernelGGL(run_body<Body>, grid, block, lds_bytes, nullptr, body);
  return finish();
}

inline void require_no_fault(const std::string& fault) {
  INFO(fault);
  REQUIRE(fault.empty());
}

inline void check_no_findings() {
  for (const hipemu::Finding& finding : hipemu::take_findings()) FAIL(finding.message);
}

/// The host may not call a __device__ lambda, not even in decltype.
template <class Call>
struct ResultOf;
template <class Result, class Body>
struct ResultOf<Result (Body::*)(int) const> {
  using Type = Result;
};

/// What `body` returns in each thread of one block.
template <class Body>
auto per_thread(unsigned threads, Body body) {
  const Managed<typename ResultOf<decltype(&Body::operator())>::Type> results(threads);
  require_no_fault(try_kernel(
      1, threads, [=, out = results.get()] { new (&out[threadIdx.x]) auto(body(threadIdx.x)); }));
  return results.values();
}

/// `expected` for each thread, on the host.
template <class Expected>
auto tabulate(unsigned threads, Expected expected) {
  std::vector<decltype(expected(0))> values(threads);
  for (unsigned thread = 0; thread < threads; ++thread) values[thread] = expected(thread);
  return values;
}
