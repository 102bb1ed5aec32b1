// Problems with one activation in each row, so that every output is a single product. They reach
// what the gate's default vectors leave out: every code, every scale byte, and NaN.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/kernels/loaded_plugin.hpp"

namespace gemmgate::test {

struct FloatFormat {
  int exponent_bits, mantissa_bits;

  int lowest_exponent() const { return 2 - (1 << (exponent_bits - 1)); }

  /// Reads the top exponent as an ordinary one.
  double finite_value(unsigned bits) const {
    const int field = static_cast<int>(bits >> mantissa_bits) % (1 << exponent_bits);
    const double units = bits % (1U << mantissa_bits) + (field > 0 ? 1U << mantissa_bits : 0);
    const double size =
        std::ldexp(units, lowest_exponent() + std::max(field - 1, 0) - mantissa_bits);
    return (bits >> (exponent_bits + mantissa_bits) & 1) != 0 ? -size : size;
  }

  double value(unsigned bits) const {
    if ((~bits >> mantissa_bits) % (1U << exponent_bits) != 0) return finite_value(bits);
    return bits % (1U << mantissa_bits) != 0 ? NAN : finite_value(bits) * INFINITY;
  }

  double spacing(double at) const {
    return std::ldexp(1, std::max(std::ilogb(at), lowest_exponent()) - mantissa_bits);
  }

  double round(double exact) const {
    if (exact == 0 || !std::isfinite(exact)) return exact;
    const double rounded = std::nearbyint(exact / spacing(exact)) * spacing(exact);
    const bool overflows = std::ilogb(rounded) > 1 - lowest_exponent();
    return rounded != 0 && overflows ? rounded * INFINITY : rounded;
  }
};

constexpr FloatFormat kE2m1{2, 1}, kE4m3{4, 3}, kF16{5, 10}, kBf16{8, 7};

inline double e4m3_value(unsigned code) {
  return code % 128 == 127 ? NAN : kE4m3.finite_value(code);
}
inline double e8m0_value(int byte) { return byte == 255 ? NAN : std::ldexp(1, byte - 127); }

constexpr std::string_view kBlockFp8 = "e4m3:block=128x128";
constexpr std::string_view kW4a16 = "u4:scale=f16:block=1x128:zero=block";
constexpr std::string_view kInt8 = "i8";  // with zero points for the activations, and a bf16 bias

// A configuration need not declare what follows from its formats, so the plug-in does not say it.
inline bool has_f16_activations(std::string_view weights) {
  return weights == "f16" || weights == kW4a16;
}
inline FloatFormat output_of(const gemmgate_kernel& kernel) {
  const std::string_view declared = kernel.output;
  const bool is_f16 = declared.empty() ? has_f16_activations(kernel.weights) : declared == "f16";
  return is_f16 ? kF16 : kBf16;
}
inline gemmgate_extent depths_of(const gemmgate_kernel& kernel) {
  gemmgate_extent depths = kernel.k;
  if (kernel.weights == kW4a16) depths.multiple = std::lcm(depths.multiple, 2);  // whole bytes
  return depths;
}

class Readback {
 public:
  Readback(const gemmgate_kernel& kernel, std::int64_t m, std::int64_t n, std::int64_t k,
           std::int64_t padding)
      : inputs_{m, n, k, k + padding, n + padding}, format_(kernel.weights) {
    make_weights();
    format_ == kInt8 ? make_integer_activations() : make_float_activations();
    for (std::int64_t column = 0; column < n; ++column) {
      for (std::int64_t at = 0; at < k; ++at) weights_.push_back(weight(column, at));
    }
    if (kernel.layout == std::string("fragment")) reorder_into_fragments();
  }

  const Inputs& inputs() const { return inputs_; }

  /// A NaN anywhere in a row of either operand reaches the output.
  double expected(std::int64_t row, std::int64_t column) const {
    const double* const first = &weights_[column * inputs_.k];
    if (std::any_of(first, first + inputs_.k, [](double w) { return std::isnan(w); })) return NAN;
    const double product = activations_[row].value * first[activations_[row].k];
    if (inputs_.operands[GEMMGATE_OPERAND_BIAS].empty()) return product;
    const FloatFormat bias_format = format_ == kInt8 ? kBf16 : kF16;
    const double bias = bias_format.value(get<std::uint16_t>(GEMMGATE_OPERAND_BIAS, column));
    return static_cast<float>(product) + static_cast<float>(bias);  // as an f32 accumulator does
  }

 private:
  template <class Element>
  Element get(int operand, std::int64_t index) const {
    Element element;
    std::memcpy(&element, &inputs_.operands[operand][index * sizeof element], sizeof element);
    return element;
  }

  template <class Make>
  void fill(int operand, std::int64_t count, Make make) {
    for (std::int64_t index = 0; index < count; ++index) {
      const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof make()>>(make());
      inputs_.operands[operand].insert(inputs_.operands[operand].end(), bytes.begin(), bytes.end());
    }
  }

  unsigned below(std::uint64_t limit) { return random_() % limit; }
  std::uint16_t finite_f16() { return below(0x7C00) | below(2) << 15; }
  float power_of_two() { return std::ldexp(1.0F, -static_cast<int>(below(8))); }
  /// Short enough that a product of two codes and two scales is exact.
  float block_scale() { return static_cast<float>(1 + below(255)) * power_of_two(); }
  std::int64_t groups() const { return (inputs_.k + 127) / 128; }

  void make_weights() {
    const std::int64_t n = inputs_.n, k = inputs_.k;
    const auto any_byte = [&]() -> std::uint8_t { return below(256); };
    const auto any_e4m3 = [&]() -> std::uint8_t {
      return (below(8 * k) == 0 ? 127 : below(127)) | below(2) << 7;
    };
    if (format_ == "f16") {
      fill(GEMMGATE_OPERAND_W, n * k, [&] { return finite_f16(); });
    } else if (format_ == "e4m3") {
      fill(GEMMGATE_OPERAND_W, n * k, any_e4m3);
      fill(GEMMGATE_OPERAND_W_SCALE, n, [&] { return power_of_two(); });
    } else if (format_ == kBlockFp8) {
      fill(GEMMGATE_OPERAND_W, n * k, any_e4m3);
      fill(GEMMGATE_OPERAND_W_SCALE, (n + 127) / 128 * groups(), [&] { return block_scale(); });
    } else if (format_ == kW4a16) {
      fill(GEMMGATE_OPERAND_W, n * k / 2, any_byte);
      fill(GEMMGATE_OPERAND_W_SCALE, n * groups(), [&] { return finite_f16(); });
      // Mostly codes, but also the ends of the range that the kernels take.
      fill(GEMMGATE_OPERAND_W_ZERO, n * groups(), [&]() -> std::int32_t {
        return below(4) > 0 ? static_cast<int>(below(16))
                            : std::array{-1024, -1, 16, 1024}[below(4)];
      });
      fill(GEMMGATE_OPERAND_BIAS, n, [&] { return finite_f16(); });
    } else if (format_ == kInt8) {
      fill(GEMMGATE_OPERAND_W, n * k, any_byte);
      fill(GEMMGATE_OPERAND_W_SCALE, n, [&] { return power_of_two(); });
      // From 1 to 256 with either sign, so that it neither hides a product nor vanishes beside one.
      fill(GEMMGATE_OPERAND_BIAS, n,
           [&]() -> std::uint16_t { return (0x3F80 + below(0x400)) | below(2) << 15; });
    } else if (format_.starts_with("trellis")) {
      fill(GEMMGATE_OPERAND_W, n * k * (format_.back() - '0') / 8, any_byte);
    } else if (format_ == "int4") {
      fill(GEMMGATE_OPERAND_W, n * k / 2, any_byte);
      fill(GEMMGATE_OPERAND_W_SCALE, n * k / 128,
           [&]() -> std::uint16_t { return finite_f16() & (below(4) == 0 ? 0x8001 : 0xFFFF); });
    } else if (format_.starts_with("mxfp4")) {
      fill(GEMMGATE_OPERAND_W, n * k / 2, any_byte);
      // The first columns take the highest byte, the lowest, and NaN.
      unsigned column = 0;
      fill(GEMMGATE_OPERAND_W_REF, n, [&]() -> std::uint8_t {
        return ++column <= 3 ? std::array{254, 0, 255}[column - 1] : below(255);
      });
      std::int64_t index = 0;
      fill(GEMMGATE_OPERAND_W_SCALE, n * k / 32, [&]() -> std::uint8_t {
        const int ref = get<std::uint8_t>(GEMMGATE_OPERAND_W_REF, index++ % n);
        const int spread = format_ == "mxfp4" && below(4) == 0 ? 255 : below(2) == 0 ? 18 : 1;
        return std::max(ref - static_cast<int>(below(spread)), 0);
      });
    } else {
      throw std::runtime_error("Readback cannot make " + format_ + " weights");
    }
  }

  /// All of a row's codes but one are its zero point.
  void make_integer_activations() {
    Bytes& a = inputs_.operands[GEMMGATE_OPERAND_A];
    a.assign((inputs_.m - 1) * inputs_.lda + inputs_.k, 0xFF);
    for (std::int64_t row = 0; row < inputs_.m; ++row) {
      const std::int64_t k = row == 0 ? inputs_.k - 1 : below(inputs_.k);
      const std::int32_t zero = static_cast<int>(below(256)) - 128;
      const std::int32_t code = static_cast<int>(below(256)) - 128;
      const float scale = power_of_two();
      std::fill_n(&a[row * inputs_.lda], inputs_.k, zero);
      a[row * inputs_.lda + k] = code;
      fill(GEMMGATE_OPERAND_A_ZERO, 1, [&] { return zero; });
      fill(GEMMGATE_OPERAND_A_SCALE, 1, [&] { return scale; });
      activations_.push_back({k, static_cast<double>(code - zero) * scale});
    }
  }

  void make_float_activations() {
    const bool is_f16 = has_f16_activations(format_);
    const std::int64_t width = is_f16 ? 2 : 1;
    Bytes& a = inputs_.operands[GEMMGATE_OPERAND_A];
    a.assign(((inputs_.m - 1) * inputs_.lda + inputs_.k) * width, 0xFF);
    for (std::int64_t row = 0; row < inputs_.m; ++row) {
      const std::int64_t k = row == 0 ? inputs_.k - 1 : below(inputs_.k);
      std::uint8_t* const start = &a[row * inputs_.lda * width];
      std::fill_n(start, inputs_.k * width, 0);
      const unsigned code = row == 2 ? 0xFF : row == 3 ? 0x7F : below(256);
      start[k * width + width - 1] = code;
      activations_.push_back({k, is_f16 ? kF16.value(code << 8) : e4m3_value(code)});
      if (is_f16) continue;
      if (format_ == kBlockFp8) {
        fill(GEMMGATE_OPERAND_A_SCALE, groups(), [&] { return block_scale(); });
        activations_.back().value *= get<float>(GEMMGATE_OPERAND_A_SCALE, row * groups() + k / 128);
        continue;
      }
      // Never below 1: a sum that overflows before it is scaled must also do so afterwards.
      fill(GEMMGATE_OPERAND_A_SCALE, 1, [&] { return 1 / power_of_two(); });
      activations_.back().value *= get<float>(GEMMGATE_OPERAND_A_SCALE, row);
    }
  }

  double trellis_weight(std::int64_t n, std::int64_t k) const {
    const std::int64_t rate = format_.back() - '0', ring = 256 * rate;
    const std::int64_t first_word = (k / 16 * (inputs_.n / 16) + n / 16) * 8 * rate;
    const std::int64_t lane = n % 8 * 4 + k % 8 / 2;
    const std::int64_t t = 8 * lane + k % 2 + k % 16 / 8 * 2 + n % 16 / 8 * 4;
    std::uint32_t state = 0;
    for (std::int64_t back = 16; back > 0; --back) {
      const std::int64_t bit = ((t + 1) * rate - back + ring) % ring;
      const auto word = get<std::uint32_t>(GEMMGATE_OPERAND_W, first_word + bit / 32);
      state = 2 * state + (word >> (31 - bit % 32) & 1);
    }
    const std::uint32_t halves = (state * 0xCBAC1FEDU & 0x8FFF8FFFU) ^ 0x3B603B60U;
    return kE4m3.round(kF16.round(kF16.value(halves & 0xFFFF) + kF16.value(halves >> 16)));
  }

  double weight(std::int64_t n, std::int64_t k) const {
    const std::int64_t at = n * inputs_.k + k;
    if (format_.starts_with("trellis")) return trellis_weight(n, k);
    if (format_ == "f16") return kF16.value(get<std::uint16_t>(GEMMGATE_OPERAND_W, at));
    if (format_ == "e4m3") {
      return e4m3_value(get<std::uint8_t>(GEMMGATE_OPERAND_W, at)) *
             get<float>(GEMMGATE_OPERAND_W_SCALE, n);
    }
    if (format_ == kInt8) {
      return static_cast<double>(get<std::int8_t>(GEMMGATE_OPERAND_W, at)) *
             get<float>(GEMMGATE_OPERAND_W_SCALE, n);
    }
    if (format_ == kBlockFp8) {
      return e4m3_value(get<std::uint8_t>(GEMMGATE_OPERAND_W, at)) *
             get<float>(GEMMGATE_OPERAND_W_SCALE, n / 128 * groups() + k / 128);
    }
    const int nibble = get<std::uint8_t>(GEMMGATE_OPERAND_W, at / 2) >> (k % 2 * 4) & 15;
    if (format_ == kW4a16) {
      const std::int64_t group = n * groups() + k / 128;
      return (nibble - get<std::int32_t>(GEMMGATE_OPERAND_W_ZERO, group)) *
             kF16.value(get<std::uint16_t>(GEMMGATE_OPERAND_W_SCALE, group));
    }
    if (format_ == "int4") {
      return (nibble - 8) *
             kF16.value(get<std::uint16_t>(GEMMGATE_OPERAND_W_SCALE, k / 128 * inputs_.n + n));
    }
    const int scale = get<std::uint8_t>(GEMMGATE_OPERAND_W_SCALE, k / 32 * inputs_.n + n);
    if (format_ == "mxfp4") return kE2m1.finite_value(nibble) * e8m0_value(scale);
    const int ref = get<std::uint8_t>(GEMMGATE_OPERAND_W_REF, n);
    const double folded = std::ldexp(kE2m1.finite_value(nibble), -std::min(ref - scale, 15));
    return kE4m3.round(folded * (1 - 0x1p-20)) * e8m0_value(ref);  // Ties go toward zero.
  }

  void reorder_into_fragments() {
    const Bytes rows = inputs_.operands[GEMMGATE_OPERAND_W];
    for (std::int64_t n = 0; n < inputs_.n; ++n) {
      for (std::int64_t k = 0; k < inputs_.k; k += 2) {
        const std::int64_t tile = n / 16 * (inputs_.k / 16) + k / 16;
        inputs_.operands[GEMMGATE_OPERAND_W][tile * 128 + k / 8 % 2 * 64 + n % 16 * 4 + k % 8 / 2] =
            rows[(n * inputs_.k + k) / 2];
      }
    }
  }

  struct Activation {
    std::int64_t k;
    double value;
  };

  Inputs inputs_;
  std::string format_;
  std::mt19937_64 random_{1};
  std::vector<Activation> activations_;
  std::vector<double> weights_;
};

}  // namespace gemmgate::test
