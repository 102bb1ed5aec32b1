// HIP for a machine without ROCm: thin layers over clang's builtins. Device code needs the
// emulator's build recipe; any C++17 compiler can use the host API.
#pragma once

#include <hip/hip_runtime_api.h>

#if defined(__HIP__)
#include <hipemu/atomics.h>
#include <hipemu/intrinsics.h>
#include <hipemu/language.h>
#include <hipemu/maths.h>
#include <hipemu/vector_types.h>
#include <hipemu/wave.h>
#endif
