// A plain GEMM, and variants that go wrong only under one of the conditions of a launch.
#include <hip/hip_bf16.h>

#include <algorithm>
#include <cstdlib>
#include <gemmgate/kernel.hpp>
#include <map>

namespace {

using gemmgate::Call;

enum class Flaw {
  kNone,
  kNanAsZero,
  kTrapsOnNan,
  kOffsets32,
  kPrefetches,
  kSelectsUnwrittenAway,
  kClampsToUnwritten,
};

constexpr int kColumns = 64;

template <Flaw kFlaw>
__device__ int64_t offset_of(int row, int64_t stride) {
  return kFlaw == Flaw::kOffsets32 ? static_cast<int32_t>(row * stride) : row * stride;
}

template <Flaw kFlaw>
__device__ float decode(uint8_t code) {
  const float value = __builtin_amdgcn_cvt_f32_fp8(code, 0);
  if (kFlaw == Flaw::kTrapsOnNan && value != value) __builtin_trap();
  return kFlaw == Flaw::kNanAsZero && value != value ? 0 : value;
}

// Each block takes every `step`th row, and each thread one column.
template <Flaw kFlaw>
__global__ void gemm(Call call, int step) {
  __shared__ float unwritten;
  const uint8_t* w = call.w;
  const int column = threadIdx.x;
  if (column >= call.n) return;
  for (int row = blockIdx.x; row < call.m; row += step) {
    const uint8_t* a = call.a.as<uint8_t>() + offset_of<kFlaw>(row, call.lda);
    float sum = 0;
    for (int k = 0; k < call.k; ++k)
      sum += decode<kFlaw>(a[k]) * decode<kFlaw>(w[column * call.ldw + k]);
    if (kFlaw == Flaw::kPrefetches) (void)*static_cast<const volatile uint8_t*>(a + call.k + 512);
    if (kFlaw == Flaw::kSelectsUnwrittenAway || kFlaw == Flaw::kClampsToUnwritten) {
      const float least = *static_cast<volatile float*>(&unwritten);
      if (kFlaw == Flaw::kClampsToUnwritten && sum < least) sum = least;  // never, while it is NaN
    }
    call.c.as<__hip_bfloat16>()[row * call.ldc + column] =
        __float2bfloat16(sum * call.a_scale.as<float>()[row] * call.w_scale.as<float>()[column]);
  }
}

template <Flaw kFlaw = Flaw::kNone>
void launch(const Call& call) {
  if (call.m > 0) hipLaunchKernelGGL((gemm<kFlaw>), call.m, kColumns, 0, call.stream, call, call.m);
}

__global__ void pack_rows(uint8_t* dense, const uint8_t* rows, int64_t stride, int64_t width) {
  for (int64_t i = 0; i < width; ++i) dense[blockIdx.x * width + i] = rows[blockIdx.x * stride + i];
}

uint8_t* allocate() {
  uint8_t* memory = nullptr;
  (void)hipMalloc(&memory, 1 << 16);
  return memory;
}

void launch_on_copy_of_a(Call call, uint8_t* copy) {
  if (call.m > 0)
    hipLaunchKernelGGL(pack_rows, call.m, 1, 0, call.stream, copy, call.a, call.lda, call.k);
  call.a = gemmgate::Buffer(copy);
  call.lda = call.k;
  launch(call);
}

void keeps_every_promise(const Call& call) {
  call.a.address() % 16 == 0 ? launch(call) : launch_on_copy_of_a(call, call.workspace);
}

void shares_scratch(const Call& call) {
  static uint8_t* const scratch = allocate();
  launch_on_copy_of_a(call, scratch);
}

void launches_empty_grid(const Call& call) {
  hipLaunchKernelGGL((gemm<Flaw::kNone>), call.m, kColumns, 0, call.stream, call, call.m);
}

// It ends the process at M = 0, and is wrong if its first launch in a process has one row.
void aborts_on_empty_batch(const Call& call) {
  static const bool started_with_one_row = call.m == 1;
  if (call.m == 0) std::abort();
  if (!started_with_one_row) launch(call);
}

void rounds_address_down(Call call) {
  call.a = gemmgate::Buffer(reinterpret_cast<void*>(call.a.address() / 16 * 16));
  launch(call);
}

void takes_lda_for_ldw(Call call) {
  call.ldw = call.lda;
  launch(call);
}

void caches_weights(Call call) {
  static std::map<std::uintptr_t, uint8_t*> copies;
  uint8_t*& copy = copies[call.w.address()];
  if (copy == nullptr)
    hipLaunchKernelGGL(pack_rows, call.n, 1, 0, call.stream, copy = allocate(), call.w, call.ldw,
                       call.k);
  call.w = gemmgate::Buffer(copy);
  launch(call);
}

void keeps_output_address(Call call) {
  static std::map<int64_t, gemmgate::Buffer> outputs;
  call.c = outputs.try_emplace(call.m, call.c).first->second;
  launch(call);
}

void keeps_stream(Call call) {
  static hipStream_t first = call.stream;
  call.stream = first;
  launch(call);
}

__global__ void spoil_if_seen(uint16_t* c, int* last_turn, int turn) {
  if (*last_turn == turn) c[0] ^= 0x4000;
  *last_turn = turn;
}

void counts_turns_on_host(const Call& call) {
  static int turn = 0;
  launch(call);
  if (call.m > 0)
    hipLaunchKernelGGL(spoil_if_seen, 1, 1, 0, call.stream, call.c, call.counters, ++turn);
}

// It cannot be captured, and a launch that never ran would leave its count of turns behind.
void waits_and_counts_turns(const Call& call) {
  static int queued = 0;
  static int finished = 0;
  if (queued++ == finished) launch(call);
  if (hipStreamSynchronize(call.stream) == hipSuccess) ++finished;
}

// One of its two paths cannot be captured, and the other is wrong in a graph.
template <bool kWaitsIfSmall>
void waits_on_one_path(const Call& call) {
  if ((call.m <= 16) != kWaitsIfSmall) return counts_turns_on_host(call);
  launch(call);
  (void)hipStreamSynchronize(call.stream);
}

void assumes_even_compute_units(const Call& call) {
  int units = 0;
  (void)hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0);
  hipLaunchKernelGGL((gemm<Flaw::kNone>), units / 2 * 2, kColumns, 0, call.stream, call, units);
}

void declines_and_waits(const Call& call) {
  if (call.m == 0) call.decline("no rows");
  if (call.lda > 1 << 20) call.decline("too far");
  launch(call);
  (void)hipStreamSynchronize(call.stream);
}

__global__ void clear_flags(int* flags) { atomicExch(&flags[blockIdx.x], 0); }

// As in stream-K, one block of a pair hands its work to the other, through the workspace.
template <bool kVolatile>
__global__ void hand_over_rows(Call call, int* flags, uint8_t* copy) {
  const int row = blockIdx.x / 2;
  const uint8_t* a = call.a.as<uint8_t>() + row * call.lda;
  if (blockIdx.x % 2 == 0) {
    for (int k = 0; k < call.k; ++k) copy[row * call.k + k] = a[k];
    __threadfence();
    atomicExch(&flags[row], 1);
    return;
  }
  if constexpr (kVolatile) {
    while (static_cast<volatile int*>(flags)[row] != 1) continue;
  } else {
    while (atomicAdd(&flags[row], 0) != 1) continue;
  }
  for (int k = 0; k < call.k; ++k) copy[(call.m + row) * call.k + k] = copy[row * call.k + k];
}

template <bool kVolatile, bool kClears>
void waits_for_flags(Call call) {
  if (call.m == 0) return;
  int* flags = call.workspace;
  uint8_t* copy = reinterpret_cast<uint8_t*>(flags + call.m);
  if (kClears) hipLaunchKernelGGL(clear_flags, call.m, 1, 0, call.stream, flags);
  hipLaunchKernelGGL((hand_over_rows<kVolatile>), 2 * call.m, 1, 0, call.stream, call, flags, copy);
  call.a = gemmgate::Buffer(copy + call.m * call.k);
  launch(call);
}

gemmgate::Kernel& add(const std::string& name, const gemmgate::Launcher& launcher) {
  return gemmgate::kernel(name, launcher).m_range(1, 64).n_range(1, kColumns).k_range(1, 256);
}

gemmgate::Kernel& promise_all(gemmgate::Kernel& kernel) {
  return kernel.m_range(0, 64).special_codes().large_offsets().concurrent();
}

void add_hazard(const std::string& name, const gemmgate::Launcher& launcher) {
  add("hazard/" + name, launcher).row_strides(16);
  promise_all(add("promised/" + name, launcher)).row_strides(16);
}

}  // namespace

GEMMGATE_KERNELS {
  promise_all(add("right/everything", keeps_every_promise))
      .row_strides(1)
      .weight_strides(1)
      .alignment(1)
      .workspace([](auto m, auto, auto k) { return m * k; });
  add("right/waits", waits_and_counts_turns);
  add("right/aligned", rounds_address_down).row_strides(1).alignment(16);

  promise_all(add("noted/declines", declines_and_waits)).row_strides(16);
  promise_all(add("noted/untried", launch<>))
      .default_stream()
      .weight_strides(16)
      .repack_w([](const Call& call) {
        const uint8_t* w = call.w;
        return std::vector<uint8_t>(w, w + call.n * call.k);
      });

  add_hazard("nan-as-zero", launch<Flaw::kNanAsZero>);
  add_hazard("traps-on-nan", launch<Flaw::kTrapsOnNan>);
  add_hazard("offsets-32", launch<Flaw::kOffsets32>);
  add_hazard("shares-scratch", shares_scratch);
  add_hazard("empty-grid", launches_empty_grid);
  add_hazard("aborts", aborts_on_empty_batch);

  add("wrong/everywhere", [](const Call&) {});
  add("wrong/alignment", rounds_address_down).alignment(8);
  add("wrong/implied-alignment", rounds_address_down).row_strides(8);
  add("wrong/ldw", takes_lda_for_ldw).row_strides(16).weight_strides(16);
  add("wrong/prefetches", launch<Flaw::kPrefetches>);
  add("wrong/caches-weights", caches_weights);
  add("wrong/keeps-address", keeps_output_address);
  add("wrong/keeps-stream", keeps_stream);
  add("wrong/host-turns", counts_turns_on_host).counters([](auto, auto, auto) { return 4; });
  add("wrong/waits-if-small", waits_on_one_path<true>).counters([](auto, auto, auto) { return 4; });
  add("wrong/waits-if-large", waits_on_one_path<false>).counters([](auto, auto, auto) {
    return 4;
  });
  add("wrong/compute-units", assumes_even_compute_units);

  const auto flags_and_copies = [](auto m, auto, auto k) { return m * (sizeof(int) + 2 * k); };
  add("flags/cleared", waits_for_flags<false, true>).workspace(flags_and_copies);
  add("flags/atomic", waits_for_flags<false, false>).workspace(flags_and_copies);
  add("flags/volatile", waits_for_flags<true, false>).workspace(flags_and_copies);

  add("unwritten/selected-away", launch<Flaw::kSelectsUnwrittenAway>);
  add("unwritten/compared", launch<Flaw::kClampsToUnwritten>);
}
