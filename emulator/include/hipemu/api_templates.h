// The typed overloads and aliases of HIP's host API. Part of <hip/hip_runtime_api.h>.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <type_traits>

template <class Value>
hipError_t hipMalloc(Value** memory, std::size_t bytes) {
  return hipMalloc((void**)memory, bytes);
}
template <class Value>
hipError_t hipMallocManaged(Value** memory, std::size_t bytes, unsigned flags = 1) {
  return hipMallocManaged((void**)memory, bytes, flags);
}
template <class Value>
hipError_t hipMallocAsync(Value** memory, std::size_t bytes, hipStream_t stream) {
  return hipMallocAsync((void**)memory, bytes, stream);
}
template <class Value>
hipError_t hipHostMalloc(Value** memory, std::size_t bytes, unsigned flags = 0) {
  return hipHostMalloc((void**)memory, bytes, flags);
}
template <class Value>
hipError_t hipHostAlloc(Value** memory, std::size_t bytes, unsigned flags = 0) {
  return hipHostMalloc((void**)memory, bytes, flags);
}
template <class Value>
hipError_t hipMallocHost(Value** memory, std::size_t bytes) {
  return hipHostMalloc((void**)memory, bytes, 0);
}

namespace hipemu {

/// A __device__ or __constant__ variable is named by itself, or by its address.
template <class Symbol>
const void* handle_of(Symbol&& symbol) {
  if constexpr (std::is_pointer_v<Symbol>) {
    return (const void*)symbol;
  } else {
    return (const void*)&symbol;
  }
}

}  // namespace hipemu

template <class Symbol>
hipError_t hipMemcpyToSymbolAsync(Symbol&& symbol, const void* from, std::size_t bytes,
                                  std::size_t offset = 0,
                                  hipMemcpyKind kind = hipMemcpyHostToDevice,
                                  hipStream_t stream = nullptr) {
  return hipMemcpyToSymbolAsync(hipemu::handle_of(static_cast<Symbol&&>(symbol)), from, bytes,
                                offset, kind, stream);
}
template <class Symbol>
hipError_t hipMemcpyFromSymbolAsync(void* to, Symbol&& symbol, std::size_t bytes,
                                    std::size_t offset = 0,
                                    hipMemcpyKind kind = hipMemcpyDeviceToHost,
                                    hipStream_t stream = nullptr) {
  return hipMemcpyFromSymbolAsync(to, hipemu::handle_of(static_cast<Symbol&&>(symbol)), bytes,
                                  offset, kind, stream);
}
template <class Symbol>
hipError_t hipMemcpyToSymbol(Symbol&& symbol, const void* from, std::size_t bytes,
                             std::size_t offset = 0, hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol(hipemu::handle_of(static_cast<Symbol&&>(symbol)), from, bytes, offset,
                           kind);
}
template <class Symbol>
hipError_t hipMemcpyFromSymbol(void* to, Symbol&& symbol, std::size_t bytes, std::size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, hipemu::handle_of(static_cast<Symbol&&>(symbol)), bytes, offset,
                             kind);
}
template <class Symbol>
hipError_t hipGetSymbolAddress(void** address, Symbol&& symbol) {
  return hipGetSymbolAddress(address, hipemu::handle_of(static_cast<Symbol&&>(symbol)));
}
template <class Symbol>
hipError_t hipGetSymbolSize(std::size_t* bytes, Symbol&& symbol) {
  return hipGetSymbolSize(bytes, hipemu::handle_of(static_cast<Symbol&&>(symbol)));
}

template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           std::size_t lds_bytes = 0, hipStream_t stream = nullptr) {
  return hipLaunchKernel((const void*)kernel, grid, block, arguments, lds_bytes, stream);
}
template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute attribute,
                               int value) {
  return hipFuncSetAttribute((const void*)kernel, attribute, value);
}
template <class... Parameters>
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return hipFuncGetAttributes(attributes, (const void*)kernel);
}
template <class... Parameters>
hipError_t hipFuncSetCacheConfig(void (*kernel)(Parameters...), hipFuncCache_t preference) {
  return hipFuncSetCacheConfig((const void*)kernel, preference);
}
template <class... Parameters>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void (*kernel)(Parameters...),
                                                        int threads, std::size_t lds_bytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads,
                                                      lds_bytes);
}
