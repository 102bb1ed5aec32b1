// A launch between two events.
#pragma once

#include <hip/hip_runtime.h>

template <class... Parameters, class... Arguments>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block, unsigned lds_bytes,
                           hipStream_t stream, hipEvent_t start, hipEvent_t stop,
                           unsigned /*flags*/, Arguments... arguments) {
  if (start != nullptr) static_cast<void>(hipEventRecord(start, stream));
  hipLaunchKernelGGL(kernel, grid, block, lds_bytes, stream, arguments...);
  if (stop != nullptr) static_cast<void>(hipEventRecord(stop, stream));
}
