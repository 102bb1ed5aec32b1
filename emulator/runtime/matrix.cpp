// The fragments are decoded into whole matrices of floats, multiplied, and dealt out again.
#include "emulator/runtime/matrix.hpp"

#include <hipemu/minifloat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

#include "emulator/runtime/arithmetic.hpp"
#include "emulator/runtime/lane_maps.hpp"
#include "emulator/runtime/limits.hpp"
#include "emulator/runtime/matrix_x86.hpp"

namespace hipemu {
namespace {

constexpr std::size_t kMostElements = 2048;
constexpr unsigned kScaledDepth = 32;  // The k that share a scale.
using Matrix = std::array<float, kMostElements>;

// Null for f32 and the integers.
const Minifloat* minifloat_of(Element type) {
  static constexpr Minifloat kFormats[] = {kE4m3,     kE5m2,     kE2m3,     kE3m2,    kE2m1,
                                           kE4m3Fnuz, kE5m2Fnuz, kBinary16, kBfloat16};
  return type <= Element::kBf16 ? &kFormats[static_cast<int>(type)] : nullptr;
}

float value_of(Element type, std::uint32_t code) {
  if (type == Element::kF32) return std::bit_cast<float>(code);
  if (type == Element::kBf16) return std::bit_cast<float>(code << 16);
  if (const Minifloat* format = minifloat_of(type)) return decode(*format, code);
  const unsigned unused = type == Element::kI8 || type == Element::kI4 ? 32 - bits_of(type) : 0;
  return static_cast<float>(static_cast<std::int32_t>(code << unused) >> unused);
}

struct Operand {
  Element type;
  LaneMap map;
  std::vector<float> values;  // Of every code, unless the type is f32.
};

// All that follows from an instruction and the GPU.
struct Plan {
  Operand left, right;
  LaneMap sums;
  unsigned sum_stride, sum_offset;  // In bytes, within a lane's accumulator.
  bool is_modelled;
  void (*shortcut)(const MatrixOp&, LaneSlot*);
};

Operand plan_operand(const MatrixOp& operation, Element type, bool true_order) {
  Operand operand = {type, operand_map(operation, type, target().family, wave_size(), true_order)};
  for (std::uint32_t code = 0; type != Element::kF32 && code >> bits_of(type) == 0; ++code) {
    operand.values.push_back(value_of(type, code));
  }
  return operand;
}

// RDNA4's usual instructions have versions in wide vectors, which give the same bits. HIPEMU_ISA
// caps the choice, so that one machine can test every path.
decltype(Plan::shortcut) find_shortcut([[maybe_unused]] const MatrixOp& operation) {
#if defined(__x86_64__)
  const char* variable = std::getenv("HIPEMU_ISA");
  const std::string_view cap = variable != nullptr ? variable : "";
  const bool is_usual = target().family == Family::kRdna4 && wave_size() == 32 &&
                        operation.flags == 0 && bits_of(operation.left) >= 8 &&
                        bits_of(operation.sum) == 32;
  if (is_usual && cap != "portable" && __builtin_cpu_supports("avx2") &&
      __builtin_cpu_supports("fma")) {
    const bool wide = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return wide && cap != "avx2" ? multiply_avx512 : multiply_avx2;
  }
#endif
  return nullptr;
}

Plan make_plan(const MatrixOp& operation) {
  const bool is_modelled = modelled_arithmetic() && minifloat_of(operation.left) != nullptr;
  return {.left = plan_operand(operation, operation.left, is_modelled),
          .right = plan_operand(operation, operation.right, is_modelled),
          .sums = sum_map(operation, target().family, wave_size()),
          .sum_stride = target().family == Family::kRdna3 ? 4 : bits_of(operation.sum) / 8,
          .sum_offset = (operation.flags & MatrixOp::kHighHalves) != 0 ? 2U : 0U,
          .is_modelled = is_modelled,
          .shortcut = is_modelled ? nullptr : find_shortcut(operation)};
}

const Plan& plan_for(const MatrixOp& operation) {
  static std::mutex mutex;
  static auto* const plans = new std::map<std::uint64_t, Plan>;
  thread_local std::pair<std::uint64_t, const Plan*> last;
  const auto key = std::bit_cast<std::uint64_t>(operation);
  if (last.first != key) {
    const std::lock_guard lock(mutex);
    if (!plans->contains(key)) plans->emplace(key, make_plan(operation));
    last = {key, &plans->at(key)};
  }
  return *last.second;
}

using Fragment = std::uint32_t (LaneSlot::*)[8];

template <unsigned kBits>
void decode_lanes(const Operand& operand, const LaneSlot* slots, Fragment fragment,
                  Matrix& matrix) {
  const std::uint16_t* place = operand.map.places.data();
  const float* values = operand.values.data();
  for (unsigned lane = 0; lane < operand.map.lanes; ++lane) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(slots[lane].*fragment);
#pragma GCC unroll 4
    for (unsigned bit = 0; bit < operand.map.count * kBits; bit += kBits) {
      std::uint32_t word = 0;
      std::memcpy(&word, bytes + bit / 8, kBits == 6 ? 2 : (kBits + 7) / 8);
      if constexpr (kBits < 8) word = word >> bit % 8 & ((1U << kBits) - 1);
      matrix[*place++] = kBits == 32 ? std::bit_cast<float>(word) : values[word];
    }
  }
}

// The four bytes of a word are successive k, which spares three lookups of their places.
template <std::size_t kSize>
void decode_words(const Operand& operand, const LaneSlot* slots, Fragment fragment,
                  Matrix& matrix) {
  const std::uint16_t* place = operand.map.places.data();
  const float* values = operand.values.data();
  const std::size_t words = operand.map.count / 4;
  for (const LaneSlot& slot : std::span(slots, operand.map.lanes)) {
    for (std::size_t i = 0; i < words; ++i, place += 4) {
      const std::uint32_t word = (slot.*fragment)[i];
      float* first = &matrix[*place];
#pragma GCC unroll 4
      for (std::size_t byte = 0; byte < 4; ++byte)
        first[byte * kSize] = values[word >> 8 * byte & 0xFF];
    }
  }
}

// False if the lanes that must hold copies do not.
bool decode_operand(const Operand& operand, unsigned size, const LaneSlot* slots, Fragment fragment,
                    Matrix& matrix) {
  const unsigned bits = bits_of(operand.type), lanes = operand.map.lanes;
  const auto decode = bits == 8 && size == 16   ? decode_words<16>
                      : bits == 8 && size == 32 ? decode_words<32>
                      : bits == 8               ? decode_lanes<8>
                      : bits == 16              ? decode_lanes<16>
                      : bits == 4               ? decode_lanes<4>
                      : bits == 6               ? decode_lanes<6>
                                                : decode_lanes<32>;
  decode(operand, slots, fragment, matrix);
  for (unsigned lane = lanes, end = wave_size(); lane < end; ++lane) {
    if (std::memcmp(slots[lane].*fragment, slots[lane % lanes].*fragment,
                    operand.map.count * bits / 8) != 0) {
      return false;
    }
  }
  return true;
}

// 64 sums at a time, in as many columns as that takes, so that they do not wait for each other.
template <std::size_t kSize>
__attribute__((always_inline)) inline void multiply_sized(const float* left, const float* right,
                                                          std::size_t depth, float* out) {
  constexpr std::size_t kColumns = std::min(64 / kSize, kSize);
  for (std::size_t first = 0; first < kSize; first += kColumns) {
    float sums[kColumns][kSize] = {};
    for (std::size_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (std::size_t column = 0; column < kColumns; ++column) {
        const float factor = right[k * kSize + first + column];
#pragma GCC unroll 32
        for (std::size_t row = 0; row < kSize; ++row)
          sums[column][row] = std::fma(left[k * kSize + row], factor, sums[column][row]);
      }
    }
    std::memcpy(out + first * kSize, sums, sizeof(sums));
  }
}

// 64 products of bytes stay under 2^24, so f32 is exact for the integer instructions too.
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "fma", "default")))
#endif
void multiply(const float* left, const float* right, unsigned size, unsigned depth, float* out) {
  if (size == 16) return multiply_sized<16>(left, right, depth, out);
  if (size == 32) return multiply_sized<32>(left, right, depth, out);
  multiply_sized<4>(left, right, depth, out);
}

// A lane holds the scale of its own row or column, for one run of k.
void multiply_scaled(const MatrixOp& operation, const LaneSlot* slots, const Matrix& left,
                     const Matrix& right, Matrix& out) {
  const unsigned size = operation.size;
  std::array<double, kMostElements / 2> totals = {};
  for (unsigned run = 0; run < operation.depth / kScaledDepth; ++run) {
    const unsigned first = run * kScaledDepth * size;
    multiply(&left[first], &right[first], size, kScaledDepth, out.data());
    for (unsigned i = 0; i < size * size; ++i) {
      totals[i] += double{out[i]} * decode_e8m0(slots[run * size + i % size].left_scale & 0xFF) *
                   decode_e8m0(slots[run * size + i / size].right_scale & 0xFF);
    }
  }
  std::copy_n(totals.begin(), size * size, out.begin());
}

// With cbsz, a group of blocks all take the A of its block abid.
unsigned left_block(const MatrixOp& operation, unsigned block) {
  const unsigned group_bits = operation.broadcast / 16;
  return (block >> group_bits << group_bits) + operation.broadcast % 16;
}

float modelled_output(const MatrixOp& operation, const Matrix& left, const Matrix& right,
                      unsigned place, float old) {
  const unsigned size = operation.size, depth = operation.depth, block = place / size / size;
  std::array<float, 32> row, column;
  for (unsigned k = 0; k < depth; ++k) {
    row[k] = left[(left_block(operation, block) * depth + k) * size + place % size];
    column[k] = right[(block * depth + k) * size + place / size % size];
  }
  // CDNA2's older bf16 instructions have two products in each lane, and add those in one step.
  const bool is_in_pairs = target().is_cdna() && size * depth * operation.blocks == 2 * wave_size();
  for (unsigned k = 0, step = is_in_pairs ? 2 : depth; k < depth; k += step) {
    old = modelled_dot(*modelled_arithmetic(), *minifloat_of(operation.left), {&row[k], step},
                       *minifloat_of(operation.right), {&column[k], step}, old);
  }
  return old;
}

/// Replaces each code of the accumulators with update(code, its place).
template <class Code, class Update>
void update_sums(const Plan& plan, LaneSlot* slots, Update update) {
  const std::uint16_t* place = plan.sums.places.data();
  for (unsigned lane = 0; lane < plan.sums.lanes; ++lane) {
    char* at = reinterpret_cast<char*>(slots[lane].accumulator) + plan.sum_offset;
    for (unsigned e = 0, count = plan.sums.count, stride = plan.sum_stride; e < count;
         ++e, at += stride) {
      Code code;
      std::memcpy(&code, at, sizeof(code));
      code = update(code, *place++);
      std::memcpy(at, &code, sizeof(code));
    }
  }
}

// But for RDNA3, a lane's sums come in fours of successive rows.
void add_in_fours(const Plan& plan, const Matrix& products, LaneSlot* slots) {
  using Four = float __attribute__((vector_size(16), may_alias));
  const std::uint16_t* place = plan.sums.places.data();
  const std::size_t fours = plan.sums.count / 4;
  for (LaneSlot& slot : std::span(slots, plan.sums.lanes)) {
    for (std::size_t i = 0; i < fours; ++i, place += 4)
      reinterpret_cast<Four*>(slot.accumulator)[i] +=
          *reinterpret_cast<const Four*>(&products[*place]);
  }
}

template <class Add>
void update_float_sums(const MatrixOp& operation, const Plan& plan, LaneSlot* slots, Add add) {
  if (operation.sum == Element::kF32) return update_sums<float>(plan, slots, add);
  update_sums<std::uint16_t>(plan, slots, [&](std::uint16_t code, unsigned place) {
    return encode(*minifloat_of(operation.sum), add(value_of(operation.sum, code), place));
  });
}

}  // namespace

const char* multiply_accumulate(const MatrixOp& operation, LaneSlot* slots) {
  const Plan& plan = plan_for(operation);
  if (plan.shortcut != nullptr) {
    plan.shortcut(operation, slots);
    return nullptr;
  }
  alignas(64) Matrix left, right, products;
  if (!decode_operand(plan.left, operation.size, slots, &LaneSlot::left, left) ||
      !decode_operand(plan.right, operation.size, slots, &LaneSlot::right, right)) {
    return "RDNA3's WMMA needs the same A and B in each 16 lanes, but they differ; --sanitize "
           "finds a race that could cause this";
  }
  if (plan.is_modelled) {
    update_float_sums(operation, plan, slots, [&](float old, unsigned place) {
      return modelled_output(operation, left, right, place, old);
    });
    return nullptr;
  }
  const unsigned size = operation.size, operand_size = size * operation.depth;
  if ((operation.flags & MatrixOp::kScaled) != 0) {
    multiply_scaled(operation, slots, left, right, products);
  } else {
    for (unsigned block = 0; block < operation.blocks; ++block) {
      multiply(&left[left_block(operation, block) * operand_size], &right[block * operand_size],
               size, operation.depth, &products[block * size * size]);
    }
  }
  if (operation.sum == Element::kF32 && target().family != Family::kRdna3) {
    add_in_fours(plan, products, slots);
    return nullptr;
  }
  if (operation.sum != Element::kI32) {
    update_float_sums(operation, plan, slots,
                      [&](float old, unsigned place) { return products[place] + old; });
    return nullptr;
  }
  update_sums<std::int32_t>(plan, slots, [&](std::int64_t old, unsigned place) {
    const std::int64_t total = old + static_cast<std::int64_t>(products[place]);
    const bool saturates = (operation.flags & MatrixOp::kSaturates) != 0;
    return static_cast<std::int32_t>(
        saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX) : total);
  });
  return nullptr;
}

}  // namespace hipemu
