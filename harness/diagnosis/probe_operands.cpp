#include "harness/diagnosis/probe_operands.hpp"

#include "base/parallel.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/subject.hpp"

namespace gemmgate {
namespace {

// From an eighth of `middle` to 30 times that.
double random_scale(double middle, Random& random) {
  return middle * std::ldexp(random.between(8, 15) / 8.0, static_cast<int>(random.between(-3, 4)));
}

void draw_scalings(const Format& format, ProbeScales scales, double middle, Random random,
                   Line& line) {
  if (!has_scales(format)) return;
  middle = std::clamp(middle, 8 * format.scale->smallest_normal(),
                      std::min(format.scale->largest, format.packing->largest_scale) / 32);
  std::ranges::fill(line.scales, random_scale(middle, random));
  if (scales == ProbeScales::kRandomByRow) return;
  for (std::size_t group = 0; group < line.scales.size(); ++group) {
    line.scales[group] = random_scale(middle, random);
    if (format.offset != nullptr) line.offsets[group] = random.sign() * line.scales[group];
    // There must be room for values up to 2 on either side.
    if (format.has_zeros)
      line.zeros[group] = random.between(format.element->lowest() + 2, format.element->largest - 2);
  }
}

}  // namespace

Operands probe_activations(const Operands& vector, std::int64_t rows, ProbeScales scales,
                           double middle, const Random& random, const FillRow& fill) {
  const Format& format = *vector.activations;
  Operands probe{vector.with_shape(with_size(vector.shape, &Shape::m, rows)), {}};
  for (const Operand operand : kOperands) {
    if (comes_with_call(operand)) probe[operand].resize(probe.spec(operand).bytes());
  }
  const bool is_random = scales != ProbeScales::kOfVector;
  if (format.has_global) {
    Random for_global = random.fork(rows);
    probe.set_number(Operand::kAGlobal, 0,
                     is_random ? random_scale(middle, for_global) : vector.global(Side::kA));
  }
  parallel_for(rows, vector.shape.k, [&](std::int64_t m) {
    Line line(format, vector.shape.k);
    for (std::size_t group = 0; group < line.scales.size(); ++group) {
      const Scaling own = vector.scaling(Side::kA, m % vector.shape.m, group);
      line.scales[group] = own.scale;
      line.zeros[group] = std::clamp(own.zero, format.element->lowest(), format.element->largest);
    }
    if (is_random) {
      draw_scalings(format, scales, format.has_global ? 1 : middle,
                    random.fork(m / format.block_rows(rows)), line);
    }
    if (fill) fill(m, line.values);
    probe.store(Side::kA, m, line);
  });
  return probe;
}

std::optional<Operands> shuffle_weights(const Operands& operands, Random& random) {
  constexpr std::int64_t kMostShuffled = 1 << 20;
  constexpr double kOtherGain = 0.625;
  const Format& format = *operands.weights;
  const auto [rows, columns, depth] = operands.shape;
  if (!format.codes_can_be_chosen() || columns * depth > kMostShuffled) return std::nullopt;
  std::vector<float> codes(columns * depth);
  const auto codes_of = [&](std::int64_t n) {
    return std::span(codes).subspan(n * operands.shape.k, operands.shape.k);
  };
  for (std::int64_t n = 0; n < columns; ++n)
    format.packing->decode(operands, Side::kW, n, 0, codes_of(n));
  shuffle(codes, random);
  Operands shuffled = operands;
  for (std::int64_t n = 0; n < columns; ++n)
    format.packing->encode(shuffled, Side::kW, n, codes_of(n), operands.load(Side::kW, n));

  const auto change = [&](Operand operand) {
    shuffled.set_number(operand, 0, operands.number(operand, 0) * kOtherGain);
  };
  if (format.has_global) change(Operand::kWGlobal);
  if (has_one_scale(format)) change(Operand::kWScale);
  return shuffled;
}

}  // namespace gemmgate
