// Dry runs, and the names of kernels.
#include <set>
#include <thread>

#include "tests/emulator/support.hpp"

namespace dry {

using Kind = hipemu::Queued::Kind;

template <int kValue, class Value>
__global__ void put(Value* out) {
  *out = kValue;
}
__global__ void twin(int* out) { *out = 1; }
__global__ void twin(float* out) { *out = 2; }
__global__ void never_launched() {}

template <int kUnused>
void launch_lambda(int* out) {
  hipLaunchKernelGGL(run_body, 1, 1, 0, nullptr, [out] { *out = 3; });
}

struct Record {
  explicit Record(const std::function<void()>& host_code) {
    complete = hipemu::dry_run(host_code, [&](const hipemu::Queued& work) {
      queued.push_back(work);
      kinds.push_back(work.kind);
      if (work.kind == Kind::kKernel) kernels.emplace_back(work.kernel);
    });
  }

  bool complete;
  std::vector<hipemu::Queued> queued;
  std::vector<Kind> kinds;
  std::vector<std::string> kernels;
};

TEST_CASE("a dry run reports the work of every stream and thread, and runs none of it") {
  const Managed<int> out(2);
  const OwnStream stream;
  const OwnEvent event;
  hipLaunchKernelGGL(put<7>, 1, 1, 0, nullptr, &out[1]);
  const Record record([&] {
    hipLaunchKernelGGL(put<5>, dim3(2, 3), 64, 0, stream, out.get());
    CHECK(hipMemset(out.get(), 1, std::size_t{1} << 40) == hipSuccess);
    CHECK(hipEventRecord(event, stream) == hipSuccess);
    CHECK(hipStreamWaitEvent(nullptr, event) == hipSuccess);
    CHECK(hipEventSynchronize(event) == hipSuccess);
    CHECK(hipMemcpy(out.get() + (1 << 28), &out[1], 4096, hipMemcpyDeviceToDevice) == hipSuccess);
    std::thread([&] { hipLaunchKernelGGL(put<5>, 1, 1, 0, nullptr, out.get()); }).join();
    CHECK(hipDeviceSynchronize() == hipSuccess);
  });
  require_no_fault(finish());
  CHECK(record.complete);
  CHECK(out.values() == std::vector{0, 7});
  REQUIRE(record.kinds == std::vector{Kind::kKernel, Kind::kMemset, Kind::kCopy, Kind::kKernel});
  CHECK(record.kernels[0] == "dry::put<5, int>");
  CHECK(record.queued[0].kernel == record.queued[3].kernel);
  CHECK(record.queued[0].grid.y == 3);
  CHECK(record.queued[0].block.x == 64);
}

TEST_CASE("a dry run refuses the launches that a device would") {
  CHECK(Record([] {
          hipLaunchKernelGGL(twin, 0, 1, 0, nullptr, static_cast<int*>(nullptr));
        }).queued.empty());
  CHECK(finish() == "hipErrorInvalidConfiguration");
}

TEST_CASE("a dry run tells when the host needs the device's results") {
  const Managed<int> device(1);
  int pageable = 0;
  int* pinned = nullptr;
  REQUIRE(hipHostMalloc(&pinned, sizeof(int)) == hipSuccess);
  const auto completes = [](void* to, const void* from, hipMemcpyKind kind) {
    return Record([&] { CHECK(hipMemcpyAsync(to, from, 4, kind) == hipSuccess); }).complete;
  };
  CHECK(completes(device.get(), &pageable, hipMemcpyHostToDevice));
  CHECK(completes(device.get(), pinned, hipMemcpyDefault));
  CHECK(!completes(&pageable, device.get(), hipMemcpyDeviceToHost));
  CHECK(!completes(&pageable, device.get(), hipMemcpyDefault));
  CHECK(!completes(pinned, device.get(), hipMemcpyDefault));
  CHECK(!Record([] { hipLaunchHostFunc(nullptr, [](void*) { std::abort(); }, nullptr); }).complete);
  CHECK(hipHostFree(pinned) == hipSuccess);
}

TEST_CASE("a dry run may allocate more than the machine has, and may throw") {
  std::vector<void*> buffers(1000);
  CHECK_THROWS(Record([&] {
    for (void*& buffer : buffers) REQUIRE(hipMalloc(&buffer, std::size_t{1} << 30) == hipSuccess);
    throw std::runtime_error("declined");
  }));
  CHECK(per_thread(1, [](int) { return 4; }) == std::vector{4});
  for (void* buffer : buffers) REQUIRE(hipFree(buffer) == hipSuccess);
}

TEST_CASE("a kernel has one name of its own, wherever it is reported") {
  const Managed<int> whole(1);
  const Managed<float> real(1);
  const auto launch_all = [&] {
    hipLaunchKernelGGL(twin, 1, 1, 0, nullptr, whole.get());
    hipLaunchKernelGGL(twin, 1, 1, 0, nullptr, real.get());
    hipLaunchKernelGGL(put<5>, 1, 1, 0, nullptr, real.get());
    launch_lambda<1>(whole.get());
    launch_lambda<2>(whole.get());
  };
  const std::vector<std::string> names = Record(launch_all).kernels;
  REQUIRE(names.size() == 5);
  CHECK(names[0] == "dry::twin(int*)");
  CHECK(names[1] == "dry::twin(float*)");
  CHECK(names[3] != names[4]);

  hipemu::take_launches();
  launch_all();
  require_no_fault(finish());
  CHECK(hipemu::take_launches() == names);

  const std::vector<std::string> listed = hipemu::compiled_kernels();
  const std::set<std::string> compiled(listed.begin(), listed.end());
  CHECK(compiled.size() == listed.size());
  CHECK(compiled.count("dry::never_launched") == 1);
  for (const std::string& name : names) CHECK(compiled.count(name) == 1);
}

}  // namespace dry
