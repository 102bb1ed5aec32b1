// A plain e4m3 GEMM with one thread for each output, registered in the ways that the tests of the
// command line need. With NEXT_VERSION it is the same plug-in after a change.
#include <gemmgate/kernel.hpp>

#include <hip/hip_bf16.h>
#include <hip/hip_fp8.h>

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace {

using gemmgate::Call;

#ifdef NEXT_VERSION
constexpr bool kNext = true;
#else
constexpr bool kNext = false;
#endif

struct Variant {
  bool backwards = false;
  int dropped = 0;  // how many k at the end
  float gain = 1;
  bool skips_last_output = false;
  bool transposed_weights = false;
};

__device__ float value_of(uint8_t code) { return __builtin_amdgcn_cvt_f32_fp8(code, 0); }

__global__ void gemm(const uint8_t* a, const uint8_t* w, const float* a_scale, const float* w_scale,
                     __hip_bfloat16* c, int m, int n, int k, Variant variant) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= m * n - (variant.skips_last_output ? 1 : 0)) return;
  const int row = index / n, column = index % n;
  float sum = 0;
  for (int step = 0; step < k - variant.dropped; ++step) {
    const int i = variant.backwards ? k - 1 - step : step;
    sum += value_of(a[row * k + i]) *
           value_of(w[variant.transposed_weights ? i * n + column : column * k + i]);
  }
  c[index] = __float2bfloat16(sum * a_scale[row] * w_scale[column] * variant.gain);
}

__global__ void take_ticket(int* counter, uint16_t* c) {
  if (atomicAdd(counter, 1) != 0) c[0] ^= 0x100;
}

// Multiplies a value from outside a buffer by zero, which is harmless unless that value is NaN.
__global__ void add_nothing(const float* outside, __hip_bfloat16* c) {
  c[0] = __float2bfloat16(__bfloat162float(c[0]) + 0.0F * *outside);
}

void launch(const Call& call, Variant variant) {
  hipLaunchKernelGGL(gemm, dim3((call.m * call.n + 63) / 64), dim3(64), 0, call.stream, call.a,
                     call.w, call.a_scale, call.w_scale, call.c, call.m, call.n, call.k, variant);
}

gemmgate::Kernel& add(const char* name, const gemmgate::Launcher& launcher) {
  return gemmgate::kernel(name, launcher).tile(4, 8, 16).n_range(1, 40).k_range(1, 256);
}

gemmgate::Kernel& add(const char* name, Variant variant) {
  return add(name, [variant](const Call& call) { launch(call, variant); });
}

std::vector<uint8_t> transposed(const Call& host) {
  std::vector<uint8_t> bytes(host.n * host.k);
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i % host.k * host.n + i / host.k] = host.w.as<uint8_t>()[i];
  return bytes;
}

// Each of these two undoes what it does to the other operand.
template <gemmgate::Buffer Call::* kOperand, int64_t Call::* kRows>
std::vector<uint8_t> reversed_k(const Call& host) {
  const uint8_t* codes = host.*kOperand;
  std::vector<uint8_t> bytes(codes, codes + host.*kRows * host.k);
  for (auto row = bytes.begin(); row != bytes.end(); row += host.k) std::reverse(row, row + host.k);
  return bytes;
}

template <gemmgate::Buffer Call::* kOperand, int64_t Call::* kRows>
std::vector<uint8_t> negated_scales(const Call& host) {
  const uint8_t* scales = host.*kOperand;
  std::vector<uint8_t> bytes(scales, scales + host.*kRows * sizeof(float));
  for (size_t i = 3; i < bytes.size(); i += sizeof(float)) bytes[i] ^= 0x80;
  return bytes;
}

void launch_on(hipStream_t stream, Call call) {
  call.stream = stream;
  launch(call, {});
}

hipStream_t private_stream() {
  static hipStream_t stream = nullptr;
  if (stream == nullptr && hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) != hipSuccess)
    throw std::runtime_error("no stream");
  return stream;
}

template <gemmgate::Buffer Call::* kScales, int64_t Call::* kCount>
void overread(const Call& call) {
  launch(call, {});
  const float* scales = call.*kScales;
  hipLaunchKernelGGL(add_nothing, 1, 1, 0, call.stream, scales + call.*kCount, call.c);
}

// Kernels that can get through their cases with little or nothing tested.
void add_thinly_tested() {
  for (const std::string accumulator : {"f32", "promoted", "narrow"}) {
    add(("zeros/" + accumulator).c_str(), Variant{.gain = 0})
        .accumulator(accumulator)
        .k_range(1, 1 << 15);
  }
  add("thin/narrow", Variant{}).accumulator("narrow").k_range(1, 1 << 15);
  add("thin/lossy", Variant{.gain = 1.1F}).tolerance(0.02).k_range(1, 1 << 15);
  add("thin/only-k1",
      [](const Call& call) { call.k > 1 ? Call::decline("no plan") : launch(call, {}); });
  add("thin/aligned-k",
      [](const Call& call) { call.k % 64 != 0 ? Call::decline("ragged") : launch(call, {}); });
  add("thin/idle", [](const Call&) {});
  add("thin/zeros-or-nan", [](const Call& call) { launch(call, {.gain = call.m == 4 ? NAN : 0}); });
  add("thin/exits", [](const Call&) { std::exit(0); });
  add("thin/wrong-and-aborts",
      [](const Call& call) { call.m == 3 ? std::abort() : launch(call, {.dropped = 2}); });
}

const bool kFlagAtLoad = std::getenv("SAMPLE_FLAG") != nullptr;
void* registered_scratch = nullptr;

}  // namespace

GEMMGATE_KERNELS {
  add("good/plain", Variant{});
  add("good/repacked", Variant{.transposed_weights = true}).repack_w(transposed);
  add("good/all-repacked", Variant{})
      .repack_a(reversed_k<&Call::a, &Call::m>)
      .repack_w(reversed_k<&Call::w, &Call::n>)
      .repack_a_scale(negated_scales<&Call::a_scale, &Call::m>)
      .repack_w_scale(negated_scales<&Call::w_scale, &Call::n>);
  add("bad/half-repacked", Variant{}).repack_a(reversed_k<&Call::a, &Call::m>);
  add("odd/scribbles-and-declines", [](const Call& call) {
    if (call.m > 1) return launch(call, {});
    static_cast<void>(hipMemsetAsync(call.w, 0, call.k, call.stream));
    Call::decline("one row");
  });
  add("odd/keeps-first-k", [](const Call& call) {
    static const int64_t first_k = call.k;
    launch(call, {.gain = call.k == first_k ? 1.0F : 2.0F});
  });
  add("odd/counter-cleared-elsewhere", [](const Call& call) {
    static_cast<void>(hipMemsetAsync(call.counters, 0, sizeof(int), nullptr));
    launch(call, {});
    hipLaunchKernelGGL(take_ticket, 1, 1, 0, call.stream, call.counters, call.c);
  }).counters([](int64_t, int64_t, int64_t) { return sizeof(int); });
  add("odd/counter-left-set", [](const Call& call) {
    launch(call, {});
    hipLaunchKernelGGL(take_ticket, 1, 1, 0, call.stream, call.counters, call.c);
  }).counters([](int64_t, int64_t, int64_t) { return sizeof(int); });
  add("overreads/a_scale", overread<&Call::a_scale, &Call::m>);
  add("overreads/w_scale", overread<&Call::w_scale, &Call::n>);
  add_thinly_tested();
  add("good/declines",
      [](const Call& call) { call.m == 3 ? Call::decline("three rows") : launch(call, {}); });
  add("good/flag-set", [](const Call& call) {
    launch(call, {.gain = kFlagAtLoad ? 1.0F : 2.0F});
  }).env("SAMPLE_FLAG", "1");
  add("good/flag-unset",
      [](const Call& call) { launch(call, {.gain = kFlagAtLoad ? 2.0F : 1.0F}); });
  add("good/scratch", [](const Call& call) {
    launch(call, {.gain = registered_scratch == call.workspace.as<void>() ? 1.0F : 2.0F});
  }).scratch(4096, 64, [](const Call& call) {
    if (registered_scratch != nullptr) throw std::logic_error("registered twice");
    registered_scratch = call.workspace;
  });
  add("good/lossy", Variant{.gain = 1.01F}).tolerance(0.02);
  add("good/only-k48", Variant{}).k_multiple(48);
  add("good/no-stream", [](const Call& call) { launch_on(nullptr, call); }).default_stream();

  add("bad/short-sum", Variant{.dropped = 2});
  add("bad/too-lossy", Variant{.gain = 1.1F}).tolerance(0.02);
  add("bad/unwritten", Variant{.skips_last_output = true});
  add("bad/no-stream", [](const Call& call) { launch_on(nullptr, call); });
  add("bad/own-stream", [](const Call& call) {
    launch_on(private_stream(), call);
  }).default_stream();
  add("bad/throws", [](const Call& call) {
    call.m == 3 ? throw std::runtime_error("no plan for 3") : launch(call, {});
  });
  add("bad/aborts", [](const Call& call) { call.m == 3 ? std::abort() : launch(call, {}); });
  add("bad/exits", [](const Call& call) { call.m == 3 ? std::exit(0) : launch(call, {}); });
  add("bad/hangs",
      [](const Call& call) { call.m == 3 ? static_cast<void>(pause()) : launch(call, {}); });
  add("bad/<b>&\"odd\" name,=1", Variant{.gain = 3});

  add("audit/same", Variant{});
  add("audit/reordered", Variant{.backwards = kNext});
  add("audit/breaks", Variant{.dropped = kNext ? 1 : 0});
  add("audit/mended", Variant{.dropped = kNext ? 0 : 1});
  add("audit/narrowed", Variant{}).m_range(1, kNext ? 4 : INT64_MAX);
  add(kNext ? "audit/new" : "audit/old", Variant{});

  add("mixed/mended-and-reordered", [](const Call& call) {
    launch(call, {.backwards = kNext, .dropped = !kNext && call.m == 3 ? 1 : 0});
  });
  if (kNext) add("mixed/other-format", [](const Call&) {}).weights("int4");
}
