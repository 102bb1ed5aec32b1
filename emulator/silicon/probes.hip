// Runs the instructions that only AMD's GPUs have on fixed inputs, and prints every result, so that
// a card and the emulator can be compared. scripts/check-silicon does that.
//
// A line is a probe's name, a round, and the words of each lane in turn. The inputs follow from
// those by mixed(), so a recording needs nothing else.
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr unsigned kRounds = 8, kMostProbes = 64, kMostLanes = 64, kMostWords = 16;

struct Record {
  char name[64];
  unsigned lanes, words_per_lane;
  std::uint32_t words[kMostLanes * kMostWords];
};

template <class Element, int kCount>
using Vector = Element __attribute__((ext_vector_type(kCount)));

/// Random words, with only the bits of `free` left to chance.
struct Draw {
  std::uint32_t free, set;
};

/// Small integers show a lane map. Values of all sizes show the rounding.
struct Type {
  Draw small, wide;
};
[[maybe_unused]] constexpr Type kF32 = {{0x80C00000, 0x40000000}, {0x87FFFFFF, 0x38000000}},
                                kF16 = {{0x86008600, 0x40004000}, {0xBFFFBFFF, 0}},
                                kBf16 = {{0x80C080C0, 0x40004000}, {0x87FF87FF, 0x38003800}},
                                kFp8 = {{0x8C8C8C8C, 0x40404040}, {0xBFBFBFBF, 0x01010101}},
                                kBits = {{~0U, 0}, {~0U, 0}};

__device__ std::uint32_t mixed(unsigned round, unsigned operand, unsigned lane, unsigned word) {
  std::uint32_t bits = (((round * 8 + operand) * 64 + lane) * 16 + word + 1) * 0x9E3779B9U;
  bits = (bits ^ bits >> 16) * 0x85EBCA6BU;
  bits = (bits ^ bits >> 13) * 0xC2B2AE35U;
  return bits ^ bits >> 16;
}

/// Converts to the type that a builtin takes.
struct Input {
  unsigned operand;
  Draw draw = kBits.wide;
  unsigned lane = threadIdx.x;

  template <class Value>
  __device__ Value as() const {
    std::uint32_t words[sizeof(Value) / 4];
    for (unsigned i = 0; i < sizeof(Value) / 4; ++i)
      words[i] = (mixed(blockIdx.x, operand, lane, i) & draw.free) | draw.set;
    return __builtin_bit_cast(Value, words);
  }
};

class Recorder {
 public:
  __device__ explicit Recorder(Record* first) : next_(first) {}

  template <class Value>
  __device__ void operator()(const char* name, Value value, const char* suffix = "") {
    static_assert(sizeof(Value) <= 4 * kMostWords);
    constexpr unsigned kWords = sizeof(Value) / 4;
    __builtin_memcpy(&next_->words[threadIdx.x * kWords], &value, sizeof(Value));
    if (threadIdx.x == 0) {
      char* letter = next_->name;
      while (*name != '\0') *letter++ = *name++;
      while (*suffix != '\0') *letter++ = *suffix++;
      next_->lanes = blockDim.x;
      next_->words_per_lane = kWords;
    }
    ++next_;
  }

  template <class Operand, class Sums, class Instruction>
  __device__ void matrix(const char* name, Type operands, Type sums, Instruction instruction) {
#if defined(__GFX11__)
    const unsigned lane = threadIdx.x % 16;  // Each 16 lanes hold a copy.
#else
    const unsigned lane = threadIdx.x;
#endif
    const auto run = [&](Draw of_operands, Draw of_sums) {
      return instruction(Input{0, of_operands, lane}.as<Operand>(),
                         Input{1, of_operands, lane}.as<Operand>(), Input{2, of_sums}.as<Sums>());
    };
    (*this)(name, run(operands.small, sums.small), ":lanes");
    (*this)(name, run(operands.wide, sums.wide), ":rounding");
  }

 private:
  Record* next_;
};

#define PROBE(builtin, ...) record(#builtin, __builtin_amdgcn_##builtin(__VA_ARGS__))
#define MATRIX(builtin, Operand, Sums, operands, sums, ...)                           \
  record.matrix<Operand, Sums>(#builtin, operands, sums, [](auto a, auto b, auto c) { \
    return __builtin_amdgcn_##builtin(__VA_ARGS__);                                   \
  })
#define MFMA(...) MATRIX(__VA_ARGS__, a, b, c, 0, 0, 0)
#define WMMA(...) MATRIX(__VA_ARGS__, a, b, c)

__device__ void probe_matrices([[maybe_unused]] Recorder& record) {
#if defined(__GFX9__)
  using F4 = Vector<float, 4>;
  using F16 = Vector<float, 16>;
  using H4 = Vector<_Float16, 4>;
  using S4 = Vector<short, 4>;
  using I4 = Vector<int, 4>;
  MFMA(mfma_f32_16x16x4f32, float, F4, kF32, kF32);
  MFMA(mfma_f32_16x16x16f16, H4, F4, kF16, kF32);
  MFMA(mfma_f32_32x32x8f16, H4, F16, kF16, kF32);
  MFMA(mfma_f32_4x4x4f16, H4, F4, kF16, kF32);
  MFMA(mfma_f32_16x16x16bf16_1k, S4, F4, kBf16, kF32);
  MFMA(mfma_f32_4x4x4bf16_1k, S4, F4, kBf16, kF32);
#if defined(__gfx90a__)
  using S2 = Vector<short, 2>;
  MFMA(mfma_f32_16x16x8bf16, S2, F4, kBf16, kF32);
  MFMA(mfma_i32_16x16x16i8, int, I4, kBits, kBits);
#else
  MFMA(mfma_i32_16x16x32_i8, long, I4, kBits, kBits);
  MFMA(mfma_f32_16x16x32_fp8_fp8, long, F4, kFp8, kF32);
  MFMA(mfma_f32_32x32x16_fp8_bf8, long, F16, kFp8, kF32);
#endif
#if defined(__gfx950__)
  using H8 = Vector<_Float16, 8>;
  using I8 = Vector<int, 8>;
  MFMA(mfma_f32_16x16x32_f16, H8, F4, kF16, kF32);
  const int scales = Input{3, {0x01010101, 0x7E7E7E7E}}.as<int>();
#define SCALED(name, left, right)                                                               \
  record.matrix<I8, F4>("mfma_scale_" name, kFp8, kF32, [=](auto a, auto b, auto c) {           \
    return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, left, right, 0, scales, 1, \
                                                            scales);                            \
  })
  SCALED("fp8_fp8", 0, 0);
  SCALED("fp8_fp4", 0, 4);
  SCALED("fp4_fp4", 4, 4);
  SCALED("fp6_fp4", 2, 4);
#endif
#elif defined(__GFX11__)
  using F8 = Vector<float, 8>;
  using H16 = Vector<_Float16, 16>;
  using S16 = Vector<short, 16>;
  using I4 = Vector<int, 4>;
  using I8 = Vector<int, 8>;
  WMMA(wmma_f32_16x16x16_f16_w32, H16, F8, kF16, kF32);
  WMMA(wmma_f32_16x16x16_bf16_w32, S16, F8, kBf16, kF32);
  MATRIX(wmma_i32_16x16x16_iu8_w32, I4, I8, kBits, kBits, true, a, false, b, c, false);
#elif defined(__GFX12__)
  using F8 = Vector<float, 8>;
  using H8 = Vector<_Float16, 8>;
  using S8 = Vector<short, 8>;
  using I2 = Vector<int, 2>;
  using I8 = Vector<int, 8>;
  WMMA(wmma_f32_16x16x16_f16_w32_gfx12, H8, F8, kF16, kF32);
  WMMA(wmma_f32_16x16x16_bf16_w32_gfx12, S8, F8, kBf16, kF32);
  WMMA(wmma_f32_16x16x16_fp8_fp8_w32_gfx12, I2, F8, kFp8, kF32);
  WMMA(wmma_f32_16x16x16_fp8_bf8_w32_gfx12, I2, F8, kFp8, kF32);
  MATRIX(wmma_i32_16x16x16_iu8_w32_gfx12, I2, I8, kBits, kBits, true, a, false, b, c, false);
  MATRIX(wmma_i32_16x16x32_iu4_w32_gfx12, I2, I8, kBits, kBits, true, a, false, b, c, false);
#endif
}

__device__ void probe_lanes(Recorder& record) {
  const auto x = Input{0}.as<int>(), y = Input{1}.as<int>();
#define DPP(name, control, zero_if_absent) \
  record("dpp_" name, __builtin_amdgcn_update_dpp(y, x, control, 15, 15, zero_if_absent))
  DPP("quad_perm", 0x1B, false);
  DPP("row_shl", 0x103, false);
  DPP("row_shr", 0x112, true);
  DPP("row_ror", 0x125, false);
  DPP("row_half_mirror", 0x141, false);
  PROBE(ds_bpermute, y & 0xFC, x);
  PROBE(ds_swizzle, x, 0x141F);
#if defined(__GFX9__)
  DPP("wave_shr", 0x138, true);
  DPP("row_bcast15", 0x142, true);
  DPP("row_bcast31", 0x143, true);
#elif defined(__GFX11__) || defined(__GFX12__)
  DPP("row_xmask", 0x165, false);
  PROBE(permlanex16, y, x, 0x13579BDF, 0x02468ACE, false, false);
#endif
#if defined(__gfx950__)
  PROBE(permlane16_swap, x, y, false, false);
  PROBE(permlane32_swap, x, y, false, false);
#endif
}

__device__ void probe_numbers(Recorder& record) {
  using Pair = Vector<_Float16, 2>;
  const auto x = Input{0}.as<int>(), y = Input{1}.as<int>();
  const auto sum = Input{2, kF32.wide}.as<float>();
  const auto large = Input{3, {0x87FFFFFF, 0x40000000}}.as<float>();
  PROBE(perm, x, y, Input{2}.as<int>() & 0x0F0F0F0F);
  PROBE(cvt_pkrtz, sum, large);
  PROBE(fdot2, (Input{0, kF16.wide}.as<Pair>()), (Input{1, kF16.wide}.as<Pair>()), sum, false);
#if defined(__GFX9__)
  PROBE(sdot4, x, y, x, true);
#elif defined(__GFX11__) || defined(__GFX12__)
  PROBE(sudot4, true, x, false, y, x, true);
#endif
#if defined(__gfx942__) || defined(__gfx950__) || defined(__GFX12__)
  PROBE(cvt_pk_fp8_f32, sum, large, x, false);
  PROBE(cvt_pk_bf8_f32, sum, large, x, true);
  PROBE(cvt_pk_f32_fp8, (Input{0, kFp8.wide}.as<int>()), true);
#endif
#if defined(__gfx950__)
  PROBE(cvt_scalef32_pk_f32_fp4, x, large, 1);
  PROBE(cvt_scalef32_pk_fp4_f32, x, large, sum, 3.0F, 2);
#endif
}

extern "C" __device__ Vector<int, 4> load_from_buffer(
    Vector<int, 4> descriptor, int offset, int scalar_offset,
    int policy) __asm("llvm.amdgcn.raw.buffer.load.v4i32");

// `memory` is far larger than the buffer, so no load can fault.
__device__ void probe_memory(Recorder& record, const std::uint32_t* memory) {
#if defined(__GFX9__)
  constexpr int kFlags = 0x20000;
#else
  constexpr int kFlags = 0x31004000;
#endif
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const Vector<int, 4> descriptor = {static_cast<int>(address), static_cast<int>(address >> 32),
                                     static_cast<int>(64 + 4 * blockIdx.x), kFlags};
  record("buffer_range", load_from_buffer(descriptor, static_cast<int>(4 * threadIdx.x), 0, 0));
}

__global__ void probe(Record* records, const std::uint32_t* memory) {
  Recorder record(&records[blockIdx.x * kMostProbes]);
  probe_matrices(record);
  probe_lanes(record);
  probe_numbers(record);
  probe_memory(record, memory);
}

void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "the probes failed: %s\n", hipGetErrorString(status));
  std::exit(2);
}

template <class Value>
Value* on_device(const std::vector<Value>& values) {
  Value* copy = nullptr;
  check(hipMalloc(&copy, values.size() * sizeof(Value)));
  check(hipMemcpy(copy, values.data(), values.size() * sizeof(Value), hipMemcpyHostToDevice));
  return copy;
}

}  // namespace

int main() {
  hipDeviceProp_t device;
  check(hipGetDeviceProperties(&device, 0));
  std::printf("# %s\n# %s\n", device.gcnArchName, device.name);

  std::vector<std::uint32_t> memory(1024);
  for (unsigned i = 0; i < memory.size(); ++i) memory[i] = i + 1;
  std::vector<Record> records(kRounds * kMostProbes);
  Record* results = on_device(records);
  probe<<<kRounds, device.warpSize>>>(results, on_device(memory));
  check(hipGetLastError());
  check(hipMemcpy(records.data(), results, records.size() * sizeof(Record), hipMemcpyDeviceToHost));

  for (unsigned index = 0; index < kMostProbes && records[index].lanes != 0; ++index) {
    for (unsigned round = 0; round < kRounds; ++round) {
      const Record& record = records[round * kMostProbes + index];
      std::printf("%s %u", record.name, round);
      for (unsigned i = 0; i < record.lanes * record.words_per_lane; ++i)
        std::printf(" %08x", record.words[i]);
      std::printf("\n");
    }
  }
}
