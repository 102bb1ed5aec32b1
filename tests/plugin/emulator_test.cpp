// What only the cpu back end has: its further device operations, and its split of host and device
// code.
#include <cstdlib>

#include "base/files.hpp"
#include "base/scratch_folder.hpp"
#include "plugin/builder/builder.hpp"
#include "tests/plugin/loaded_plugin.hpp"

namespace {

// The first configuration counts the coverage hooks that are called. It declines, to say what it
// saw.
constexpr const char* kTracedSource = R"(
#include <gemmgate/kernel.hpp>

static volatile long branches = 0;
static volatile bool saw_size = false;
extern "C" __attribute__((no_sanitize("coverage"))) void __wrap___sanitizer_cov_trace_pc() {
  branches = branches + 1;
}
extern "C" __attribute__((no_sanitize("coverage"))) void __wrap___sanitizer_cov_trace_const_cmp8(
    long constant, long) {
  if (constant == 7168) saw_size = true;
}

__host__ __device__ __attribute__((noinline)) inline int splits_for(long k) {
  return k == 7168 ? 8 : 1;
}
template <class Value>
__global__ void store_splits(Value* out, long k) {
  out[threadIdx.x] = splits_for(k);
}

GEMMGATE_KERNEL("traced", [](const gemmgate::Call& call) {
  store_splits<<<1, 256, 0, call.stream>>>(call.c.as<int>(), call.k);
  const long before = branches;
  (void)hipDeviceSynchronize();
  if (branches - before >= 256) call.decline("device code is traced");
  saw_size = false;
  if (splits_for(call.k) != 8 || !saw_size) call.decline("host code is not traced");
});

GEMMGATE_KERNEL("asks", [](const gemmgate::Call& call) {
  int count = 0;
  (void)hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, 0);
  call.decline(std::to_string(count) + " compute units");
});
)";

LoadedPlugin build_traced(bool sanitize) {
  const gemmgate::ScratchFolder folder(std::filesystem::temp_directory_path());
  gemmgate::write_file(folder / "traced.hip", kTracedSource);
  gemmgate::BuildRequest request{.sources = {folder / "traced.hip"},
                                 .output = folder / "traced.so",
                                 .support_dir = GEMMGATE_SUPPORT_DIR};
  request.sanitize = sanitize;
  request.flags = {"-g", "-Wl,--gc-sections",
                   "-Wl,--wrap=__sanitizer_cov_trace_pc,--wrap=__sanitizer_cov_trace_const_cmp8"};
  gemmgate::build_plugin(request);
  return LoadedPlugin(request.output);
}

struct ComputeUnits {
  explicit ComputeUnits(const char* count) { setenv("HIPEMU_COMPUTE_UNITS", count, 1); }
  ~ComputeUnits() { unsetenv("HIPEMU_COMPUTE_UNITS"); }
};

LoadedPlugin emulated_sample() { return LoadedPlugin(std::vector{GEMMGATE_SAMPLES}.front()); }

}  // namespace

TEST_CASE("a plug-in's host code is traced, and its queries of the compute units are noticed") {
  const ComputeUnits units("20");
  const LoadedPlugin loaded = build_traced(GENERATE(false, true));
  int* out = loaded.upload(std::vector<int>(256));
  gemmgate_call call = loaded.scaling(nullptr, out, 1);
  call.k = 7168;
  loaded.ok(loaded.plugin->launch(loaded.index_of("traced"), &call));
  CHECK(loaded.download(out, 256) == std::vector(256, 8));

  loaded.ok(loaded.device->delay(1, loaded.stream));
  CHECK(loaded.device->compute_units_were_read() == 0);
  CHECK(loaded.plugin->launch(loaded.index_of("asks"), &call) == GEMMGATE_DECLINED);
  CHECK_THAT(loaded.plugin->last_message(), ContainsSubstring("20 compute units"));
  CHECK(loaded.device->compute_units_were_read() == 1);
}

TEST_CASE("a bad count of compute units, or a bad byte, is refused") {
  LoadedPlugin loaded = emulated_sample();
  for (const char* count : {"0", "-4", "512", "60 ", "many", "99999999999"}) {
    const ComputeUnits units(count);
    CHECK(loaded.device->describe(&loaded.info) == GEMMGATE_FAILED);
    CHECK_THAT(loaded.plugin->last_message(),
               ContainsSubstring("HIPEMU_COMPUTE_UNITS must be a whole number from 1 to 511"));
  }
  CHECK(loaded.device->set_unwritten_byte(256) == GEMMGATE_FAILED);
}

TEST_CASE("a kernel that runs off the mapped pages fails with its line") {
  const LoadedPlugin loaded = emulated_sample();
  const gemmgate_device& device = *loaded.device;
  void* range = nullptr;
  std::uint64_t page = 0;
  loaded.ok(device.reserve(std::uint64_t{1} << 33, &range, &page));
  char* mapped = static_cast<char*>(range) + (std::uint64_t{1} << 32);
  loaded.ok(device.set_unwritten_byte(1));
  loaded.ok(device.map(mapped, page));
  loaded.ok(device.set_unwritten_byte(0xFF));
  int* last = reinterpret_cast<int*>(mapped + page) - 1;

  gemmgate_call call = loaded.scaling(last, last, 1);
  loaded.ok(loaded.plugin->launch(loaded.index_of("times2"), &call));
  CHECK(loaded.download(last, 1)[0] == 0x02020202);
  call.n = 2;
  loaded.ok(loaded.plugin->launch(loaded.index_of("times2"), &call));
  CHECK(device.synchronize() == GEMMGATE_FAILED);
  CHECK_THAT(loaded.plugin->last_message(),
             ContainsSubstring("sample.hip:10: an access to an unmapped page") &&
                 ContainsSubstring("scale<2, int>"));
  loaded.ok(device.take_findings([](void*, const gemmgate_finding*) {}, nullptr));
  loaded.ok(device.unreserve(range));
  CHECK(device.unreserve(range) == GEMMGATE_FAILED);
}

TEST_CASE("interleaved streams take turns") {
  const LoadedPlugin loaded = emulated_sample();
  void* other = nullptr;
  loaded.ok(loaded.device->create_stream(&other));
  for (const int on : {1, 0}) {
    loaded.ok(loaded.device->interleave_streams(on));
    // Two calls scale their own value twice, by way of one scratch cell.
    int* cells = loaded.upload<int>({1, 10, 0});
    for (const int index : {0, 1}) {
      for (gemmgate_call call : {loaded.scaling(cells + index, cells + 2, 1),
                                 loaded.scaling(cells + 2, cells + index, 1)}) {
        if (index == 1) call.stream = other;
        loaded.ok(loaded.plugin->launch(loaded.index_of("times2"), &call));
      }
    }
    CHECK((loaded.download(cells, 2) == std::vector{4, 40}) == (on == 0));
  }
}
