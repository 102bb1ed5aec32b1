// An instruction adds its products to the accumulator in steps. A step cuts its terms to a common
// unit, adds them exactly, and rounds to f32. No such sum needs 53 bits, so doubles are exact here.
#include "emulator/runtime/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace hipemu {
namespace matrix_model {
namespace {

constexpr std::size_t kLongestStep = 16;
constexpr double kSmallestNormalF32 = 0x1p-126;

struct Product {
  double value = 0;
  /// Two to the sum of the operands' exponent fields, in which a subnormal counts as the smallest
  /// normal number. The hardware aligns by this, and not by the value. It is 0 if the value is.
  double alignment = 0;
};

using Products = std::span<const Product>;

// The largest power of two that is not above the magnitude, or 0 for 0.
double leading_bit(double value) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7FF0000000000000);
}

// Each rounds to a multiple of `unit`. That is 0 only where every term is.
double round_down(double value, double unit) {
  return value == 0 ? 0 : std::floor(value / unit) * unit;
}
double truncate(double value, double unit) {
  return value == 0 ? 0 : std::trunc(value / unit) * unit;
}

double flush(double value, double smallest_normal = kSmallestNormalF32) {
  return std::abs(value) < smallest_normal ? std::copysign(0.0, value) : value;
}

// A result of zero is always +0.
float to_nearest(double sum) { return static_cast<float>(sum) + 0.0F; }

double largest_alignment(Products products) {
  double largest = 0;
  for (const Product& product : products) largest = std::max(largest, product.alignment);
  return largest;
}

// The sum of a group's products, each cut to 24 bits below the largest alignment in the group.
double sum_of_group(Products group, double (*cut)(double, double)) {
  const double unit = largest_alignment(group) * 0x1p-24;
  double sum = 0;
  for (const Product& product : group) sum += cut(product.value, unit);
  return sum;
}

// The first half of the products is one group, and the second half another.
float rdna4_step(Products products, float accumulator) {
  const double accumulator_bit = std::max(leading_bit(accumulator), kSmallestNormalF32);
  const double unit = std::max(largest_alignment(products) * 0x1p-24, accumulator_bit * 0x1p-26);
  double sum = std::abs(accumulator) < unit ? 0 : round_down(accumulator, unit);
  const std::size_t half = products.size() / 2;
  for (const Products group : {products.first(half), products.subspan(half)})
    sum += round_down(sum_of_group(group, round_down), unit);
  return to_nearest(sum);
}

// A term whose sign differs from the accumulator's is subtracted as a one's complement, so it comes
// out one unit too large. That holds for a zero too, and so even small integers give inexact sums.
float rdna3_step(Products products, float accumulator) {
  const double start = flush(accumulator);
  double largest = std::abs(start);
  for (const Product& product : products) largest = std::max(largest, std::abs(product.value));
  const double unit =
      std::max(largest_alignment(products) * 0x1p-24, leading_bit(largest) * 0x1p-26);
  double sum = truncate(start, unit);
  for (const Product& product : products) {
    sum += truncate(product.value, unit);
    if (std::signbit(product.value) != std::signbit(start)) sum -= std::copysign(unit, start);
  }
  // A result is flushed if it is subnormal once it has 24 bits.
  const bool is_tiny = std::abs(sum) < kSmallestNormalF32 * (1 - 0x1p-25);
  return is_tiny ? 0 : to_nearest(sum);
}

// The sum of the products of fp8 values, in which the even and the odd k are a group each.
double sum_of_even_and_odd(Products products) {
  std::array<std::array<Product, kLongestStep / 2>, 2> groups{};
  for (std::size_t k = 0; k < products.size(); ++k) groups[k % 2][k / 2] = products[k];
  const double unit = largest_alignment(products) * 0x1p-24;
  return round_down(sum_of_group(groups[0], truncate), unit) +
         round_down(sum_of_group(groups[1], truncate), unit);
}

float cdna3_step(Products products, float accumulator, bool is_fp8) {
  const double dot = is_fp8 ? sum_of_even_and_odd(products) : sum_of_group(products, truncate);
  const double accumulator_bit = std::max(leading_bit(accumulator), kSmallestNormalF32);
  const double top = std::max(largest_alignment(products), accumulator_bit);
  const bool drops_accumulator = is_fp8 && accumulator_bit < top * 0x1p-25;
  const double sum = round_down(dot, top * 0x1p-32) +
                     (drops_accumulator ? 0 : round_down(accumulator, top * 0x1p-24));
  return to_nearest(round_down(sum, std::max(leading_bit(sum), kSmallestNormalF32) * 0x1p-31));
}

// Ordinary f32 arithmetic without subnormals: (p0 + p1) + (p2 + p3), and then the accumulator.
float cdna2_step(Products products, float accumulator) {
  const auto rounded = [](double value) { return flush(static_cast<float>(value)); };
  const auto product = [&](std::size_t k) {
    return k < products.size() ? rounded(products[k].value) : -0.0;
  };
  const double dot = rounded(rounded(product(0) + product(1)) + rounded(product(2) + product(3)));
  return static_cast<float>(rounded(flush(accumulator) + dot));
}

std::size_t products_per_step(Arithmetic arithmetic, bool is_fp8) {
  switch (arithmetic) {
    case Arithmetic::kRdna4:
      return is_fp8 ? 8 : 4;
    case Arithmetic::kRdna3:
      return 2;
    case Arithmetic::kCdna3:
      return is_fp8 ? 16 : 8;
    case Arithmetic::kCdna2:
      break;
  }
  return 4;
}

float step(Arithmetic arithmetic, Products products, float accumulator, bool is_fp8) {
  // Infinities and NaNs behave as in IEEE 754.
  double plain_sum = accumulator;
  for (const Product& product : products) plain_sum += product.value;
  if (!std::isfinite(plain_sum)) return static_cast<float>(plain_sum);
  switch (arithmetic) {
    case Arithmetic::kRdna4:
      return rdna4_step(products, accumulator);
    case Arithmetic::kRdna3:
      return rdna3_step(products, accumulator);
    case Arithmetic::kCdna3:
      return cdna3_step(products, accumulator, is_fp8);
    case Arithmetic::kCdna2:
      break;
  }
  return cdna2_step(products, accumulator);
}

// How an instruction reads the operands of one side.
class Input {
 public:
  Input(Arithmetic arithmetic, const Minifloat& type)
      : smallest_normal_(std::ldexp(1.0, 1 - type.bias)),
        flushes_(arithmetic == Arithmetic::kCdna2 ||
                 (arithmetic == Arithmetic::kRdna3 && type.bias == kBfloat16.bias)) {}

  double value(float operand) const {
    return flushes_ ? flush(operand, smallest_normal_) : operand;
  }
  double alignment(float operand) const { return std::max(leading_bit(operand), smallest_normal_); }

 private:
  double smallest_normal_;
  bool flushes_;
};

}  // namespace
}  // namespace matrix_model

float modelled_dot(Arithmetic arithmetic, const Minifloat& left_type, std::span<const float> left,
                   const Minifloat& right_type, std::span<const float> right, float accumulator) {
  const matrix_model::Input left_input(arithmetic, left_type);
  const matrix_model::Input right_input(arithmetic, right_type);
  const bool is_fp8 = left_type.exponent_bits + left_type.mantissa_bits < 8;
  const std::size_t length = matrix_model::products_per_step(arithmetic, is_fp8);
  std::array<matrix_model::Product, matrix_model::kLongestStep> products;
  for (std::size_t first = 0; first < left.size(); first += length) {
    const std::size_t count = std::min(length, left.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      const float a = left[first + i];
      const float b = right[first + i];
      double value = left_input.value(a) * right_input.value(b);
      // On CDNA3 a product of bf16 values overflows by itself, even if another would cancel it.
      if (arithmetic == Arithmetic::kCdna3 && std::abs(value) >= 0x1p128) value *= INFINITY;
      products[i] = {value, value == 0 ? 0 : left_input.alignment(a) * right_input.alignment(b)};
    }
    accumulator = matrix_model::step(arithmetic, {products.data(), count}, accumulator, is_fp8);
  }
  return accumulator;
}

}  // namespace hipemu
