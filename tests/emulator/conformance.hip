// Runs each operation that the emulator shares with NVIDIA GPUs on many inputs, and prints a hash
// of its results. conformance.txt is this program's output on an H200, built with nvcc 13.0.
//
// With a file name as its argument, it also writes every input and result there, as 32-bit words.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <random>
#include <vector>

namespace {

constexpr unsigned kCases = 8192;
constexpr unsigned kThreads = 128;

// NaN payloads differ between devices, and carry no meaning.
__device__ unsigned word(float value) { return value == value ? __float_as_uint(value) : ~0U; }
__device__ unsigned word(__half value) { return word(__half2float(value)); }
__device__ unsigned word(__hip_bfloat16 value) { return word(__bfloat162float(value)); }
__device__ unsigned word(__half2 pair) { return word(pair.x) * 31 + word(pair.y); }
__device__ unsigned word(__hip_bfloat162 pair) { return word(pair.x) * 31 + word(pair.y); }
__device__ unsigned word(unsigned long long value) { return value ^ value >> 32; }
__device__ unsigned word(unsigned value) { return value; }
__device__ unsigned word(int value) { return value; }

// Mostly within the range of f16, and often on a tie of one of the narrow formats.
__device__ float moderate(unsigned bits) {
  const unsigned kept = ~0U << (bits % 5 == 0 ? 0 : 11 + bits % 10);
  return __uint_as_float((bits & 0x807FFFFF & kept) | (100 + (bits >> 23) % 46) << 23);
}

template <class Update>
__device__ unsigned after_atomics(unsigned initial, Update update) {
  __shared__ unsigned cells[4];
  if (threadIdx.x < 4) cells[threadIdx.x] = initial;
  __syncthreads();
  update(&cells[threadIdx.x % 4]);
  __syncthreads();
  return cells[threadIdx.x % 4];
}

__device__ unsigned after_some_return(unsigned value) {
  __shared__ unsigned cells[kThreads];
  cells[threadIdx.x] = value;
  if (threadIdx.x >= 72) return 0;
  __syncthreads();
  return cells[71 - threadIdx.x];
}

// What gfx12's builtins must equal, in terms of what NVIDIA has.
#if !defined(__CUDACC__)
__device__ unsigned permute(unsigned low, unsigned high, unsigned selectors) {
  return __builtin_amdgcn_perm(high, low, selectors & 0x07070707);
}
__device__ unsigned align(unsigned low, unsigned high, unsigned shift) {
  return __builtin_amdgcn_alignbit(high, low, shift);
}
__device__ unsigned pack_fp8(float low, float high) {
  return __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false);
}
__device__ float unpack_fp8(unsigned codes) { return __builtin_amdgcn_cvt_f32_fp8(codes, 2); }
__device__ int dot4(int left, int right, int sum) {
  return __builtin_amdgcn_sudot4(true, left, true, right, sum, false);
}
__device__ unsigned first_lane(unsigned value) { return __builtin_amdgcn_readfirstlane(value); }
#else
__device__ unsigned permute(unsigned low, unsigned high, unsigned selectors) {
  unsigned nibbles = 0;
  for (int i = 0; i < 4; ++i) nibbles |= (selectors >> (8 * i) & 7) << (4 * i);
  return __byte_perm(low, high, nibbles);
}
__device__ unsigned align(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_r(low, high, shift);
}
__device__ unsigned pack_fp8(float low, float high) {
  return __hip_cvt_float2_to_fp8x2(make_float2(low, high), __HIP_NOSAT, __HIP_E4M3);
}
__device__ float unpack_fp8(unsigned codes) {
  return __half2float(__hip_cvt_fp8_to_halfraw(codes >> 16 & 0xFF, __HIP_E4M3));
}
__device__ int dot4(int left, int right, int sum) { return __dp4a(left, right, sum); }
__device__ unsigned first_lane(unsigned value) { return __shfl(value, 0); }
#endif

// a, b and c are words, x, y and z floats, h, i and j halves, and p, q and r bfloat16 values.
#define OPERATIONS(ROW)                                                                 \
  ROW(__shfl(a, static_cast<int>(b % 32)))                                              \
  ROW(__shfl(a, static_cast<int>(b % 32), 8))                                           \
  ROW(__shfl_up(a, blockIdx.x % 32))                                                    \
  ROW(__shfl_up(x, blockIdx.x % 16, 16))                                                \
  ROW(__shfl_down(a, blockIdx.x % 32))                                                  \
  ROW(__shfl_down(h, blockIdx.x % 8, 8))                                                \
  ROW(__shfl_xor(a, blockIdx.x % 32))                                                   \
  ROW(__shfl_xor(1ULL * a * b, blockIdx.x % 16, 16))                                    \
  ROW(threadIdx.x % 32 < 16 ? __shfl_xor_sync(0xFFFF, a, 5) : b)                        \
  ROW(threadIdx.x % 2 == 1 ? __ballot_sync(0xAAAAAAAA, a & 1) : 0U)                     \
  ROW(__ballot(a & 1))                                                                  \
  ROW(__any(a % 40 == 0) * 2 + __all(a % 40 != 1))                                      \
  ROW(__match_any_sync(0xFFFFFFFF, a % 5))                                              \
  ROW(first_lane(a))                                                                    \
  ROW(__syncthreads_count(a & 1))                                                       \
  ROW(__syncthreads_or(a % 150 == 0) * 2 + __syncthreads_and(a % 150 != 1))             \
  ROW(after_some_return(a))                                                             \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicAdd(cell, a); }))                    \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicSub(cell, a); }))                    \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicMin(cell, a); }))                    \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicMax((int*)cell, (int)a); }))         \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicXor(cell, a); }))                    \
  ROW(after_atomics(0, [=](unsigned* cell) { atomicOr(cell, 1U << a % 32); }))          \
  ROW(after_atomics(c, [=](unsigned* cell) { atomicAnd(cell, ~(1U << a % 32)); }))      \
  ROW(after_atomics(c % 64, [=](unsigned* cell) { atomicInc(cell, blockIdx.x); }))      \
  ROW(after_atomics(c % 64, [=](unsigned* cell) { atomicDec(cell, blockIdx.x); }))      \
  ROW(after_atomics(c % 3, [=](unsigned* cell) { atomicCAS(cell, 1U, 7U); }))           \
  ROW(after_atomics(0, [=](unsigned* cell) { atomicAdd((float*)cell, a % 99 * 1.F); })) \
  ROW(permute(a, b, c))                                                                 \
  ROW(align(a, b, c))                                                                   \
  ROW(dot4(a, b, c))                                                                    \
  ROW(__byte_perm(a, b, c))                                                             \
  ROW(__funnelshift_l(a, b, c))                                                         \
  ROW(__funnelshift_rc(a, b, c % 40) + __funnelshift_lc(a, b, c % 40))                  \
  ROW(__umul24(a, b))                                                                   \
  ROW(__mul24(a, b))                                                                    \
  ROW(__umulhi(a, b) + __mulhi(a, c))                                                   \
  ROW(__umul64hi(1ULL * a * b, 1ULL * b * c))                                           \
  ROW(__popc(a) + 64 * __clz(a >> b % 32) + 4096 * __ffs(a << b % 32))                  \
  ROW(__brev(a))                                                                        \
  ROW(__sad(a, b, c) + 3 * __usad(a, b, c))                                             \
  ROW(min(a, static_cast<int>(b)) + 3 * max(static_cast<int>(a), static_cast<int>(c)))  \
  ROW(__float2int_rn(x) + 3 * __float2int_rz(y) + 5 * __float2int_ru(z))                \
  ROW(__float2uint_rd(__uint_as_float(a)))                                              \
  ROW(static_cast<int>(__uint_as_float(a)))                                             \
  ROW(__fmaf_rn(x, y, z))                                                               \
  ROW(__fdiv_rn(x, y))                                                                  \
  ROW(__fsqrt_rn(x))                                                                    \
  ROW(__saturatef(x))                                                                   \
  ROW(fmaxf(__uint_as_float(a), y))                                                     \
  ROW(__float2half(x))                                                                  \
  ROW(__float2half_rz(x))                                                               \
  ROW(__float2half_ru(x))                                                               \
  ROW(__float2half_rd(__uint_as_float(a)))                                              \
  ROW(__int2half_rn(static_cast<int>(a) >> b % 32))                                     \
  ROW(__half2int_rn(h))                                                                 \
  ROW(__hadd(h, i))                                                                     \
  ROW(__hmul(h, i))                                                                     \
  ROW(__hfma(h, i, j))                                                                  \
  ROW(__hmax(h, i))                                                                     \
  ROW(__hlt(h, i) + 2 * __hne(h, i) + 4 * __hge(h, j))                                  \
  ROW(__hsub2(__halves2half2(h, i), __floats2half2_rn(x, y)))                           \
  ROW(__hfma2(__half2half2(h), __halves2half2(i, j), __float2half2_rn(z)))              \
  ROW(__float2bfloat16(x))                                                              \
  ROW(__float2bfloat16(__uint_as_float(a)))                                             \
  ROW(__float2bfloat16_rz(x))                                                           \
  ROW(__double2bfloat16(static_cast<double>(x) + __fmul_rn(y, 1e-12F)))                 \
  ROW(__hadd(p, q))                                                                     \
  ROW(__hmul2(__halves2bfloat162(p, q), __floats2bfloat162_rn(x, y)))                   \
  ROW(__hfma(p, q, r))                                                                  \
  ROW(__hfma(__float2bfloat16(x), __float2bfloat16(y), r))                              \
  ROW(static_cast<float>(__hip_fp8_e4m3(x)))                                            \
  ROW(static_cast<float>(__hip_fp8_e5m2(x)))                                            \
  ROW(__half(__hip_cvt_fp8_to_halfraw(a & 0xFF, __HIP_E5M2)))                           \
  ROW(pack_fp8(fminf(fmaxf(x, -448.F), 448.F), fminf(fmaxf(y, -448.F), 448.F)))         \
  ROW(unpack_fp8(a))

#define NAME(...) #__VA_ARGS__,
const char* const kNames[] = {OPERATIONS(NAME)};

__global__ void apply(int operation, const unsigned* inputs, unsigned* results) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const unsigned a = inputs[index], b = inputs[kCases + index], c = inputs[2 * kCases + index];
  const float x = moderate(a), y = moderate(b), z = moderate(c);
  const __half h = __ushort_as_half(a), i = __ushort_as_half(b), j = __ushort_as_half(c);
  const __hip_bfloat16 p = __ushort_as_bfloat16(a), q = __ushort_as_bfloat16(b),
                       r = __ushort_as_bfloat16(c);
#define APPLY(...) \
  if (operation-- == 0) results[index] = word(__VA_ARGS__);
  OPERATIONS(APPLY)
}

}  // namespace

int main(int count, char** arguments) {
  unsigned* inputs = nullptr;
  unsigned* results = nullptr;
  if (hipMallocManaged(&inputs, 3 * kCases * sizeof(unsigned)) != hipSuccess ||
      hipMallocManaged(&results, kCases * sizeof(unsigned)) != hipSuccess) {
    return 2;
  }
  // The standard fixes this engine's output. The first 512 cases are combinations of edge values.
  std::mt19937 engine(1);
  const unsigned edges[] = {0,          0x80008000, 0x7F807C00, 0xFF80FC00,
                            0xFFFFFFFF, 1,          0x7FFF7F80, 0x4F007BFF};
  for (unsigned i = 0; i < 3 * kCases; ++i) {
    inputs[i] = i % kCases < 512 ? edges[i >> (3 * (i / kCases)) & 7] : engine();
  }
  std::FILE* dump = count > 1 ? std::fopen(arguments[1], "wb") : nullptr;
  if (dump != nullptr) std::fwrite(inputs, sizeof(unsigned), 3 * kCases, dump);

  int operation = 0;
  for (const char* name : kNames) {
    hipLaunchKernelGGL(apply, kCases / kThreads, kThreads, 0, nullptr, operation++, inputs,
                       results);
    if (hipDeviceSynchronize() != hipSuccess) return 1;
    unsigned long long hash = 0;
    for (unsigned i = 0; i < kCases; ++i) hash = (hash ^ hash >> 29 ^ results[i]) * 0x100000001B3;
    std::printf("%016llx %s\n", hash, name);
    if (dump != nullptr) std::fwrite(results, sizeof(unsigned), kCases, dump);
  }
  return dump != nullptr ? std::fclose(dump) : 0;
}
