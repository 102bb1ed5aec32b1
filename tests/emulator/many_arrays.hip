// Blocks can wait for each other in a program whose __shared__ arrays exceed a thread's usual
// stack.
#include <hip/hip_runtime.h>

#include <utility>

template <int kIndex>
__device__ void use_own_array() {
  __shared__ volatile int cell;
  cell = kIndex;
}

template <int... kIndices>
__global__ void meet(unsigned* arrived, std::integer_sequence<int, kIndices...>) {
  (use_own_array<kIndices>(), ...);
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) continue;
}

int main() {
  unsigned* arrived = nullptr;
  if (hipMalloc(&arrived, sizeof *arrived) != hipSuccess) return 1;
  if (hipMemset(arrived, 0, sizeof *arrived) != hipSuccess) return 1;
  hipLaunchKernelGGL(meet, 4, 1, 0, nullptr, arrived, std::make_integer_sequence<int, 160>());
  return hipDeviceSynchronize() == hipSuccess ? 0 : 1;
}
