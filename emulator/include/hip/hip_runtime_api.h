// HIP's host API on the emulator. Names, values and layouts are HIP's, so the runtime also serves
// sources that were compiled with AMD's headers.
#pragma once

#include <hip/hip_version.h>
#include <hipemu/common.h>
#include <hipemu/device_properties.h>

#include <cstddef>
#include <cstdint>

#define HIPEMU_ERRORS(ROW)                                                              \
  ROW(hipSuccess, 0, "no error")                                                        \
  ROW(hipErrorInvalidValue, 1, "invalid argument")                                      \
  ROW(hipErrorOutOfMemory, 2, "out of memory")                                          \
  ROW(hipErrorNotInitialized, 3, "initialization error")                                \
  ROW(hipErrorInvalidConfiguration, 9, "invalid configuration argument")                \
  ROW(hipErrorInvalidPitchValue, 12, "invalid pitch argument")                          \
  ROW(hipErrorInvalidSymbol, 13, "invalid device symbol")                               \
  ROW(hipErrorInvalidDevicePointer, 17, "invalid device pointer")                       \
  ROW(hipErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")          \
  ROW(hipErrorInsufficientDriver, 35, "driver version is insufficient")                 \
  ROW(hipErrorInvalidDeviceFunction, 98, "invalid device function")                     \
  ROW(hipErrorNoDevice, 100, "no device is detected")                                   \
  ROW(hipErrorInvalidDevice, 101, "invalid device ordinal")                             \
  ROW(hipErrorInvalidHandle, 400, "invalid resource handle")                            \
  ROW(hipErrorIllegalState, 401, "the operation is not allowed in this state")          \
  ROW(hipErrorNotReady, 600, "device not ready")                                        \
  ROW(hipErrorIllegalAddress, 700, "an illegal memory access was encountered")          \
  ROW(hipErrorLaunchOutOfResources, 701, "too many resources for launch")               \
  ROW(hipErrorLaunchFailure, 719, "unspecified launch failure")                         \
  ROW(hipErrorNotSupported, 801, "the emulator does not support this operation")        \
  ROW(hipErrorStreamCaptureUnsupported, 900, "operation not permitted while capturing") \
  ROW(hipErrorStreamCaptureInvalidated, 901, "an earlier call invalidated the capture") \
  ROW(hipErrorStreamCaptureMerge, 902, "two captures would be merged")                  \
  ROW(hipErrorStreamCaptureUnmatched, 903, "the capture began on another stream")       \
  ROW(hipErrorStreamCaptureUnjoined, 904, "a forked stream was not joined")             \
  ROW(hipErrorStreamCaptureIsolation, 905, "a capture waits for uncaptured work")       \
  ROW(hipErrorStreamCaptureImplicit, 906, "the null stream was used while capturing")   \
  ROW(hipErrorCapturedEvent, 907, "the event was recorded in a capture")                \
  ROW(hipErrorStreamCaptureWrongThread, 908, "the capture began on another thread")     \
  ROW(hipErrorUnknown, 999, "unknown error")

enum hipError_t {
#define HIPEMU_ENUMERATOR(name, value, text) name = (value),
  HIPEMU_ERRORS(HIPEMU_ENUMERATOR)
#undef HIPEMU_ENUMERATOR
      hipErrorMemoryAllocation = hipErrorOutOfMemory,
  hipErrorInvalidResourceHandle = hipErrorInvalidHandle
};

struct dim3 {
  constexpr dim3(std::uint32_t width = 1, std::uint32_t height = 1, std::uint32_t depth = 1)
      : x(width), y(height), z(depth) {}
  std::uint32_t x, y, z;
};

using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;
using hipGraphNode_t = struct hipGraphNode*;
using hipDeviceptr_t = void*;
using hipDevice_t = int;
using hipHostFn_t = void (*)(void*);

#define hipStreamDefault 0U
#define hipStreamNonBlocking 1U
#define hipStreamLegacy (reinterpret_cast<hipStream_t>(1))
#define hipStreamPerThread (reinterpret_cast<hipStream_t>(2))
#define hipEventDefault 0U
#define hipEventBlockingSync 1U
#define hipEventDisableTiming 2U
#define hipHostMallocDefault 0U
#define hipHostMallocPortable 1U
#define hipHostMallocMapped 2U
#define hipHostMallocCoherent 0x40000000U
#define hipHostMallocNonCoherent 0x80000000U
#define hipHostRegisterDefault 0U
#define hipHostRegisterPortable 1U
#define hipHostRegisterMapped 2U
#define hipMemAttachGlobal 1U
#define hipDeviceMallocDefault 0U
#define hipDeviceMallocFinegrained 1U
#define hipDeviceMallocUncached 3U
#define HIP_SYMBOL(symbol) symbol

enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault
};
enum hipStreamCaptureMode {
  hipStreamCaptureModeGlobal,
  hipStreamCaptureModeThreadLocal,
  hipStreamCaptureModeRelaxed
};
enum hipStreamCaptureStatus {
  hipStreamCaptureStatusNone,
  hipStreamCaptureStatusActive,
  hipStreamCaptureStatusInvalidated
};
enum hipFuncAttribute {
  hipFuncAttributeMaxDynamicSharedMemorySize = 8,
  hipFuncAttributePreferredSharedMemoryCarveout = 9
};
enum hipFuncCache_t {
  hipFuncCachePreferNone,
  hipFuncCachePreferShared,
  hipFuncCachePreferL1,
  hipFuncCachePreferEqual
};

extern "C" {

// Errors.
hipError_t hipGetLastError();
hipError_t hipPeekAtLastError();
const char* hipGetErrorName(hipError_t error);
const char* hipGetErrorString(hipError_t error);

// The device.
hipError_t hipInit(unsigned flags);
hipError_t hipGetDeviceCount(int* count);
hipError_t hipGetDevice(int* device);
hipError_t hipSetDevice(int device);
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device);
hipError_t hipDriverGetVersion(int* version);
hipError_t hipRuntimeGetVersion(int* version);
hipError_t hipDeviceSynchronize();
hipError_t hipDeviceReset();
hipError_t hipMemGetInfo(std::size_t* available, std::size_t* total);

// Memory.
hipError_t hipMalloc(void** memory, std::size_t bytes);
hipError_t hipMallocManaged(void** memory, std::size_t bytes, unsigned flags = hipMemAttachGlobal);
hipError_t hipMallocPitch(void** memory, std::size_t* pitch, std::size_t row_bytes,
                          std::size_t rows);
hipError_t hipMallocAsync(void** memory, std::size_t bytes, hipStream_t stream);
hipError_t hipExtMallocWithFlags(void** memory, std::size_t bytes, unsigned flags);
hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned flags = 0);
hipError_t hipHostAlloc(void** memory, std::size_t bytes, unsigned flags = 0);
hipError_t hipMallocHost(void** memory, std::size_t bytes);
hipError_t hipFree(void* memory);
hipError_t hipFreeAsync(void* memory, hipStream_t stream);
hipError_t hipHostFree(void* memory);
hipError_t hipFreeHost(void* memory);
hipError_t hipHostRegister(void* host, std::size_t bytes, unsigned flags);
hipError_t hipHostUnregister(void* host);
hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned flags);

hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind);
hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream = nullptr);
hipError_t hipMemcpyWithStream(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream);
hipError_t hipMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                       std::size_t row_bytes, std::size_t rows, hipMemcpyKind kind);
hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                            std::size_t from_pitch, std::size_t row_bytes, std::size_t rows,
                            hipMemcpyKind kind, hipStream_t stream = nullptr);
hipError_t hipMemcpyHtoD(void* to, const void* from, std::size_t bytes);
hipError_t hipMemcpyDtoH(void* to, const void* from, std::size_t bytes);
hipError_t hipMemcpyDtoD(void* to, const void* from, std::size_t bytes);
hipError_t hipMemset(void* memory, int value, std::size_t bytes);
hipError_t hipMemsetAsync(void* memory, int value, std::size_t bytes, hipStream_t stream = nullptr);
hipError_t hipMemset2D(void* memory, std::size_t pitch, int value, std::size_t row_bytes,
                       std::size_t rows);
hipError_t hipMemset2DAsync(void* memory, std::size_t pitch, int value, std::size_t row_bytes,
                            std::size_t rows, hipStream_t stream = nullptr);
hipError_t hipMemsetD16(void* memory, unsigned short value, std::size_t count);
hipError_t hipMemsetD16Async(void* memory, unsigned short value, std::size_t count,
                             hipStream_t stream = nullptr);
hipError_t hipMemsetD32(void* memory, int value, std::size_t count);
hipError_t hipMemsetD32Async(void* memory, int value, std::size_t count,
                             hipStream_t stream = nullptr);

// Streams and events.
hipError_t hipStreamCreate(hipStream_t* stream);
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority);
hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0);
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data);
hipError_t hipEventCreate(hipEvent_t* event);
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream = nullptr);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop);

// Graphs, which only stream capture can make.
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode);
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status);
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode);
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph);
hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t* node,
                               char* log, std::size_t log_bytes);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long flags);
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream);
hipError_t hipGraphExecDestroy(hipGraphExec_t executable);
hipError_t hipGraphDestroy(hipGraph_t graph);

// Kernels and device variables, by the address that host code has for them.
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, std::size_t lds_bytes = 0,
                                      hipStream_t stream = nullptr);
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                           std::size_t lds_bytes = 0, hipStream_t stream = nullptr);
hipError_t hipFuncSetAttribute(const void* kernel, hipFuncAttribute attribute, int value);
hipError_t hipFuncSetCacheConfig(const void* kernel, hipFuncCache_t preference);
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* kernel);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                        int threads, std::size_t lds_bytes);
hipError_t hipGetSymbolAddress(void** address, const void* symbol);
hipError_t hipGetSymbolSize(std::size_t* bytes, const void* symbol);
hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                             std::size_t offset = 0, hipMemcpyKind kind = hipMemcpyHostToDevice);
hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes,
                                  std::size_t offset = 0,
                                  hipMemcpyKind kind = hipMemcpyHostToDevice,
                                  hipStream_t stream = nullptr);
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                               std::size_t offset = 0, hipMemcpyKind kind = hipMemcpyDeviceToHost);
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                    std::size_t offset = 0,
                                    hipMemcpyKind kind = hipMemcpyDeviceToHost,
                                    hipStream_t stream = nullptr);
}

#include <hipemu/api_templates.h>
