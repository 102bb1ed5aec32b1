// Sparse memory on a GPU, through its driver's calls for virtual memory.
#include <map>
#include <utility>
#include <vector>

#include "runtime.hpp"

#if defined(__HIP_PLATFORM_NVIDIA__)
#include <cuda.h>
#endif

namespace gemmgate::runtime {
namespace {

using std::uint64_t;

// HIP copies CUDA's calls, so that only their names and types differ. Each returns 0 for success.
#if defined(__HIP_PLATFORM_NVIDIA__)

using Address = CUdeviceptr;
using Handle = CUmemGenericAllocationHandle;
using Properties = CUmemAllocationProp;
using Access = CUmemAccessDesc;
constexpr auto kPinned = CU_MEM_ALLOCATION_TYPE_PINNED;
constexpr auto kOnDevice = CU_MEM_LOCATION_TYPE_DEVICE;
constexpr auto kReadWrite = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
constexpr auto kSmallestPage = CU_MEM_ALLOC_GRANULARITY_MINIMUM;

// A plug-in must load on a machine with no driver, so it asks the runtime for the driver's calls.
template <class Function, class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
  const cudaError_t error = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  if (error != cudaSuccess) static_cast<void>(cudaGetLastError());
  if (function == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  return reinterpret_cast<Function*>(function)(arguments...);
}
#define GEMMGATE_DRIVER(call, ...) call_driver<decltype(cu##call)>("cu" #call, __VA_ARGS__)

#else

using Address = void*;
using Handle = hipMemGenericAllocationHandle_t;
using Properties = hipMemAllocationProp;
using Access = hipMemAccessDesc;
constexpr auto kPinned = hipMemAllocationTypePinned;
constexpr auto kOnDevice = hipMemLocationTypeDevice;
constexpr auto kReadWrite = hipMemAccessFlagsProtReadWrite;
constexpr auto kSmallestPage = hipMemAllocationGranularityMinimum;

#define GEMMGATE_DRIVER(call, ...) static_cast<int>(hip##call(__VA_ARGS__))

#endif

struct Reservation {
  uint64_t bytes = 0;
  std::vector<std::pair<Address, uint64_t>> mappings;
};

// By the address at which each starts.
std::map<char*, Reservation>& reservations() {
  static std::map<char*, Reservation> all;
  return all;
}

Properties device_memory() {
  Properties properties = {};
  properties.type = kPinned;
  properties.location.type = kOnDevice;
  static_cast<void>(hipGetDevice(&properties.location.id));
  return properties;
}

int check_driver(int error, const char* action, int failure = GEMMGATE_FAILED) {
  if (error == 0) return GEMMGATE_OK;
#if !defined(__HIP_PLATFORM_NVIDIA__)
  static_cast<void>(hipGetLastError());
#endif
  return refuse(std::string(action) + " failed with the driver's error " + std::to_string(error),
                failure);
}

}  // namespace

int reserve_on_gpu(uint64_t bytes, void** range, uint64_t* page_bytes) {
  const Properties properties = device_memory();
  std::size_t page = 0;
  Address start = {};
  int error = GEMMGATE_DRIVER(MemGetAllocationGranularity, &page, &properties, kSmallestPage);
  if (error == 0) {
    bytes = (bytes + page - 1) / page * page;
    error = GEMMGATE_DRIVER(MemAddressReserve, &start, bytes, page, Address{}, 0);
  }
  if (error != 0) return check_driver(error, "reserving addresses", GEMMGATE_DECLINED);
  *range = reinterpret_cast<void*>(start);
  *page_bytes = page;
  reservations()[static_cast<char*>(*range)].bytes = bytes;
  return GEMMGATE_OK;
}

int map_on_gpu(void* first_page, uint64_t bytes) {
  const auto next = reservations().upper_bound(static_cast<char*>(first_page));
  if (next == reservations().begin()) return refuse("those addresses are not reserved");
  const auto start = reinterpret_cast<Address>(first_page);
  const Properties properties = device_memory();
  Handle memory = {};
  int error = GEMMGATE_DRIVER(MemCreate, &memory, bytes, &properties, 0);
  if (error != 0) return check_driver(error, "allocating pages");
  error = GEMMGATE_DRIVER(MemMap, start, bytes, 0, memory, 0);
  static_cast<void>(GEMMGATE_DRIVER(MemRelease, memory));  // the mapping keeps it alive
  if (error == 0) {
    std::prev(next)->second.mappings.emplace_back(start, bytes);
    const Access access = {properties.location, kReadWrite};
    error = GEMMGATE_DRIVER(MemSetAccess, start, bytes, &access, 1);
  }
  return check_driver(error, "mapping pages");
}

int unreserve_on_gpu(void* range) {
  const auto found = reservations().find(static_cast<char*>(range));
  if (found == reservations().end()) return refuse("those addresses are not reserved");
  const Reservation reservation = std::move(found->second);
  reservations().erase(found);
  // Unlike hipFree, unmapping does not wait for the work that still uses the pages.
  if (const int status = check(hipDeviceSynchronize(), "the kernel"); status != GEMMGATE_OK)
    return status;
  int error = 0;
  for (const auto& [start, bytes] : reservation.mappings) {
    if (error == 0) error = GEMMGATE_DRIVER(MemUnmap, start, bytes);
  }
  if (error == 0)
    error = GEMMGATE_DRIVER(MemAddressFree, reinterpret_cast<Address>(range), reservation.bytes);
  return check_driver(error, "freeing addresses");
}

}  // namespace gemmgate::runtime
