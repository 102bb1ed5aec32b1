// Device memory is host memory that the emulator keeps a list of.
#include <hipemu/control.h>
#include <sys/mman.h>

#include <cstring>
#include <map>

#include "emulator/runtime/dry_run.hpp"
#include "emulator/runtime/graphs.hpp"
#include "emulator/runtime/host.hpp"
#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"
#include "emulator/runtime/sparse_memory.hpp"

namespace hipemu {
namespace {

// Mapped on both sides of an allocation. A small overrun is then survived, as on a GPU.
constexpr std::size_t kMargin = 65536;
// Larger allocations start as zeros, so that pages that nobody uses cost nothing.
constexpr std::size_t kMostPoisoned = std::size_t{16} << 20;

struct Allocation {
  std::size_t bytes;
  bool owned;  // Else it is the caller's memory, registered.
  bool on_host;
  // Memory from a captured hipMallocAsync lives until it is freed and its graphs are gone too.
  bool in_graph = false, freed = false;
};

std::map<std::uintptr_t, Allocation>& allocations() {
  static auto* const instance = new std::map<std::uintptr_t, Allocation>;
  return *instance;
}

void poison(void* memory, std::size_t bytes) {
  if (bytes <= kMostPoisoned) std::memset(memory, unwritten_byte(), bytes);
}

hipError_t allocate(void** memory, std::size_t bytes, MemoryState state, bool on_host = false) {
  if (memory == nullptr) return remember(hipErrorInvalidValue);
  *memory = nullptr;
  if (bytes == 0) return hipSuccess;
  if (bytes > SIZE_MAX / 2) return remember(hipErrorOutOfMemory);
  const auto lock = lock_api();
  // A dry run touches no device memory, so there it costs only addresses.
  void* mapped = mmap(nullptr, bytes + 2 * kMargin, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (in_dry_run() ? MAP_NORESERVE : 0), -1, 0);
  if (mapped == MAP_FAILED) return remember(hipErrorOutOfMemory);
  *memory = static_cast<char*>(mapped) + kMargin;
  if (state == MemoryState::kUndefined && !in_dry_run()) poison(*memory, bytes);
  const auto begin = reinterpret_cast<std::uintptr_t>(*memory);
  allocations()[begin] = {bytes, true, on_host};
  if (observer() != nullptr) observer()->allocated({begin, bytes}, kMargin, state);
  return hipSuccess;
}

hipError_t allocate_now(void** memory, std::size_t bytes, MemoryState state, bool on_host = false) {
  const auto lock = lock_api();
  const hipError_t error = check_capture_mode();
  return error != hipSuccess ? error : allocate(memory, bytes, state, on_host);
}

Allocation& allocation_at(void* memory) {
  return allocations().at(reinterpret_cast<std::uintptr_t>(memory));
}

bool is_allocation(void* memory, bool owned) {
  const auto found = allocations().find(reinterpret_cast<std::uintptr_t>(memory));
  return found != allocations().end() && found->second.owned == owned;
}

void forget(void* memory) {
  const auto found = allocations().find(reinterpret_cast<std::uintptr_t>(memory));
  if (found == allocations().end()) return;
  Allocation& allocation = found->second;
  allocation.freed = true;
  if (allocation.in_graph) return;
  if (observer() != nullptr) observer()->released(found->first);
  if (allocation.owned)
    munmap(static_cast<char*>(memory) - kMargin, allocation.bytes + 2 * kMargin);
  allocations().erase(found);
}

hipError_t release(void* memory, bool owned) {
  const auto lock = lock_api();
  if (!is_allocation(memory, owned)) return remember(hipErrorInvalidValue);
  if (const hipError_t error = check_capture_mode(); error != hipSuccess) return error;
  finish_queued_work();
  forget(memory);
  return has_fault() ? remember(hipErrorLaunchFailure) : hipSuccess;
}

// Each launch of the graph gets the same address, with nothing written there.
hipError_t capture_allocation(void* memory, std::size_t bytes, hipStream_t stream) {
  allocation_at(memory).in_graph = true;
  const std::shared_ptr<void> held(memory, [](void* unheld) {
    allocation_at(unheld).in_graph = false;
    if (allocation_at(unheld).freed) forget(unheld);
  });
  return enqueue(stream, [held, bytes] {
    poison(held.get(), bytes);
    if (observer() == nullptr) return;
    observer()->allocated({reinterpret_cast<std::uintptr_t>(held.get()), bytes}, kMargin,
                          MemoryState::kUndefined);
  });
}

}  // namespace

Placement placement(const void* memory, std::size_t bytes) {
  if (is_reserved(memory))
    return is_mapped(memory, bytes) ? Placement::kDevice : Placement::kOverrun;
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  auto found = allocations().upper_bound(address);
  if (found == allocations().begin()) return Placement::kPageable;
  --found;
  const AddressRange range{found->first, found->second.bytes};
  if (range.contains(address, bytes)) return Placement::kDevice;
  const bool starts_there = found->second.owned && address < range.end() + kMargin;
  return starts_there ? Placement::kOverrun : Placement::kPageable;
}

bool is_host_memory(const void* memory) {
  if (is_reserved(memory)) return false;
  return placement(memory, 1) == Placement::kPageable ||
         std::prev(allocations().upper_bound(reinterpret_cast<std::uintptr_t>(memory)))
             ->second.on_host;
}

hipError_t mark(void* memory, std::size_t bytes, MemoryState state, const std::string& label,
                hipStream_t stream) {
  if (observer() == nullptr || bytes == 0) return hipSuccess;
  const auto lock = lock_api();
  if (!is_reserved(memory, bytes) && placement(memory, bytes) != Placement::kDevice)
    return remember(hipErrorInvalidValue);
  const AddressRange range{reinterpret_cast<std::uintptr_t>(memory), bytes};
  return enqueue(stream, [=] { observer()->marked(range, state, label); });
}

}  // namespace hipemu

using hipemu::MemoryState;
using hipemu::remember;

hipError_t hipMalloc(void** memory, std::size_t bytes) {
  return hipemu::allocate_now(memory, bytes, MemoryState::kUndefined);
}

// The host writes to these two directly, where the sanitizer does not look.
hipError_t hipMallocManaged(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return hipemu::allocate_now(memory, bytes, MemoryState::kDefined);
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return hipemu::allocate_now(memory, bytes, MemoryState::kDefined, true);
}

hipError_t hipHostAlloc(void** memory, std::size_t bytes, unsigned flags) {
  return hipHostMalloc(memory, bytes, flags);
}

hipError_t hipMallocHost(void** memory, std::size_t bytes) { return hipHostMalloc(memory, bytes); }

hipError_t hipMallocPitch(void** memory, std::size_t* pitch, std::size_t row_bytes,
                          std::size_t rows) {
  *pitch = (row_bytes + 255) / 256 * 256;
  return hipMalloc(memory, *pitch * rows);
}

hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t stream) {
  const auto lock = hipemu::lock_api();
  const hipError_t error = hipemu::allocate(memory, bytes, MemoryState::kUndefined);
  if (error != hipSuccess || bytes == 0 || !hipemu::is_capturing(stream)) return error;
  return hipemu::capture_allocation(*memory, bytes, stream);
}

hipError_t hipExtMallocWithFlags(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return hipMalloc(memory, bytes);
}

hipError_t hipFree(void* memory) {
  return memory == nullptr ? hipSuccess : hipemu::release(memory, true);
}

hipError_t hipFreeAsync(void* memory, hipStream_t stream) {
  if (memory == nullptr) return hipSuccess;
  const auto lock = hipemu::lock_api();
  if (!hipemu::is_allocation(memory, true)) return remember(hipErrorInvalidValue);
  if (hipemu::is_capturing(stream)) {
    // A graph can free only what a graph allocates.
    if (!hipemu::allocation_at(memory).in_graph) return remember(hipErrorInvalidValue);
  } else if (!hipemu::in_dry_run()) {
    return hipemu::enqueue(stream, [memory] { hipemu::forget(memory); });
  }
  hipemu::forget(memory);
  return hipSuccess;
}

hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipFreeHost(void* memory) { return hipFree(memory); }

hipError_t hipHostRegister(void* host, std::size_t bytes, unsigned /*flags*/) {
  const auto lock = hipemu::lock_api();
  const auto begin = reinterpret_cast<std::uintptr_t>(host);
  if (host == nullptr || bytes == 0 ||
      !hipemu::allocations().emplace(begin, hipemu::Allocation{bytes, false, true}).second) {
    return remember(hipErrorInvalidValue);
  }
  if (auto* observer = hipemu::observer()) {
    observer->allocated({begin, bytes}, 0, MemoryState::kDefined);
  }
  return hipSuccess;
}

hipError_t hipHostUnregister(void* host) { return hipemu::release(host, false); }

hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  *device = host;
  return hipSuccess;
}
