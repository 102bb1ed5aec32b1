// A GEMM with one thread for each output, and faults that the planted ones do not cover. Each
// configuration is named "<its true cause>/<its fault>".
#include <gemmgate/kernel.hpp>

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>

#include <cmath>
#include <map>

namespace {

using gemmgate::Call;

enum class Format { kE4m3, kInt4, kMxfp4 };

enum class Fault {
  kNone,
  // Codes.
  kTopCodeSaturates,
  kSmallActivationsDoubled,
  kHalfIsThreeQuarters,
  kTwosComplement,
  kInterleavedNibbles,
  kWeightsAsFnuz,
  kNanAsLargest,
  // Scales.
  kHalved,
  kRowsRotateScales,
  kTokenScalePlusOne,
  kGroupsReversed,
  kSignOfScaleAsExponent,
  kLowestScaleAsZero,
  kFoldKeepsTen,
  kZeroScale,
  // Places.
  kKRotated,
  kRowsRotated,
  kColumnsTakeOtherWeights,
  kNoMainLoop,
};

struct Gemm {
  const uint8_t *a, *w;
  const float* a_scale;
  const void* w_scale;
  __hip_bfloat16* c;
  int m, n, k;
  Format format;
  Fault fault;
};

__device__ float e4m3(uint8_t code) { return __builtin_amdgcn_cvt_f32_fp8(code, 0); }

// Turns each whole run of three by one place. No power of two describes that.
__device__ int rotated(int index, int count) {
  const int first = index - index % 3;
  return first + 3 <= count ? first + (index + 1) % 3 : index;
}

__device__ float activation(const Gemm& p, int row, int k) {
  const float value = e4m3(p.a[row * p.k + k]);
  if (p.fault == Fault::kSmallActivationsDoubled && fabsf(value) < 0x1p-6F) return 2 * value;
  return p.fault == Fault::kNanAsLargest && value != value ? 448 : value;
}

__device__ float weight(const Gemm& p, int column, int k) {
  if (p.fault == Fault::kKRotated) k = rotated(k, p.k);
  if (p.fault == Fault::kInterleavedNibbles) k = k - k % 8 + k % 8 / 2 + k % 2 * 4;
  if (p.fault == Fault::kColumnsTakeOtherWeights) column = rotated(column, p.n);
  if (p.format == Format::kE4m3) {
    const uint8_t code = p.w[column * p.k + k];
    if (p.fault == Fault::kWeightsAsFnuz) return code == 0x80 ? NAN : e4m3(code) / 2;
    return p.fault == Fault::kTopCodeSaturates ? fmaxf(fminf(e4m3(code), 240), -240) : e4m3(code);
  }
  const int code = p.w[(column * p.k + k) / 2] >> k % 2 * 4 & 15;
  if (p.format == Format::kInt4) return (p.fault == Fault::kTwosComplement ? code ^ 8 : code) - 8;
  const float sizes[] = {0, p.fault == Fault::kHalfIsThreeQuarters ? 0.75F : 0.5F, 1, 1.5, 2, 3, 4,
                         6};
  return code < 8 ? sizes[code] : -sizes[code - 8];
}

__device__ float group_scale(const Gemm& p, int column, int group) {
  if (p.format == Format::kE4m3) return 1;
  if (p.format == Format::kInt4) {
    if (p.fault == Fault::kGroupsReversed) group = p.k / 128 - 1 - group;
    const float scale = __half2float(static_cast<const __half*>(p.w_scale)[group * p.n + column]);
    return p.fault == Fault::kSignOfScaleAsExponent && scale < 0 ? -scale * 0x1p32F : scale;
  }
  const auto* bytes = static_cast<const uint8_t*>(p.w_scale);
  const int byte = bytes[group * p.n + column];
  for (int other = 0; p.fault == Fault::kFoldKeepsTen && other < p.k / 32; ++other) {
    if (bytes[other * p.n + column] > byte + 10) return 0;
  }
  if (p.fault == Fault::kLowestScaleAsZero && byte == 0) return 0;
  return byte == 255 ? NAN : ldexpf(1, byte - 127);
}

__device__ float token_scale(const Gemm& p, int row) {
  if (p.fault == Fault::kZeroScale) return 0;
  const float scale = p.a_scale[p.fault == Fault::kRowsRotateScales ? rotated(row, p.m) : row];
  if (p.fault == Fault::kTokenScalePlusOne) return scale + 1;
  return p.fault == Fault::kHalved ? scale / 2 : scale;
}

__device__ float sum_of(const Gemm& p, int row, int column, int begin, int end) {
  const int group = p.format == Format::kInt4 ? 128 : (p.format == Format::kMxfp4 ? 32 : 16);
  float sum = 0;
  for (int first = begin; first < end; first += group) {
    float part = 0;
    for (int k = first; k < first + group; ++k)
      part += activation(p, row, k) * weight(p, column, k);
    sum += part * group_scale(p, column, first / group);
  }
  if (p.format == Format::kE4m3) sum *= static_cast<const float*>(p.w_scale)[column];
  return sum * token_scale(p, row);
}

__global__ void gemm(Gemm p) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= p.m * p.n) return;
  const int row = p.fault == Fault::kRowsRotated ? rotated(index / p.n, p.m) : index / p.n;
  p.c[index] =
      __float2bfloat16(sum_of(p, row, index % p.n, 0, p.fault == Fault::kNoMainLoop ? 0 : p.k));
}

// Four blocks each add a quarter of K to the output, and so round it four times, in any order.
__global__ void add_quarter(Gemm p) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= p.m * p.n) return;
  const int slabs = p.k / 16, depth = (slabs + 3) / 4 * 16, first = blockIdx.y * depth;
  const float part = sum_of(p, index / p.n, index % p.n, first, min(first + depth, p.k));
  atomicAdd(&p.c[index], __float2bfloat16(part));
}

// Two blocks each store half of the sum in the same place.
__global__ void store_half(Gemm p) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= p.m * p.n) return;
  const int depth = (p.k / 16 + 1) / 2 * 16, first = blockIdx.y * depth;
  p.c[index] =
      __float2bfloat16(sum_of(p, index / p.n, index % p.n, first, min(first + depth, p.k)));
}

Gemm gemm_of(const Call& call, Format format = Format::kE4m3, Fault fault = Fault::kNone) {
  return {call.a,      call.w,      call.a_scale, call.w_scale, call.c,
          int(call.m), int(call.n), int(call.k),  format,       fault};
}

void launch(const Call& call, const Gemm& p) {
  hipLaunchKernelGGL(gemm, dim3((p.m * p.n + 63) / 64), dim3(64), 0, call.stream, p);
}

void right(const Call& call) { launch(call, gemm_of(call)); }

void last_split_wins(const Call& call) {
  hipLaunchKernelGGL(store_half, dim3((call.m * call.n + 63) / 64, 2), dim3(64), 0, call.stream,
                     gemm_of(call));
}

void zeros(const Call& call) { (void)hipMemsetAsync(call.c, 0, 2 * call.m * call.n, call.stream); }

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  (void)hipMalloc(&memory, bytes);
  return memory;
}

gemmgate::Kernel& add(const char* name, const gemmgate::Launcher& launcher) {
  return gemmgate::kernel(name, launcher)
      .tile(8, 8, 16)
      .m_range(1, 40)
      .n_range(1, 64)
      .k_range(16, 512)
      .k_multiple(16);
}

gemmgate::Kernel& add(const char* name, Format format, Fault fault) {
  gemmgate::Kernel& added =
      add(name, [=](const Call& call) { launch(call, gemm_of(call, format, fault)); });
  if (format == Format::kInt4) added.weights("int4").k_range(128, 512).k_multiple(128);
  if (format == Format::kMxfp4) added.weights("mxfp4").k_range(32, 512).k_multiple(32);
  return added;
}

void add_wrong_arithmetic() {
  add("code-value/top-code-saturates", Format::kE4m3, Fault::kTopCodeSaturates);
  add("code-value/small-activations", Format::kE4m3, Fault::kSmallActivationsDoubled);
  add("code-value/e2m1-subnormal", Format::kMxfp4, Fault::kHalfIsThreeQuarters);
  add("zero-point/twos-complement", Format::kInt4, Fault::kTwosComplement);
  add("swapped-nibbles/interleaved", Format::kInt4, Fault::kInterleavedNibbles);
  add("fnuz/weights-only", Format::kE4m3, Fault::kWeightsAsFnuz);
  add("nan-lost/saturates", Format::kE4m3, Fault::kNanAsLargest).special_codes();
  add("gain/half", Format::kE4m3, Fault::kHalved);
  add("scale-row/rotated", Format::kE4m3, Fault::kRowsRotateScales);
  add("scale-value/plus-one", Format::kE4m3, Fault::kTokenScalePlusOne);
  add("scale-group/reversed", Format::kInt4, Fault::kGroupsReversed);
  add("scale-unsigned/as-exponent", Format::kInt4, Fault::kSignOfScaleAsExponent);
  add("scale-flushed/e8m0-zero", Format::kMxfp4, Fault::kLowestScaleAsZero).special_codes();
  add("fold/keeps-ten", Format::kMxfp4, Fault::kFoldKeepsTen).binades(14);
  add("zero-output/scale", Format::kE4m3, Fault::kZeroScale);
  add("zero-output/memset", zeros);
  add("missing-k/no-main-loop", Format::kE4m3, Fault::kNoMainLoop);
  add("misplaced-k/rotated", Format::kE4m3, Fault::kKRotated);
  add("misplaced-output/rotated", Format::kE4m3, Fault::kRowsRotated);
  add("misplaced-weights/rotated", Format::kE4m3, Fault::kColumnsTakeOtherWeights);
  add("narrow-partials/atomics",
      [](const Call& call) {
        zeros(call);
        hipLaunchKernelGGL(add_quarter, dim3((call.m * call.n + 63) / 64, 4), dim3(64), 0,
                           call.stream, gemm_of(call));
      })
      .splits(4)
      .repeatable(false);
}

void add_wrong_launchers() {
  add("cached-operand/scales", [](const Call& call) {
    static std::map<std::pair<std::uintptr_t, std::int64_t>, void*> copies;
    void*& copy = copies[{call.w_scale.address(), call.n}];
    if (copy == nullptr) {
      copy = allocate(4 * call.n);
      (void)hipMemcpyAsync(copy, call.w_scale, 4 * call.n, hipMemcpyDeviceToDevice, call.stream);
    }
    Gemm p = gemm_of(call);
    p.w_scale = copy;
    launch(call, p);
  });
  add("kept-state/k-of-first-call", [](const Call& call) {
    static const std::int64_t first_k = call.k;
    call.k == first_k ? right(call) : zeros(call);
  });
  add("kept-state/every-fourth-call", [](const Call& call) {
    static int calls = 0;
    if (++calls % 4 != 0) right(call);
  });
  add("stale/pooled-output", [](const Call& call) {
    static void* const pool = allocate(2 * 40 * 64);
    Gemm p = gemm_of(call);
    p.c = static_cast<__hip_bfloat16*>(pool);
    if (p.m == 5) p.m = 4;
    launch(call, p);
    (void)hipMemcpyAsync(call.c, pool, 2 * call.m * call.n, hipMemcpyDeviceToDevice, call.stream);
  });
}

const bool kRegistered = [] {
  add_wrong_arithmetic();
  add_wrong_launchers();
  // A fault on each of two paths.
  add("two-paths", [](const Call& call) {
    call.m > 8 ? launch(call, gemm_of(call, Format::kE4m3, Fault::kHalved)) : zeros(call);
  });
  add("last-split-wins", last_split_wins).splits(2);
  add("last-split-wins-unrepeatable", last_split_wins).splits(2).repeatable(false);
  add("unpromised/nan", Format::kE4m3, Fault::kNanAsLargest);
  add("unpromised/e8m0-zero", Format::kMxfp4, Fault::kLowestScaleAsZero);
  add("unpromised/spread", Format::kMxfp4, Fault::kFoldKeepsTen);
  return true;
}();

}  // namespace
