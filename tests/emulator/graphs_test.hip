// Stream capture, and the replay of its graphs.
#include <thread>

#include "tests/emulator/support.hpp"

namespace graphs {

__global__ void push_digit(int* number, int digit) { *number = *number * 10 + digit; }

struct Capturing {
  explicit Capturing(hipStreamCaptureMode mode = hipStreamCaptureModeGlobal) {
    REQUIRE(hipStreamBeginCapture(stream, mode) == hipSuccess);
  }
  ~Capturing() {
    if (executable != nullptr) static_cast<void>(hipGraphExecDestroy(executable));
    static_cast<void>(hipGetLastError());
  }

  hipStreamCaptureStatus status() const {
    hipStreamCaptureStatus answer = hipStreamCaptureStatusNone;
    REQUIRE(hipStreamIsCapturing(stream, &answer) == hipSuccess);
    return answer;
  }

  hipError_t end() {
    hipGraph_t graph = nullptr;
    const hipError_t error = hipStreamEndCapture(stream, &graph);
    if (error != hipSuccess) return error;
    REQUIRE(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) == hipSuccess);
    return hipGraphDestroy(graph);
  }

  void replay(int times = 1) const {
    for (int i = 0; i < times; ++i) REQUIRE(hipGraphLaunch(executable, stream) == hipSuccess);
    require_no_fault(finish());
  }

  const OwnStream stream, side;
  const OwnEvent event;
  const Managed<int> numbers{2};
  hipGraphExec_t executable = nullptr;
};

TEST_CASE_METHOD(Capturing, "a graph repeats its own streams' work, with the arguments of then") {
  CHECK(status() == hipStreamCaptureStatusActive);
  for (int digit = 1; digit <= 2; ++digit)
    hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, &numbers[0], digit);
  hipLaunchKernelGGL(push_digit, 1, 1, 0, side, &numbers[1], 9);
  REQUIRE(end() == hipSuccess);
  CHECK(status() == hipStreamCaptureStatusNone);
  replay(0);
  CHECK(numbers.values() == std::vector{0, 9});
  replay(2);
  CHECK(numbers.values() == std::vector{1212, 9});
}

TEST_CASE_METHOD(Capturing, "a captured copy reads host memory when the graph is launched") {
  int host = 1;
  REQUIRE(hipMemsetAsync(numbers.get(), 0xFF, 8, stream) == hipSuccess);
  REQUIRE(hipMemcpyAsync(numbers.get(), &host, 4, hipMemcpyHostToDevice, stream) == hipSuccess);
  REQUIRE(end() == hipSuccess);
  host = 2;
  replay();
  CHECK(numbers.values() == std::vector{2, -1});
}

TEST_CASE_METHOD(Capturing, "events fork a capture, and must join it again") {
  hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, numbers.get(), 1);
  REQUIRE(hipEventRecord(event, stream) == hipSuccess);
  REQUIRE(hipStreamWaitEvent(side, event) == hipSuccess);
  hipLaunchKernelGGL(push_digit, 1, 1, 0, side, numbers.get(), 2);
  const auto join = [&] {
    REQUIRE(hipEventRecord(event, side) == hipSuccess);
    REQUIRE(hipStreamWaitEvent(stream, event) == hipSuccess);
  };
  SECTION("in time") {
    join();
    hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, numbers.get(), 3);
    REQUIRE(end() == hipSuccess);
    replay(2);
    CHECK(numbers[0] == 123123);
  }
  SECTION("too late, so that newer work overtakes the branch") {
    hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, numbers.get(), 3);
    join();
    REQUIRE(end() == hipSuccess);
    replay();
    CHECK(numbers[0] == 132);
  }
  SECTION("never") { CHECK(end() == hipErrorStreamCaptureUnjoined); }
}

TEST_CASE_METHOD(Capturing, "a call that a capture forbids fails, and spoils the capture") {
  constexpr hipError_t kUnsupported = hipErrorStreamCaptureUnsupported;
  void* memory = nullptr;
  SECTION("a wait for the stream") { CHECK(hipStreamSynchronize(stream) == kUnsupported); }
  SECTION("a wait for the device") { CHECK(hipDeviceSynchronize() == kUnsupported); }
  SECTION("an allocation") { CHECK(hipMalloc(&memory, 4) == kUnsupported); }
  SECTION("freeing") { CHECK(hipFree(numbers.get()) == kUnsupported); }
  SECTION("another thread's allocation") {
    hipError_t error = hipSuccess;
    std::thread([&] { error = hipMalloc(&memory, 4); }).join();
    CHECK(error == kUnsupported);
  }
  SECTION("the null stream") {
    CHECK(hipMemset(numbers.get(), 1, 4) == hipErrorStreamCaptureImplicit);
  }
  SECTION("a wait for a captured event") {
    REQUIRE(hipEventRecord(event, stream) == hipSuccess);
    CHECK(hipEventSynchronize(event) == hipErrorCapturedEvent);
  }
  SECTION("a dependency on work outside") {
    REQUIRE(hipEventRecord(event, side) == hipSuccess);
    CHECK(hipStreamWaitEvent(stream, event) == hipErrorStreamCaptureIsolation);
  }
  CHECK(status() == hipStreamCaptureStatusInvalidated);
  CHECK(hipMemsetAsync(numbers.get(), 1, 4, stream) == hipErrorStreamCaptureInvalidated);
  CHECK(end() == hipErrorStreamCaptureInvalidated);
  hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, numbers.get(), 4);
  CHECK(hipStreamSynchronize(stream) == hipSuccess);
  CHECK(numbers[0] == 4);
}

TEST_CASE("the relaxed mode allows allocations, for a capture or for a thread") {
  hipStreamCaptureMode of_thread =
      GENERATE(hipStreamCaptureModeGlobal, hipStreamCaptureModeRelaxed);
  Capturing capturing(of_thread == hipStreamCaptureModeGlobal ? hipStreamCaptureModeRelaxed
                                                              : hipStreamCaptureModeGlobal);
  REQUIRE(hipThreadExchangeStreamCaptureMode(&of_thread) == hipSuccess);
  void* memory = nullptr;
  CHECK(hipMalloc(&memory, 4) == hipSuccess);
  CHECK(hipFree(memory) == hipSuccess);
  REQUIRE(hipThreadExchangeStreamCaptureMode(&of_thread) == hipSuccess);
  CHECK(capturing.end() == hipSuccess);
}

TEST_CASE_METHOD(Capturing, "misplaced calls of the graph API are refused") {
  hipGraph_t graph = nullptr;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipErrorIllegalState);
  CHECK(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal) != hipSuccess);
  CHECK(hipStreamEndCapture(side, &graph) == hipErrorIllegalState);
  REQUIRE(end() == hipSuccess);
  REQUIRE(hipGraphExecDestroy(executable) == hipSuccess);
  CHECK(hipGraphLaunch(executable, stream) == hipErrorInvalidValue);
}

TEST_CASE_METHOD(Capturing, "a graph's own allocation is fresh in each launch") {
  int* scratch = nullptr;
  REQUIRE(hipMallocAsync(&scratch, sizeof(int), stream) == hipSuccess);
  hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, scratch, 3);
  REQUIRE(hipMemcpyAsync(numbers.get(), scratch, 4, hipMemcpyDefault, stream) == hipSuccess);
  REQUIRE(hipFreeAsync(scratch, stream) == hipSuccess);
  REQUIRE(end() == hipSuccess);
  replay(3);
  CHECK(numbers[0] == -1 * 10 + 3);
  REQUIRE(hipGraphExecDestroy(executable) == hipSuccess);
  CHECK(hipFree(scratch) == hipErrorInvalidValue);
}

TEST_CASE_METHOD(Capturing, "a graph may be launched in a dry run, or into another capture") {
  hipLaunchKernelGGL(push_digit, 1, 1, 0, stream, numbers.get(), 5);
  REQUIRE(end() == hipSuccess);
  int kernels = 0;
  hipemu::dry_run([&] { replay(2); }, [&](const hipemu::Queued&) { ++kernels; });
  CHECK(kernels == 2);

  Capturing outer;
  REQUIRE(hipGraphLaunch(executable, outer.stream) == hipSuccess);
  REQUIRE(outer.end() == hipSuccess);
  outer.replay(2);
  CHECK(numbers[0] == 55);
}

}  // namespace graphs
