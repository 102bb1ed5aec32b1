// Sums that are kept in fewer bits than an f32 has.
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kLooksNarrow =
    "the errors look like a narrower accumulator than was declared: ";

// An fp8 matrix instruction of the H100 and H200: 32 products and the running sum are aligned to
// the largest exponent among them and truncated to 14 bits. It gives measured outputs bit for bit.
// Every `run` products the sum moves into f32.
double aligned_sum(const Sample& sample, std::int64_t block, std::int64_t run) {
  // A scale that stays the same for a whole run is applied when the run moves into f32.
  const auto late_scale = [&](const DecodedLine& line, std::int64_t k) {
    const bool is_late = line.groups.size() == 1 || line.group_size % run == 0;
    return is_late && line.group_at(k).scale != 0 ? line.group_at(k).scale : 1;
  };
  // A value as the instruction gets it, and the exponent by which it is aligned. Narrower codes
  // are converted to e4m3 first.
  const auto input = [&](const DecodedLine& line, std::int64_t k) {
    const NumberType& type = *line.format->element;
    const double least = (type.is_float() && type.bits >= 8 ? type : kE4M3).smallest_normal();
    const double code = line.codes[k] - line.group_at(k).zero;
    const double scale = line.group_at(k).scale / late_scale(line, k);
    return std::pair(code * scale, std::max(highest_bit(code), least) * highest_bit(scale));
  };
  double total = 0;
  double sum = 0;
  std::vector<double> products;
  for (std::int64_t first = 0; first < sample.depth(); first += block) {
    const std::int64_t end = std::min(first + block, sample.depth());
    double largest = highest_bit(sum);
    products.clear();
    for (std::int64_t k = first; k < end; ++k) {
      const auto [a, a_exponent] = input(*sample.a, k);
      const auto [w, w_exponent] = input(*sample.w, k);
      if (products.emplace_back(a * w) != 0) largest = std::max(largest, a_exponent * w_exponent);
    }
    const double step = largest > 0 ? largest * 0x1p-13 : 1;
    sum = std::trunc(sum / step);
    for (const double product : products) sum += std::trunc(product / step);
    sum = round_to_bits(sum * step, 14, Rounding::kTowardZero);
    if (end % run == 0 || end == sample.depth())
      total += std::exchange(sum, 0) * late_scale(*sample.a, first) * late_scale(*sample.w, first);
  }
  return total * sample.a->global * sample.w->global + sample.bias;
}

Hypotheses aligned_models(const Problem& problem) {
  const auto multiplies_codes = [&](Side side) {
    return problem.format(side).offset == nullptr && problem.format(side).round == nullptr;
  };
  // Matrix instructions for integers sum exactly.
  if (!std::ranges::all_of(kSides, multiplies_codes) || problem.activations->element->is_integer())
    return {};
  const std::int64_t depth = problem.shape.k;
  Hypotheses models;
  std::vector<std::int64_t> runs{INT64_MAX, 32, 64, 128, 256, 512};
  for (const std::int64_t splits : {2, 3, 4, 8})
    runs.push_back(round_up(ceil_div(depth, splits), 128));
  for (const std::int64_t run : runs) {
    const std::string kind =
        run <= 128 ? strfmt("14 bits, moved into f32 every {} k, which is `promoted`", run)
                   : "14 bits with truncation, which is `narrow`";
    for (const std::int64_t block : {32, 16}) {
      models.push_back({{CauseId::kAccumulatorTooNarrow, std::string(kLooksNarrow) + kind},
                        [=](const Sample& sample) { return aligned_sum(sample, block, run); },
                        4});
    }
  }
  return models;
}

void propose_rounded_sums(const Evidence& evidence, Hypotheses& hypotheses) {
  const std::int64_t depth = evidence.operands().shape.k;
  for (const std::int64_t block : {32, 16, 64, 128, 8, 4, 1}) {
    for (const int bits : {14, 13, 15, 16, 12, 11, 8}) {
      for (const Rounding rounding : {Rounding::kTowardZero, Rounding::kNearestEven}) {
        if (block >= depth && bits <= 11) continue;  // that is one more rounding of the result
        const auto predict = [=](const Sample& sample) {
          const double scale = sample.factor();
          double sum = 0;
          for (std::int64_t first = 0; first < depth && scale != 0; first += block) {
            const double part =
                round_to_bits(sample.part(first, std::min(first + block, depth)) / scale, 30);
            sum = round_to_bits(sum + part, bits, rounding);
          }
          return sum * scale + sample.bias;
        };
        const std::string text =
            strfmt("{}{} bits, {} every {} k", kLooksNarrow, bits,
                   rounding == Rounding::kTowardZero ? "truncated" : "rounded", block);
        hypotheses.push_back({{CauseId::kAccumulatorTooNarrow, text}, predict, 7, true});
        for (const NumberType* type : {&kBf16, &kF16}) {
          if (bits == type->precision())
            hypotheses.back().declaration = declare_partials(evidence, *type);
        }
      }
    }
  }
}

enum class Partition { kCeiling, kFloor, kBalanced, kRemainderFirst, kInterleaved };

std::int64_t split_of(std::int64_t slab, std::int64_t slabs, std::int64_t splits,
                      Partition partition) {
  const std::int64_t fewest = slabs / splits;
  const std::int64_t longer = slabs % splits * (fewest + 1);
  switch (partition) {
    case Partition::kCeiling:
      return slab / ceil_div(slabs, splits);
    case Partition::kFloor:
      return std::min(slab / std::max<std::int64_t>(fewest, 1), splits - 1);
    case Partition::kBalanced:
      return ((slab + 1) * splits - 1) / slabs;
    case Partition::kRemainderFirst:
      return slab < longer ? slab / (fewest + 1) : slabs % splits + (slab - longer) / fewest;
    case Partition::kInterleaved:
      break;
  }
  return slab % splits;
}

// Adds the partial sums in `type`, as atomics do, in the order that comes nearest to `got`.
double add_in_any_order(const NumberType& type, std::vector<double> partials, double got) {
  std::ranges::sort(partials);
  double nearest = HUGE_VAL;
  do {
    double total = 0;
    for (const double partial : partials) total = round_to(type, total + partial);
    if (std::abs(total - got) < std::abs(nearest - got)) nearest = total;
  } while (std::ranges::next_permutation(partials).found);
  return nearest;
}

void propose_partials(const Evidence& evidence, std::int64_t splits, std::int64_t slab,
                      Hypotheses& hypotheses) {
  const std::int64_t depth = evidence.operands().shape.k;
  constexpr std::int64_t kMostOrdered = 4;  // more splits have so many orders that any sum fits
  const std::int64_t slabs = ceil_div(depth, slab);
  if (slabs < 2 && evidence.kernel.splits == 1) return;
  for (const Partition partition : {Partition::kCeiling, Partition::kFloor, Partition::kBalanced,
                                    Partition::kRemainderFirst, Partition::kInterleaved}) {
    for (const NumberType* type : {&kBf16, &kF16}) {
      for (const bool scaled : {false, true}) {
        const auto later = [=](const Sample& sample) {
          return scaled || sample.factor() == 0 ? 1 : sample.factor();
        };
        const auto partials_of = [=](const Sample& sample) {
          std::vector<double> partials(splits);
          for (std::int64_t i = 0; i < slabs; ++i) {
            partials[split_of(i, slabs, splits, partition)] +=
                sample.part(i * slab, std::min((i + 1) * slab, depth)) / later(sample);
          }
          for (double& partial : partials) partial = round_to(*type, round_to_bits(partial, 24));
          return partials;
        };
        const auto add = [&](std::string_view how, auto sum) {
          hypotheses.push_back(
              {{CauseId::kNarrowPartials,
                strfmt("the partial sums of split-K are {} in {}", how, type->name)},
               [=](const Sample& sample) { return sum(sample) * later(sample) + sample.bias; },
               6});
          hypotheses.back().declaration = declare_partials(evidence, *type);
        };
        add("kept", [=](const Sample& sample) {
          const std::vector<double> partials = partials_of(sample);
          return std::accumulate(partials.begin(), partials.end(), 0.0);
        });
        if (splits > kMostOrdered) continue;
        add("added up", [=](const Sample& sample) {
          return add_in_any_order(*type, partials_of(sample),
                                  (sample.got - sample.bias) / later(sample));
        });
        hypotheses.back().last_resort = true;
      }
    }
  }
}

}  // namespace

void propose_accumulators(const Evidence& evidence, Hypotheses& hypotheses) {
  const Hypotheses models = aligned_models(evidence.operands());
  hypotheses.insert(hypotheses.end(), models.begin(), models.end());
  propose_rounded_sums(evidence, hypotheses);
  const Configuration& kernel = evidence.kernel;
  using Choices = std::vector<std::int64_t>;
  for (const std::int64_t splits : kernel.splits > 1 ? Choices{kernel.splits} : Choices{2, 4, 8}) {
    for (const std::int64_t slab :
         kernel.k.tile > 0 ? Choices{kernel.k.tile} : Choices{16, 32, 64, 128}) {
      propose_partials(evidence, splits, slab, hypotheses);
    }
  }
}

Cause resembles_narrow_accumulator(const Evidence& evidence) {
  constexpr std::size_t kFewestSamples = 32;
  constexpr double kLeastShare = 0.95;
  if (evidence.wrong.size() < kFewestSamples || evidence.are_all_zero()) return {};
  for (const Hypothesis& model : aligned_models(evidence.operands())) {
    double errors = 0;
    double left_over = 0;
    for (const Sample& sample : std::span(evidence.wrong).first(kFewestSamples)) {
      const double error = sample.got - sample.expected;
      errors += 1;
      left_over += std::min(
          1.0,
          std::pow((sample.got - round_to(evidence.output, model.predict(sample))) / error, 2));
      if (!(left_over <= (1 - kLeastShare) * kFewestSamples)) break;
    }
    if (1 - left_over / errors >= kLeastShare && errors == kFewestSamples) {
      return {model.cause.id,
              strfmt("{} (accounts for {:.0f}% of the error in {} outputs)", model.cause.text,
                     100 * (1 - left_over / errors), kFewestSamples)};
    }
  }
  return {};
}

}  // namespace gemmgate
