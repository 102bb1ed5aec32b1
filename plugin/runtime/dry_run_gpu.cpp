// A dry run on a GPU: the launcher's work is captured in a graph, which is read and thrown away.
#include <cxxabi.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <memory>

#include "dry_run.hpp"
#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

// By the address through which host code launches each kernel.
std::map<const void*, std::string>& kernel_names() {
  static std::map<const void*, std::string> names;
  return names;
}

// "gemm<64, true>", as its author would write it.
std::string source_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  if (demangled == nullptr) return symbol;
  std::string name = demangled.get();
  for (const std::string noise : {"(anonymous namespace)::", "void "}) {
    for (std::size_t at = 0; (at = name.find(noise)) != std::string::npos;)
      name.erase(at, noise.size());
  }
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')'); name.pop_back())
    depth += (name.back() == ')' ? 1 : 0) - (name.back() == '(' ? 1 : 0);
  return name;
}

void note_kernel(const void* address, const char* symbol) {
  std::string name = source_name(symbol);
  if (name.rfind("gemmgate::runtime::", 0) != 0) kernel_names()[address] = std::move(name);
}

gemmgate_operation describe_node(hipGraphNode_t node) {
  gemmgate_operation operation = {sizeof(operation), GEMMGATE_OPERATION_OTHER};
  hipGraphNodeType type = hipGraphNodeTypeEmpty;
  static_cast<void>(hipGraphNodeGetType(node, &type));
  if (type == hipGraphNodeTypeMemset) operation.kind = GEMMGATE_OPERATION_MEMSET;
  if (type == hipGraphNodeTypeMemcpy) operation.kind = GEMMGATE_OPERATION_COPY;
  if (type != hipGraphNodeTypeKernel) return operation;

  operation.kind = GEMMGATE_OPERATION_KERNEL;
  hipKernelNodeParams launch = {};
  // This fails for a kernel that another copy of the GPU's runtime has launched.
  if (hipGraphKernelNodeGetParams(node, &launch) != hipSuccess) return operation;
  const auto name = kernel_names().find(launch.func);
  return {sizeof(operation),
          GEMMGATE_OPERATION_KERNEL,
          name != kernel_names().end() ? name->second.c_str() : nullptr,
          {launch.gridDim.x, launch.gridDim.y, launch.gridDim.z},
          {launch.blockDim.x, launch.blockDim.y, launch.blockDim.z}};
}

// Returns how many there are.
std::size_t report_nodes(hipGraph_t graph, const gemmgate_tracer& tracer) {
  std::size_t count = 0;
  static_cast<void>(hipGraphGetNodes(graph, nullptr, &count));
  std::vector<hipGraphNode_t> nodes(count);
  if (count > 0) static_cast<void>(hipGraphGetNodes(graph, nodes.data(), &count));
  for (hipGraphNode_t node : nodes) {
    const gemmgate_operation operation = describe_node(node);
    tracer.operation(tracer.context, &operation);
  }
  return count;
}

// A launcher may allocate, and one that keeps a buffer for each shape would fill the device. To ask
// the driver takes as long as many dry runs that allocate nothing, so it is asked by the clock.
bool memory_runs_low() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point next_look;
  static std::size_t free_at_first = 0;
  std::size_t free = 0;
  std::size_t total = 0;
  if (Clock::now() < next_look || hipMemGetInfo(&free, &total) != hipSuccess) return false;
  next_look = Clock::now() + std::chrono::milliseconds(20);
  if (free_at_first == 0) free_at_first = free;
  return free < free_at_first / 4;
}

}  // namespace

int record_work(void* stream, const gemmgate_tracer& tracer, const std::function<int()>& launcher) {
  const auto give_up = [](const char* reason) {
    static_cast<void>(hipGetLastError());
    return refuse(reason, GEMMGATE_NEEDS_DEVICE);
  };
  if (stream == nullptr) return give_up("it takes no stream, so its work cannot be captured");
  if (memory_runs_low()) return give_up("it keeps device memory for each shape");
  if (hipStreamBeginCapture(as_stream(stream), hipStreamCaptureModeRelaxed) != hipSuccess)
    return give_up("work that escaped its stream has left the device in error");
  const int status = launcher();
  hipGraph_t graph = nullptr;
  if (hipStreamEndCapture(as_stream(stream), &graph) != hipSuccess)
    return give_up("it waits for the device, or does something else that a graph cannot hold");
  const std::size_t count = report_nodes(graph, tracer);
  static_cast<void>(hipGraphDestroy(graph));
  static_cast<void>(hipGetLastError());
  return status == GEMMGATE_OK && count == 0 ? give_up("it queued nothing on its stream") : status;
}

std::vector<std::string> compiled_kernels() {
  std::vector<std::string> names;
  for (const auto& [address, name] : kernel_names()) names.push_back(name);
  return names;
}

// A GPU compiler registers each kernel with the runtime when the plug-in loads. The link has
// --wrap for that function, so the calls pass through here.
#if defined(__HIP_PLATFORM_NVIDIA__)
#define GEMMGATE_REGISTER(prefix) prefix##__cudaRegisterFunction
#else
#define GEMMGATE_REGISTER(prefix) prefix##__hipRegisterFunction
#endif

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" void GEMMGATE_REGISTER(__real_)(void*, const void*, char*, const char*, int, void*,
                                           void*, void*, void*, void*);
extern "C" void GEMMGATE_REGISTER(__wrap_)(void* module, const void* address, char* function,
                                           const char* symbol, int limit, void* thread, void* block,
                                           void* block_size, void* grid_size, void* wave_size) {
  note_kernel(address, symbol);
  GEMMGATE_REGISTER(__real_)(module, address, function, symbol, limit, thread, block, block_size,
                             grid_size, wave_size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace gemmgate::runtime
