// The kernels and variables that were compiled into this program or library.
#pragma once

#include <hipemu/core.h>

#include <span>

namespace hipemu {

/// One for each source file.
std::span<const Module> modules();

/// By the address that host code has for it. Null if there is none.
const Kernel* find_kernel(const void* handle);
const Variable* find_variable(const void* handle);

/// Such as "gemm<2, float>". No two kernels have the same name, and it lives as long as the
/// process.
const char* kernel_name(const Kernel* kernel);

}  // namespace hipemu
