// hipLaunchKernelGGL, and what kernel<<<...>>> is rewritten to.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hipemu/core.h>

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace hipemu {

struct LaunchShape {
  LaunchShape(dim3 blocks, dim3 threads, std::size_t lds_bytes = 0, hipStream_t queue = nullptr)
      : grid(blocks), block(threads), dynamic_lds(lds_bytes), stream(queue) {}

  dim3 grid, block;
  std::size_t dynamic_lds;
  hipStream_t stream;
};

/// A kernel with its arguments.
struct Closure {
  void* state;
  std::size_t bytes;
  void (*run)(void* state);
  void (*destroy)(void* state);
};

/// Takes over `closure`.
hipError_t launch(const LaunchShape& shape, Closure closure);

/// Where each GPU thread starts. emulator/rewrite/host_code.cpp knows device code by this name.
template <class Call>
void run_device_code(void* call) {
  (*static_cast<Call*>(call))();
}

template <class Function, class... Arguments>
hipError_t launch_call(const LaunchShape& shape, Function function, Arguments... arguments) {
  auto call = [=]() mutable { function(arguments...); };
  using Call = decltype(call);
  return launch(shape, {new Call(std::move(call)), sizeof(Call), run_device_code<Call>,
                        [](void* state) { delete static_cast<Call*>(state); }});
}

/// For a kernel whose instantiation or overload depends on the arguments.
template <class Caller>
struct DeducingLauncher {
  template <class... Arguments>
  void operator()(Arguments&&... arguments) const {
    launch_call(shape, caller, std::forward<Arguments>(arguments)...);
  }

  LaunchShape shape;
  Caller caller;
};

/// For a known kernel. Arguments convert at the launch, so NULL and braced lists work.
template <class Caller, class... Parameters>
struct TypedLauncher {
  void operator()(Parameters... arguments) const { launch_call(shape, kernel, arguments...); }

  // The kernel has default arguments.
  template <class... Arguments,
            std::enable_if_t<(sizeof...(Arguments) < sizeof...(Parameters)), int> = 0>
  void operator()(Arguments&&... arguments) const {
    launch_call(shape, caller, std::forward<Arguments>(arguments)...);
  }

  LaunchShape shape;
  Caller caller;
  void (*kernel)(Parameters...);
};

struct KernelProbe {
  template <class... Parameters>
  static auto address(void (*kernel)(Parameters...)) -> void (*)(Parameters...) {
    return kernel;
  }
};

template <class Caller, class... Parameters>
TypedLauncher<Caller, Parameters...> typed_launcher(const LaunchShape& shape, Caller caller,
                                                    void (*kernel)(Parameters...)) {
  return {shape, caller, kernel};
}

template <class Resolver, class Caller>
auto launcher(Resolver resolver, Caller caller, const LaunchShape& shape) {
  if constexpr (std::is_invocable_v<Resolver, KernelProbe>) {
    return typed_launcher(shape, caller, resolver(KernelProbe{}));
  } else {
    return DeducingLauncher<Caller>{shape, caller};
  }
}

template <class... Parameters, std::size_t... kIndex>
hipError_t launch_packed(const LaunchShape& shape, void (*kernel)(Parameters...),
                         [[maybe_unused]] void** arguments, std::index_sequence<kIndex...>) {
  return launch_call(shape, kernel, *static_cast<Parameters*>(arguments[kIndex])...);
}

}  // namespace hipemu

// emulator/rewrite/launches.cpp writes the same two lambdas.
#define HIPEMU_KERNEL(...)                                                \
  [&](auto hipemu_probe) -> decltype(hipemu_probe.address(__VA_ARGS__)) { \
    return hipemu_probe.address(__VA_ARGS__);                             \
  },                                                                      \
      [=](auto&... hipemu_arguments) -> void { __VA_ARGS__(hipemu_arguments...); }

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIPEMU_LAUNCH(kernel, grid, block, lds_bytes, stream, ...) \
  ::hipemu::launcher(HIPEMU_KERNEL kernel,                         \
                     ::hipemu::LaunchShape(grid, block, lds_bytes, stream))(__VA_ARGS__)
#define hipLaunchKernelGGL(kernel, ...) HIPEMU_LAUNCH((kernel), __VA_ARGS__)

template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           std::size_t lds_bytes = 0, hipStream_t stream = nullptr) {
  return hipemu::launch_packed({grid, block, lds_bytes, stream}, kernel, arguments,
                               std::index_sequence_for<Parameters...>{});
}
hipError_t hipLaunchKernel(const void*, dim3, dim3, void**, std::size_t = 0, hipStream_t = nullptr)
    __attribute__((unavailable("the emulator needs the kernel's type: pass it without a cast")));
