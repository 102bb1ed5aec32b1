// Activations that reach the kernel as 16-bit numbers, which it quantizes itself. They are chosen
// so that every usual quantizer gives the same codes and scales, and those then define the product.
//
// A group's largest magnitude is a power of two times the code that it maps to, so its scale is
// that power under any rule. The other numbers lie at a code, or one last place beside it, where
// only a quantizer that does not round to nearest gives another.
#include <algorithm>

#include "base/error.hpp"
#include "vectors/formats/packings.hpp"

namespace gemmgate {
namespace {

// Of a group's largest magnitude. Quantizers keep their scales above a floor, the highest of which
// is vLLM's, for 2^-9. f16 ends below 2^16.
constexpr double kLeastBinade = 0x1p-8, kGreatestBinade = 0x1p14;

// The rules for E8M0 scales differ in when they move to the next binade. All agree at its start.
double top_code(const Format& format) {
  if (format.scale->is_exponent()) return highest_bit(format.element->largest);
  return format.largest_code > 0 ? format.largest_code : format.element->largest;
}

ArraySpec numbers_spec(const Format& format, std::int64_t rows, std::int64_t k) {
  return {storage_of(*format.from), {rows, k}};
}

std::vector<float> numbers_in(const Operands& operands, std::int64_t row, std::int64_t group) {
  const std::int64_t size = operands.activations->group_size(operands.shape.k);
  std::vector<float> numbers(std::min(size, operands.shape.k - group * size));
  decode_row(*operands.activations->from,
             &operands[Operand::kA][2 * (row * operands.shape.k + group * size)], numbers);
  return numbers;
}

double largest_of(std::span<const float> numbers) {
  float largest = 0;
  for (const float number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

double scale_for(const Format& format, double largest) {
  return largest > 0 ? highest_bit(largest) / highest_bit(top_code(format)) : 1;
}

Scaling read_scale(const Operands& operands, Side /*side*/, std::int64_t row, std::int64_t group) {
  return {scale_for(*operands.activations, largest_of(numbers_in(operands, row, group)))};
}

void quantize_numbers(const Operands& operands, Side side, std::int64_t row, std::int64_t first_k,
                      std::span<float> codes) {
  const Format& format = *operands.activations;
  const std::int64_t size = format.group_size(operands.shape.k);
  decode_row(*format.from, &operands[Operand::kA][2 * (row * operands.shape.k + first_k)], codes);
  double scale = 1;
  for (std::int64_t i = 0; i < std::ssize(codes); ++i) {
    if (i == 0 || (first_k + i) % size == 0)
      scale = read_scale(operands, side, row, (first_k + i) / size).scale;
    codes[i] = round_to(*format.element, codes[i] / scale);
  }
}

// Whether a number is so near to a code that no sloppy division could round it to another.
bool is_clear(const NumberType& element, double unscaled) {
  const double code = round_to(element, unscaled);
  return round_to(element, code + 2 * (unscaled - code)) == code;
}

// The largest magnitudes of a group move to the nearest place that the top code can have.
void store_group(const Format& format, std::span<const double> values, std::int64_t first,
                 Bytes& bytes) {
  const double top = top_code(format);
  double largest = 0;
  for (const double value : values) largest = std::fmax(largest, std::abs(value));
  const double own_scale = scale_for(format, largest);
  const double scale = scale_for(format, std::clamp(largest, kLeastBinade, kGreatestBinade));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = std::isnan(values[i]) ? 0 : values[i];
    const double code = value != 0 && std::abs(value) == largest
                            ? std::copysign(top, value)
                            : round_to(*format.element, std::clamp(value / own_scale, -top, top));
    const std::uint32_t word = encode(*format.from, code * scale);
    const std::uint32_t beside = word + (first + i) % 3 - 1;
    const bool moves = decode(*format.from, word) != 0 && std::abs(code) < top &&
                       is_clear(*format.element, decode(*format.from, beside) / scale) &&
                       round_to(*format.element, decode(*format.from, beside) / scale) == code;
    set_element<std::uint16_t>(bytes, first + i, moves ? beside : word);
  }
}

void store_numbers(Operands& operands, Side /*side*/, std::int64_t row,
                   std::span<const float> codes, const Line& line) {
  const Format& format = *operands.activations;
  for (std::int64_t first = 0; first < operands.shape.k; first += line.group_size) {
    std::vector<double> values;
    for (std::int64_t k = first; k < std::min(first + line.group_size, operands.shape.k); ++k)
      values.push_back(round_to(*format.element, codes[k]) * line.scales[k / line.group_size]);
    store_group(format, values, row * operands.shape.k + first, operands[Operand::kA]);
  }
}

void check_numbers(const Operands& operands, Side /*side*/) {
  const Format& format = *operands.activations;
  for (std::int64_t row = 0; row < operands.rows(Side::kA); ++row) {
    for (std::int64_t group = 0; group < format.group_count(operands.shape.k); ++group) {
      const std::vector<float> numbers = numbers_in(operands, row, group);
      const double largest = largest_of(numbers);
      const double scale = scale_for(format, largest);
      const bool fits =
          largest == 0 || (largest == top_code(format) * scale && largest >= kLeastBinade);
      if (fits && std::ranges::all_of(numbers, [&](float number) {
            return is_clear(*format.element, number / scale);
          }))
        continue;
      fail(
          "quantizers would disagree on a[{}], in group {}, so {} has no one product; let "
          "gemmgate make the activations, or save the codes and scales that the kernel makes",
          row, group, format.name);
    }
  }
}

}  // namespace

constinit const Packing kUnquantizedPacking{.scale_precision = 1,
                                            .signed_scales = false,
                                            .codes_spec = numbers_spec,
                                            .decode = quantize_numbers,
                                            .encode = store_numbers,
                                            .read_scaling = read_scale,
                                            .check = check_numbers};

}  // namespace gemmgate
