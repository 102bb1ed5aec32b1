// Device memory is host memory that the emulator keeps a list of.
#include <hipemu/control.h>
#include <sys/mman.h>

#include <cstring>
#include <map>

#include "emulator/runtime/dry_run.hpp"
#include "emulator/runtime/host.hpp"
#include "emulator/runtime/observer.hpp"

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
};

std::map<std::uintptr_t, Allocation>& allocations() {
  static auto* const instance = new std::map<std::uintptr_t, Allocation>;
  return *instance;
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
  if (state == MemoryState::kUndefined && bytes <= kMostPoisoned && !in_dry_run()) {
    std::memset(*memory, kPoisonByte, bytes);
  }
  const auto begin = reinterpret_cast<std::uintptr_t>(*memory);
  allocations()[begin] = {bytes, true, on_host};
  if (observer() != nullptr) observer()->allocated({begin, bytes}, kMargin, state);
  return hipSuccess;
}

bool is_allocation(void* memory, bool owned) {
  const auto found = allocations().find(reinterpret_cast<std::uintptr_t>(memory));
  return found != allocations().end() && found->second.owned == owned;
}

void forget(void* memory) {
  const auto node = allocations().extract(reinterpret_cast<std::uintptr_t>(memory));
  if (!node) return;
  if (observer() != nullptr) observer()->released(node.key());
  if (node.mapped().owned) {
    munmap(static_cast<char*>(memory) - kMargin, node.mapped().bytes + 2 * kMargin);
  }
}

hipError_t release(void* memory, bool owned) {
  const auto lock = lock_api();
  if (!is_allocation(memory, owned)) return remember(hipErrorInvalidValue);
  const hipError_t error = hipDeviceSynchronize();
  forget(memory);
  return error;
}

}  // namespace

Placement placement(const void* memory, std::size_t bytes) {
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
  return placement(memory, 1) == Placement::kPageable ||
         std::prev(allocations().upper_bound(reinterpret_cast<std::uintptr_t>(memory)))
             ->second.on_host;
}

hipError_t mark(void* memory, std::size_t bytes, MemoryState state, const std::string& label,
                hipStream_t stream) {
  if (observer() == nullptr || bytes == 0) return hipSuccess;
  const auto lock = lock_api();
  if (placement(memory, bytes) != Placement::kDevice) return remember(hipErrorInvalidValue);
  const AddressRange range{reinterpret_cast<std::uintptr_t>(memory), bytes};
  return enqueue(stream, [=] { observer()->marked(range, state, label); });
}

}  // namespace hipemu

using hipemu::MemoryState;
using hipemu::remember;

hipError_t hipMalloc(void** memory, std::size_t bytes) {
  return hipemu::allocate(memory, bytes, MemoryState::kUndefined);
}

// The host writes to these two directly, where the sanitizer does not look.
hipError_t hipMallocManaged(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return hipemu::allocate(memory, bytes, MemoryState::kDefined);
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return hipemu::allocate(memory, bytes, MemoryState::kDefined, true);
}

hipError_t hipMallocPitch(void** memory, std::size_t* pitch, std::size_t row_bytes,
                          std::size_t rows) {
  *pitch = (row_bytes + 255) / 256 * 256;
  return hipMalloc(memory, *pitch * rows);
}

hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t /*stream*/) {
  return hipMalloc(memory, bytes);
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
  if (hipemu::in_dry_run()) return hipFree(memory);
  return hipemu::enqueue(stream, [memory] { hipemu::forget(memory); });
}

hipError_t hipHostFree(void* memory) { return hipFree(memory); }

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
