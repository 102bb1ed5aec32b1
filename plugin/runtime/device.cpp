// The device operations that every back end does through the HIP API.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

using std::uint64_t;

int attribute(hipDeviceAttribute_t which, int device_index) {
  int value = 0;
  if (hipDeviceGetAttribute(&value, which, device_index) != hipSuccess) {
    static_cast<void>(hipGetLastError());
  }
  return value;
}

// "gfx942" for "gfx942:sramecc+:xnack-".
template <class Properties>
auto architecture_of(const Properties* properties)
    -> decltype(std::string(properties->gcnArchName)) {
  return std::string(properties->gcnArchName, std::strcspn(properties->gcnArchName, ":"));
}

// CUDA's properties have no such name.
[[maybe_unused]] std::string architecture_of(const void* /*properties*/) { return ""; }

// HIP does not report the Infinity Cache, which lies behind L2. These are the sizes in MiB on the
// largest card of each architecture.
uint64_t infinity_cache_bytes(const std::string& architecture) {
  constexpr std::pair<const char*, uint64_t> kSizes[] = {
      {"gfx942", 256}, {"gfx950", 256}, {"gfx1030", 128}, {"gfx1031", 96},
      {"gfx1032", 32}, {"gfx1100", 96}, {"gfx1101", 64},  {"gfx1102", 32},
      {"gfx1151", 32}, {"gfx1200", 32}, {"gfx1201", 64}};
  for (const auto& [name, mebibytes] : kSizes) {
    if (architecture == name) return mebibytes << 20;
  }
  return 0;
}

bool emulator_models_arithmetic() {
  const char* choice = std::getenv("HIPEMU_ARITHMETIC");
  return choice != nullptr && std::strcmp(choice, "modelled") == 0;
}

int describe(gemmgate_device_info* info) {
  static hipDeviceProp_t properties;
  static std::string driver;
  static std::string architecture;
  const std::string action = std::string("finding a ") + backend_info().name + " device";
  int count = 0;
  int index = 0;
  int version = 0;
  hipError_t error = hipGetDeviceCount(&count);
  if (error == hipSuccess) error = count == 0 ? hipErrorNoDevice : hipGetDevice(&index);
  if (error == hipSuccess) error = hipGetDeviceProperties(&properties, index);
  if (error == hipSuccess) error = hipDriverGetVersion(&version);
  if (error != hipSuccess) return check(error, action.c_str());

  const std::string backend = backend_info().name;
  const bool is_emulator = backend == "cpu";
  const auto release = [](int major, int minor) {
    return std::to_string(major) + "." + std::to_string(minor);
  };
  driver = is_emulator         ? "emulator"
           : backend == "cuda" ? "CUDA " + release(version / 1000, version % 1000 / 10)
                               : "HIP " + release(version / 10000000, version / 100000 % 100);
  architecture = architecture_of(&properties);

  gemmgate_device_info found = {};
  // An older gemmgate has room for fewer fields.
  found.struct_size = std::min<uint64_t>(info->struct_size, sizeof(found));
  found.name = properties.name;
  found.driver = driver.c_str();
  found.is_emulator = is_emulator ? 1 : 0;
  found.memory_bytes = properties.totalGlobalMem;
  found.architecture = architecture.c_str();
  found.hardware_arithmetic = !is_emulator || emulator_models_arithmetic() ? 1 : 0;
  if (!is_emulator) {
    found.cache_bytes =
        std::max<uint64_t>(properties.l2CacheSize, infinity_cache_bytes(architecture));
  }
  // Two transfers for each cycle of a clock in kHz. On AMD's cards the factor depends on the kind
  // of memory, so the peak stays unknown.
  if (backend == "cuda") {
    found.peak_bytes_per_second = 2e3 * attribute(hipDeviceAttributeMemoryClockRate, index) *
                                  attribute(hipDeviceAttributeMemoryBusWidth, index) / 8;
  }
  std::memcpy(info, &found, found.struct_size);
  return GEMMGATE_OK;
}

int allocate(uint64_t bytes, void** memory) {
  const std::string action = "allocating " + std::to_string(bytes) + " bytes";
  return check(hipMalloc(memory, bytes == 0 ? 1 : bytes), action.c_str());
}

int release(void* memory) { return check(hipFree(memory), "freeing memory"); }

int pin(void* host, uint64_t bytes) {
  return check(hipHostRegister(host, bytes, hipHostRegisterDefault), "pinning memory");
}

int unpin(void* host) { return check(hipHostUnregister(host), "unpinning memory"); }

int copy(void* to, const void* from, uint64_t bytes, void* stream) {
  return check(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, as_stream(stream)), "copying");
}

int copy_rows(void* to, uint64_t to_pitch, const void* from, uint64_t from_pitch,
              uint64_t row_bytes, uint64_t rows, void* stream) {
  if (to_pitch == row_bytes && from_pitch == row_bytes) {
    return copy(to, from, row_bytes * rows, stream);
  }
  return check(hipMemcpy2DAsync(to, to_pitch, from, from_pitch, row_bytes, rows, hipMemcpyDefault,
                                as_stream(stream)),
               "copying");
}

int create_stream(void** stream) {
  hipStream_t created = nullptr;
  const hipError_t error = hipStreamCreateWithFlags(&created, hipStreamNonBlocking);
  *stream = created;
  return check(error, "creating a stream");
}

int synchronize() {
  const hipError_t error = hipDeviceSynchronize();
  return check(error != hipSuccess ? error : hipGetLastError(), "the kernel");
}

int create_event(void** event) {
  hipEvent_t created = nullptr;
  const hipError_t error = hipEventCreate(&created);
  *event = created;
  return check(error, "creating an event");
}

int record_event(void* event, void* stream) {
  return check(hipEventRecord(static_cast<hipEvent_t>(event), as_stream(stream)),
               "recording an event");
}

int elapsed(void* start, void* stop, double* microseconds) {
  float milliseconds = 0;
  hipError_t error = hipEventSynchronize(static_cast<hipEvent_t>(start));
  if (error == hipSuccess) error = hipEventSynchronize(static_cast<hipEvent_t>(stop));
  if (error == hipSuccess) {
    error = hipEventElapsedTime(&milliseconds, static_cast<hipEvent_t>(start),
                                static_cast<hipEvent_t>(stop));
  }
  *microseconds = 1e3 * milliseconds;
  return check(error, "reading a timer");
}

int begin_capture(void* stream) {
  const hipError_t error = hipStreamBeginCapture(as_stream(stream), hipStreamCaptureModeGlobal);
  const int status = check(error, "starting a graph capture");
  return error == hipErrorNotSupported ? refuse("this device has no graphs", GEMMGATE_DECLINED)
                                       : status;
}

int end_capture(void* stream, void** graph) {
  hipGraph_t captured = nullptr;
  hipGraphExec_t executable = nullptr;
  hipError_t error = hipStreamEndCapture(as_stream(stream), &captured);
  if (error == hipSuccess) error = hipGraphInstantiateWithFlags(&executable, captured, 0);
  if (captured != nullptr) static_cast<void>(hipGraphDestroy(captured));
  *graph = executable;
  return check(error, "the graph capture");
}

int launch_graph(void* graph, void* stream) {
  return check(hipGraphLaunch(static_cast<hipGraphExec_t>(graph), as_stream(stream)),
               "launching a graph");
}

int destroy_graph(void* graph) {
  return check(hipGraphExecDestroy(static_cast<hipGraphExec_t>(graph)), "destroying a graph");
}

template <class... Parameters>
int do_nothing(Parameters... /*unused*/) {
  return GEMMGATE_OK;
}

gemmgate_device make_device() {
  gemmgate_device operations = {};
  operations.struct_size = sizeof(operations);
  operations.describe = describe;
  operations.allocate = allocate;
  operations.release = release;
  operations.pin = pin;
  operations.unpin = unpin;
  operations.copy = copy;
  operations.copy_rows = copy_rows;
  operations.create_stream = create_stream;
  operations.synchronize = synchronize;
  operations.create_event = create_event;
  operations.record_event = record_event;
  operations.elapsed = elapsed;
  operations.begin_capture = begin_capture;
  operations.end_capture = end_capture;
  operations.launch_graph = launch_graph;
  operations.destroy_graph = destroy_graph;
  operations.mark = do_nothing;
  operations.seed_schedule = do_nothing;
  operations.take_findings = do_nothing;
  operations.take_launches = do_nothing;
  complete_device(operations);
  return operations;
}

}  // namespace

int check(hipError_t error, const char* action) {
  if (error == hipSuccess) return GEMMGATE_OK;
  static_cast<void>(hipGetLastError());
  return refuse(std::string(action) + " failed: " + hipGetErrorString(error));
}

const gemmgate_device* device() {
  static const gemmgate_device operations = make_device();
  return &operations;
}

}  // namespace gemmgate::runtime
