// A kernel with its arguments, as they were at the launch.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hipemu/core.h>

#include <cstddef>
#include <vector>

namespace hipemu {

struct LaunchShape {
  dim3 grid, block;
  std::size_t dynamic_lds;
};

struct KernelLaunch {
  /// Keeps the arguments aligned.
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  const Kernel* kernel;
  LaunchShape shape;
  std::vector<Line> arguments;
};

}  // namespace hipemu
