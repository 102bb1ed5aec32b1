// Launchers that misbehave by accident, around a kernel that is right. Each configuration has one
// accident. The variable ACCIDENT picks those that happen while the plug-in loads or unloads.
#include <hip/hip_bf16.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gemmgate/kernel.hpp>

namespace {

using gemmgate::Call;

__global__ void gemm(const uint8_t* a, const uint8_t* w, const float* a_scale, const float* w_scale,
                     __hip_bfloat16* c, int k, int64_t lda, int64_t ldc) {
  const int row = blockIdx.x;
  const int column = threadIdx.x;
  float sum = 0;
  for (int i = 0; i < k; ++i) {
    sum += __builtin_amdgcn_cvt_f32_fp8(a[row * lda + i], 0) *
           __builtin_amdgcn_cvt_f32_fp8(w[column * k + i], 0);
  }
  c[row * ldc + column] = __float2bfloat16(sum * a_scale[row] * w_scale[column]);
}

__global__ void spoil(__hip_bfloat16* c, int64_t index, bool is_on) {
  if (is_on) c[index] = __float2bfloat16(NAN);
}

__global__ void wait_for_flag(int* flag) {
  while (atomicAdd(flag, 0) == 0) {
  }
}

// Every block waits for all the others, so each needs a thread and stacks of its own.
__global__ void meet(unsigned* arrived) {
  atomicAdd(arrived, 1U);
  while (atomicAdd(arrived, 0U) < gridDim.x) {
  }
}

void launch(const Call& call) {
  hipLaunchKernelGGL(gemm, call.m, call.n, 0, call.stream, call.a, call.w, call.a_scale,
                     call.w_scale, call.c, call.k, call.lda, call.ldc);
}

gemmgate::Kernel& add(const char* name, const gemmgate::Launcher& launcher = launch) {
  return gemmgate::kernel(name, launcher).m_range(1, 64).n_range(1, 40).k_range(1, 256);
}

// The tests find the child's id in child.pid.
void start_child() {
  const pid_t child = fork();
  if (child == 0) {
    sleep(600);
    _exit(0);
  }
  std::ofstream("child.pid") << child << '\n';
}

void print_lines(int count) {
  for (int line = 0; line < count; ++line) std::printf("%0999d\n", line);
}

void add_size_accidents() {
  add("size/minus-one").workspace([](auto, auto, auto) { return -1; });
  add("size/negative").workspace([](auto m, auto n, auto k) { return (k / 128 - 1) * m * n * 4; });
  add("size/huge").workspace([](auto, auto, auto) { return size_t{1} << 50; });
  add("size/counters").counters([](auto, auto, auto) { return -4; });
  add("size/crashes").workspace([](auto, auto, auto) { return std::raise(SIGFPE); });
  add("size/throws").workspace([](auto, auto, auto) -> size_t {
    throw std::runtime_error("no table");
  });
}

void add_output_accidents() {
  add("output/ordinary", [](const Call& call) {
    std::printf("launched at M = %d", static_cast<int>(call.m));
    launch(call);
  });
  add("output/flood", [](const Call& call) {
    print_lines(2000);
    launch(call);
  });
  add("output/flood-and-crash", [](const Call&) {
    print_lines(2000);
    std::puts("tile 7 is missing\ngiving up");
    std::abort();
  });
  add("output/endless", [](const Call&) {
    while (std::ferror(stdout) == 0) print_lines(1);
  });
}

void add_child_accidents() {
  add("child/forked", [](const Call& call) {
    [[maybe_unused]] static const bool once = (start_child(), true);
    launch(call);
  });
  add("child/of-a-shell", [](const Call& call) {
    [[maybe_unused]] static const int once = std::system("sleep 600 & echo $! >child.pid");
    launch(call);
  });
  add("child/and-crash", [](const Call&) {
    start_child();
    std::abort();
  });
  add("child/and-hang", [](const Call&) {
    start_child();
    pause();
  });
  add("child/returns", [](const Call& call) {
    static const pid_t child = fork();
    if (child == 0) execlp("no-such-compiler", "no-such-compiler", nullptr);
    waitpid(child, nullptr, 0);
    launch(call);
  });
}

void add_memory_accidents() {
  // The system's last resort, when it is out of memory, is this signal.
  add("memory/killed", [](const Call&) { std::raise(SIGKILL); });
  add("memory/workspace").workspace([](auto, auto, auto) { return size_t{1} << 32; });
  add("memory/many-blocks", [](const Call& call) {
    static_cast<void>(hipMemsetAsync(call.workspace, 0, sizeof(unsigned), call.stream));
    hipLaunchKernelGGL(meet, 32, 1, 0, call.stream, call.workspace);
    launch(call);
  }).workspace([](auto, auto, auto) { return sizeof(unsigned); });
}

void have_load_accident(const std::string& accident) {
  if (accident == "load-hangs") pause();
  if (accident == "load-is-slow") sleep(3);
  if (accident == "load-exits") std::exit(0);
  if (accident == "unload-crashes") std::atexit(std::abort);
  if (accident == "unload-hangs") std::atexit([] { pause(); });
}

}  // namespace

GEMMGATE_KERNELS {
  if (const char* accident = std::getenv("ACCIDENT")) have_load_accident(accident);
  add_size_accidents();
  add_output_accidents();
  add_child_accidents();
  add_memory_accidents();
  add("empty-launcher", gemmgate::Launcher{});
  add("empty-repack").repack_w([](const Call&) { return std::vector<uint8_t>{}; });
  add("closes-descriptors", [](const Call& call) {
    for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
    launch(call);
  });
  add("deadlock", [](const Call& call) {
    hipLaunchKernelGGL(wait_for_flag, 1, 1, 0, call.stream, call.counters);
  }).counters([](auto, auto, auto) { return sizeof(int); });
  add("asserts-no-deadlock", [](const Call&) {
    std::puts("the deadlock check is on");
    std::abort();
  });
  add("wrong-then-hangs", [](const Call& call) {
    static int calls = 0;
    if (call.m != 3) return launch(call);
    if (++calls != 2 || !std::filesystem::create_directory("hung")) return;
    pause();
  });
  // At 5x8x32, the call that SPOILED_CALL numbers writes NaN to the end of its first row or
  // padding. All calls launch the same kernels, or that shape would be a path of its own.
  add("one-bad-call", [](const Call& call) {
    static int calls = 0;
    const char* spoiled = std::getenv("SPOILED_CALL");
    const bool is_bad = call.m == 5 && call.n == 8 && call.k == 32 && spoiled != nullptr &&
                        std::to_string(calls++) == spoiled;
    launch(call);
    hipLaunchKernelGGL(spoil, 1, 1, 0, call.stream, call.c, call.ldc - 1, is_bad);
  }).row_strides(1);
  add("right");
}
