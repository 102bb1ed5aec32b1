// Files of kernels often include hipBLAS without calling it. The emulator cannot run its GEMMs, so
// a call does not compile.
#pragma once

using hipblasHandle_t = void*;
