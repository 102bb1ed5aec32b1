// Stands in for PyTorch's devices and streams. A plug-in has one device, so its guards do nothing.
#pragma once

#include <gemmgate/stand_ins/torch_numbers.hpp>

#define C10_HIP_CHECK(call)                                               \
  do {                                                                    \
    const auto c10_status = static_cast<hipError_t>(call);                \
    TORCH_CHECK(c10_status == hipSuccess, hipGetErrorString(c10_status)); \
  } while (false)
#define C10_CUDA_CHECK C10_HIP_CHECK
#define AT_CUDA_CHECK C10_HIP_CHECK
#define STD_CUDA_CHECK C10_HIP_CHECK
#define TORCH_ERROR_CODE_CHECK C10_HIP_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK() C10_HIP_CHECK(hipGetLastError())
#define C10_CUDA_KERNEL_LAUNCH_CHECK C10_HIP_KERNEL_LAUNCH_CHECK
#define STD_CUDA_KERNEL_LAUNCH_CHECK C10_HIP_KERNEL_LAUNCH_CHECK

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's.
namespace c10 {

/// There is no kCPU, so that code which wants a tensor on the host does not compile.
enum class DeviceType : std::int8_t { CUDA, HIP = CUDA };
inline constexpr DeviceType kCUDA = DeviceType::CUDA;
using DeviceIndex = std::int8_t;

struct Device {
  Device(DeviceType = kCUDA, int = 0) {}
  static DeviceType type() { return kCUDA; }
  static DeviceIndex index() { return 0; }
  static bool is_cuda() { return true; }
  bool operator==(Device) const { return true; }
  bool operator!=(Device) const { return false; }
};

struct DeviceGuard {
  template <class... Where>
  explicit DeviceGuard(const Where&...) {}
};

namespace hip {

class HIPStream {
 public:
  HIPStream(hipStream_t stream = nullptr) : stream_(stream) {}
  operator hipStream_t() const { return stream_; }
  hipStream_t stream() const { return stream_; }
  void synchronize() const { C10_HIP_CHECK(hipStreamSynchronize(stream_)); }

 private:
  hipStream_t stream_;
};

inline thread_local hipStream_t current_stream = nullptr;

inline HIPStream getCurrentHIPStream(int = 0) { return current_stream; }
inline void setCurrentHIPStream(HIPStream stream) { current_stream = stream; }
inline void synchronize() { C10_HIP_CHECK(hipDeviceSynchronize()); }
inline DeviceIndex current_device() { return 0; }

/// It asks each time, because the gate varies the count of compute units.
inline hipDeviceProp_t* getCurrentDeviceProperties() {
  static thread_local hipDeviceProp_t properties;
  C10_HIP_CHECK(hipGetDeviceProperties(&properties, 0));
  return &properties;
}
inline hipDeviceProp_t* getDeviceProperties(int) { return getCurrentDeviceProperties(); }

// The same under the names that sources have before and after hipify.
using CUDAStream = HIPStream;
using HIPStreamMasqueradingAsCUDA = HIPStream;
using CUDAGuard = DeviceGuard;
using HIPGuard = DeviceGuard;
using HIPGuardMasqueradingAsCUDA = DeviceGuard;
using OptionalCUDAGuard = DeviceGuard;
using OptionalHIPGuard = DeviceGuard;
using OptionalHIPGuardMasqueradingAsCUDA = DeviceGuard;
inline HIPStream getCurrentCUDAStream(int = 0) { return current_stream; }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(int = 0) { return current_stream; }

}  // namespace hip

namespace cuda {
using namespace hip;
}  // namespace cuda

}  // namespace c10
// NOLINTEND(readability-identifier-naming)

inline int aoti_torch_get_current_cuda_stream(int, void** stream) {
  *stream = c10::hip::current_stream;
  return 0;
}
/// A plug-in has no BLAS library.
inline int torch_get_current_cuda_blas_handle(void**) { return hipErrorNotSupported; }
