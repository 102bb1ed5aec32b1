// Chooses the matrix instructions of an AMD GPU. The weights are always their second operand.
//
// Clang compiles a file once for each GPU, and once for the host, where it defines no GPU's macros.
// The host gets RDNA4's header, so a launch's threads and LDS must suit every GPU as they are.
#pragma once

#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#include "kernels/device/matrix_cdna.hpp"
#elif defined(__GFX11__)
#include "kernels/device/matrix_rdna3.hpp"
#elif defined(__GFX12__) || !defined(__HIP_DEVICE_COMPILE__)
#include "kernels/device/matrix_rdna4.hpp"
#else
#error "the bundled kernels need gfx90a, gfx942, gfx950, gfx11 or gfx12"
#endif

namespace gemmgate::kernels {

using HalfPair = _Float16 __attribute__((ext_vector_type(2)));

}  // namespace gemmgate::kernels
