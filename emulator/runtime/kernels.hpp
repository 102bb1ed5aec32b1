// The kernels that were compiled into this program or library, and their names.
#pragma once

#include <hipemu/launch.h>

namespace hipemu {

/// Such as "gemm<2, float>". No two kernels have the same name, and it lives as long as the
/// process.
const char* kernel_name(const Kernel* kernel);

/// Which kernel `closure` calls. None of the kernel's body runs.
const Kernel* identify(const Closure& closure);

/// A kernel has been entered by host code. That ends the process, unless identify() called it.
void enter_from_host(const Kernel& kernel);

}  // namespace hipemu
