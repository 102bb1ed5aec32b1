// Kernel headers define short macros, and may do so before they include ours. CMake defines those
// below on the command line, so this file is a test by compiling.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

#include <gemmgate/kernel.hpp>

#if defined(TM)
static_assert(A + B + C + K + M + N + TM + TN + BK + BM + BN + PAD + WN + WM + WAVE == 15);
#endif

// Kernels choose their path by these.
#if defined(__HIP_DEVICE_COMPILE__) != (defined(__gfx1201__) && defined(__GFX12__))
#error "The emulator must present a gfx1201, to the device pass alone."
#endif
