#include "tests/core/correct_gemms.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace gemmgate::test {
namespace {

using Terms = std::span<const double>;

// The ways to add up products.
struct Adder {
  const CorrectGemm& gemm;

  double f32(double value) const { return round_to_bits(value, 24, gemm.rounding); }

  double in_turn(Terms terms, std::size_t first = 0, std::size_t step = 1) const {
    double sum = 0;
    for (std::size_t i = first; i < terms.size(); i += step) sum = f32(sum + terms[i]);
    return sum;
  }

  double pairwise(Terms terms) const {
    const std::size_t half = terms.size() / 2;
    return half == 0 ? terms[0] : f32(pairwise(terms.first(half)) + pairwise(terms.subspan(half)));
  }

  // A matrix instruction: a block and the running sum are aligned to the largest, and truncated.
  static double aligned(Terms terms, std::size_t block, int bits) {
    double sum = 0;
    for (std::size_t first = 0; first < terms.size(); first += block) {
      const Terms part = terms.subspan(first, std::min(block, terms.size() - first));
      double largest = highest_bit(sum);
      for (const double term : part) largest = std::max(largest, highest_bit(term));
      if (largest == 0) continue;
      const double step = largest / (1 << (bits - 1));
      sum = std::trunc(sum / step);
      for (const double term : part) sum += std::trunc(term / step);
      sum = round_to_bits(sum * step, bits, Rounding::kTowardZero);
    }
    return sum;
  }

  template <class Sum>
  double in_runs(Terms terms, std::size_t run, Sum sum) const {
    double total = 0;
    for (std::size_t first = 0; first < terms.size(); first += run)
      total = f32(total + sum(terms.subspan(first, std::min(run, terms.size() - first))));
    return total;
  }

  double sum(Terms terms) const {
    const Accumulator& accumulator = *gemm.claim.accumulator;
    if (accumulator.sums_integers) return f32(std::accumulate(terms.begin(), terms.end(), 0.0));
    if (accumulator.narrow_run > 0) {
      return in_runs(terms, std::min<std::size_t>(accumulator.narrow_run, terms.size()),
                     [](Terms run) { return aligned(run, 32, 14); });
    }
    switch (gemm.order) {
      case Order::kForward:
        return in_turn(terms);
      case Order::kBackward:
        return in_turn(std::vector<double>(terms.rbegin(), terms.rend()));
      case Order::kPairwise:
        return pairwise(terms);
      case Order::kSplit:
        return in_runs(terms, terms.size() / gemm.parts + 1,
                       [&](Terms run) { return in_turn(run); });
      case Order::kAlignedBlocks:
        return aligned(terms, gemm.parts, 24);
      case Order::kStrided:
        break;
    }
    double total = 0;
    for (int lane = 0; lane < gemm.parts; ++lane)
      total = f32(total + in_turn(terms, lane, gemm.parts));
    return total;
  }
};

// The type in which a side goes into a matrix instruction. A GPU without fp8 instructions gets
// 16-bit operands, and so does one whose other operand is not fp8.
const hipemu::Minifloat& operand_type(const Problem& problem, Side side, const ModelledGpu& gpu) {
  const auto is_fp8 = [](const Format& format) {
    return format.round == nullptr && format.element->is_float() && format.element->bits == 8;
  };
  const Format& format = problem.format(side);
  if (gpu.multiplies_fp8 && is_fp8(*problem.activations) && is_fp8(*problem.weights)) {
    if (format.element == &kE4M3) return hipemu::kE4m3;
    if (format.element == &kE5M2) return hipemu::kE5m2;
    return format.element == &kE4M3Fnuz ? hipemu::kE4m3Fnuz : hipemu::kE5m2Fnuz;
  }
  const NumberType* own = format.round != nullptr ? format.round : format.element;
  return own == &kBf16 ? hipemu::kBfloat16 : hipemu::kBinary16;
}

// A row of either side, as a kernel has it in its registers.
struct Row : Line {
  double late_scale = 1, global = 1;           // for after the sum
  std::vector<double> decoded;                 // without those two
  std::vector<double> stored_sums;             // of Q8_1's blocks
  const hipemu::Minifloat* operand = nullptr;  // in a matrix instruction

  Row(const Operands& operands, Side side, std::int64_t row, const Adder& adder)
      : Line(operands.load(side, row)), global(operands.global(side)), decoded(values.size()) {
    const Format& format = operands.format(side);
    if (adder.gemm.gpu != nullptr) operand = &operand_type(operands, side, *adder.gemm.gpu);
    if (format.scales_whole_sum()) late_scale = std::exchange(scales[0], 1);
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double scaled = values[k] * scales[k / group_size];
      const double offset = offsets[k / group_size];
      decoded[k] = format.round != nullptr ? round_to(*format.round, scaled + offset)
                                           : adder.f32(adder.f32(scaled) + offset);
    }
    if (format.round != nullptr) {
      std::ranges::copy(decoded, values.begin());
      group_size = std::ssize(values);
      scales = {1};
      zeros = offsets = {0};
    } else if (format.name == "q8_1") {
      constexpr std::int64_t kWordsOfBlock = 18;
      for (std::int64_t group = 0; group < std::ssize(scales); ++group) {
        const std::int64_t word = (row * std::ssize(scales) + group) * kWordsOfBlock + 1;
        stored_sums.push_back(decode(kF16, element<std::uint16_t>(operands[Operand::kA], word)));
      }
    }
  }
};

// One output.
struct Dot : Adder {
  const Row& a;
  const Row& w;
  std::vector<double>& scratch;

  template <class Term>
  double sum_of(std::int64_t first, std::int64_t end, Term term) const {
    for (std::int64_t k = first; k < end; ++k) scratch[k - first] = term(k);
    return sum(std::span(scratch).first(end - first));
  }

  // The sum of a * (w + added). A ragged last instruction is filled up with zeros.
  double products(std::int64_t first, std::int64_t end, double added) const {
    if (gemm.gpu == nullptr)
      return sum_of(first, end, [&](auto k) { return a.values[k] * (w.values[k] + added); });
    constexpr std::int64_t kDepth = 16;
    float total = 0;
    for (; first < end; first += kDepth) {
      std::array<float, kDepth> left{};
      std::array<float, kDepth> right{};
      for (std::int64_t k = first; k < std::min(first + kDepth, end); ++k) {
        left[k - first] = a.values[k];
        right[k - first] = added != 0 ? static_cast<float>(w.values[k] + added) : w.values[k];
      }
      total =
          hipemu::modelled_dot(gemm.gpu->arithmetic, *a.operand, left, *w.operand, right, total);
    }
    return total;
  }

  template <class Round>
  double scaled(double value, double token, double column, Round round) const {
    if (gemm.scaling == ScaleOrder::kBothAtOnce) return round(value * f32(token * column));
    if (gemm.scaling == ScaleOrder::kColumnFirst) std::swap(token, column);
    return round(round(value * token) * column);
  }
  double scaled(double value, double token, double column) const {
    return scaled(value, token, column, [&](double result) { return f32(result); });
  }

  // The k from `first` to `end` share their scales. What has to come off them goes into `rest`.
  double group(std::int64_t first, std::int64_t end, double& rest) const {
    const std::int64_t i = first / a.group_size;
    const std::int64_t j = first / w.group_size;
    const double added =
        gemm.decoding == Decoding::kZeroFirst ? 0 : w.zeros[j] + gemm.claim.code_offset;
    double dot = products(first, end, added);
    if (added != 0 || w.offsets[j] != 0) {
      const double codes = sum_of(first, end, [&](auto k) { return a.values[k]; });
      const bool is_stored = !a.stored_sums.empty() && end - first == a.group_size;
      const double values = is_stored && (w.zeros[j] != 0 || w.offsets[j] != 0)
                                ? a.stored_sums[i]
                                : f32(codes * a.scales[i]);
      rest = f32(rest + f32(values * w.offsets[j]));
      if (gemm.decoding == Decoding::kZeroAfterSlice || is_stored) {
        rest = f32(rest - f32(f32(values * added) * w.scales[j]));
      } else {
        dot = f32(dot - f32(codes * added));
      }
    }
    if (a.offsets[i] != 0) {
      const double codes = sum_of(first, end, [&](auto k) { return w.values[k]; });
      const double values = f32(f32(codes * w.scales[j]) + f32(w.offsets[j] * (end - first)));
      rest = f32(rest + f32(values * a.offsets[i]));
    }
    return scaled(dot, a.scales[i], w.scales[j]);
  }

  // Without the late scales and the globals.
  double slice(std::int64_t first, std::int64_t end) const {
    if (gemm.decoding == Decoding::kBeforeProducts)
      return sum_of(first, end, [&](auto k) { return f32(a.decoded[k] * w.decoded[k]); });
    double total = 0;
    double rest = 0;
    for (std::int64_t next = 0; first < end; first = next) {
      next = std::min({round_up(first + 1, a.group_size), round_up(first + 1, w.group_size), end});
      double part = group(first, next, rest);
      if (gemm.decoding != Decoding::kZeroAfterSlice) part = f32(part + std::exchange(rest, 0));
      total = f32(total + part);
    }
    return f32(total + rest);
  }

  double output(double bias, Random random) const {
    const NumberType& type = *gemm.claim.accumulator->partials;
    const auto to_f32 = [&](double value) { return f32(value); };
    const auto to_partial = [&](double value) {
      return type.bits == 16 ? round_to(type, value) : f32(value);
    };
    const auto with_late_scales = [&](double value, auto round) {
      return round(scaled(value, a.late_scale, w.late_scale, round) * f32(a.global * w.global));
    };
    const std::int64_t depth = std::ssize(a.values);
    const std::int64_t length = round_up(ceil_div(depth, gemm.splits), 16);
    std::vector<double> partials;
    for (std::int64_t first = 0; first < depth; first += length) {
      double partial = slice(first, std::min(first + length, depth));
      if (!gemm.scales_after_slices) partial = with_late_scales(partial, to_f32);
      if (gemm.bias_in_first_slice && first == 0) partial = f32(partial + std::exchange(bias, 0));
      partials.push_back(to_partial(partial));
      std::swap(partials.back(), partials[random.between(0, partials.size() - 1)]);
    }
    double total = 0;
    for (const double partial : partials) total = to_partial(total + partial);
    if (gemm.scales_after_slices) total = with_late_scales(total, to_partial);
    if (!gemm.claim.rounds_before_bias) return f32(total + bias);
    return round_to(kF32, round_to(*gemm.claim.output, total) + bias);
  }
};

// A narrow accumulator multiplies codes, into which only a power of two can be folded.
bool can_decode_first(const Claim& claim, const Problem& problem) {
  const auto folds = [](const Format& format) {
    return format.scales_whole_sum() || (format.scale->is_exponent() && format.offset == nullptr);
  };
  if (claim.accumulator->sums_integers || claim.code_offset > 0) return false;
  return claim.accumulator->narrow_run == 0 ||
         (folds(*problem.activations) && folds(*problem.weights));
}

}  // namespace

CorrectGemm CorrectGemm::draw(const Claim& claim, const VectorInfo& vector, Random& random) {
  constexpr std::array kRoundings{Rounding::kNearestEven, Rounding::kTowardZero, Rounding::kDown,
                                  Rounding::kUp};
  const Accumulator& accumulator = *claim.accumulator;
  const int first_decoding =
      claim.code_offset > 0 ? 2 : (can_decode_first(claim, vector.problem) ? 0 : 1);
  CorrectGemm gemm{.claim = claim,
                   .order = static_cast<Order>(random.between(0, 5)),
                   .scaling = static_cast<ScaleOrder>(random.between(0, 2)),
                   .decoding = static_cast<Decoding>(random.between(first_decoding, 3)),
                   .rounding = kRoundings[random.between(0, 3)],
                   .parts = 4 << random.between(0, 3)};
  const int most_binades = accumulator.has_16_bit_partials() ? 11 : 5;
  if (random.one_in(2) || accumulator.has_16_bit_partials())
    gemm.splits = 1 << random.between(0, accumulator.sums_integers ? 2 : most_binades);
  // In f16, the unscaled sums of a model's codes would overflow.
  gemm.scales_after_slices = random.one_in(2) && (accumulator.partials->has_range_of_f32() ||
                                                  !vector.traits().like_a_model);
  gemm.bias_in_first_slice =
      random.one_in(2) && !gemm.scales_after_slices && !claim.rounds_before_bias;
  return gemm;
}

// The GPU's other instructions round to nearest, and its matrix instructions multiply codes.
CorrectGemm CorrectGemm::on(const ModelledGpu& other) const {
  CorrectGemm gemm = *this;
  gemm.gpu = &other;
  gemm.claim.matrix_unit = &other.matrix_unit();
  gemm.rounding = Rounding::kNearestEven;
  if (decoding == Decoding::kBeforeProducts) gemm.decoding = Decoding::kZeroFirst;
  return gemm;
}

// Each slot is a dense GEMM. Its weight and the sum over the slots have the partial results' type.
OutputWords CorrectGemm::run_experts(const Operands& operands) const {
  const std::int64_t columns = operands.shape.n;
  const NumberType& partials = *claim.accumulator->partials;
  const bool rounds_again = operands.experts.weighted || operands.experts.summed;
  CorrectGemm slot_gemm = *this;
  if (rounds_again) slot_gemm.claim.output = &kF32;
  const auto rounded = [&](double value) {
    return rounds_again ? round_to(partials, round_to(kF32, value, rounding)) : value;
  };
  std::vector<double> values(operands.output_rows() * columns);
  for_each_part(operands, [&](const ExpertPart& part) {
    const OutputWords sums = slot_gemm.run(part.dense);
    for (std::int64_t i = 0; i < sums.view().size(); ++i) {
      const Slot& slot = part.slots[i / columns];
      double& total = values[slot.output_row * columns + i % columns];
      total = rounded(total + rounded(sums.view().value(i) * rounded(slot.weight)));
    }
  });
  return round_to_words(*claim.output, values);
}

OutputWords CorrectGemm::run(const Operands& operands) const {
  if (operands.experts.any()) return run_experts(operands);
  const auto [rows, columns, depth] = operands.shape;
  const Adder adder{*this};
  std::vector<Row> activations;
  activations.reserve(rows);
  for (std::int64_t m = 0; m < rows; ++m) activations.emplace_back(operands, Side::kA, m, adder);
  std::vector<double> values(rows * columns);
  std::vector<double> scratch(depth);
  for (std::int64_t n = 0; n < columns; ++n) {
    const Row weights(operands, Side::kW, n, adder);
    for (std::int64_t m = 0; m < rows; ++m) {
      const Dot dot{adder, activations[m], weights, scratch};
      values[m * columns + n] = dot.output(operands.bias_at(n), Random(m * columns + n));
    }
  }
  return round_to_words(*claim.output, values);
}

std::string CorrectGemm::describe() const {
  return strfmt(
      "{} to {}{}, code offset {}, order {}, scaling {}, decoding {}, rounding {}, {} parts, {} "
      "splits{}{}{}",
      claim.accumulator->name, claim.output->name,
      claim.rounds_before_bias ? " before the bias" : "", claim.code_offset,
      static_cast<int>(order), static_cast<int>(scaling), static_cast<int>(decoding),
      static_cast<int>(rounding), parts, splits, bias_in_first_slice ? ", bias first" : "",
      scales_after_slices ? ", scaled last" : "",
      gpu != nullptr ? strfmt(", on {}", gpu->name) : "");
}

}  // namespace gemmgate::test
