// Products that are missing from the sum, counted twice, or taken from beyond K.
#include <algorithm>
#include <map>
#include <optional>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {
namespace {

using Span = std::pair<std::int64_t, std::int64_t>;  // the first k, and one past the last
using Spans = std::vector<Span>;
using Counts = std::map<int, Spans>;  // the k that count so many times, other than once

constexpr int kMissing = -1;
constexpr int kDoubled = 1;
constexpr int kMostTimes = 1024;

double changed_sum(const Sample& sample, std::span<const Span> ranges, int sign) {
  double total = sample.expected;
  for (const auto& [first, end] : ranges) total += sign * sample.part(first, end);
  return total;
}

double counted_sum(const Sample& sample, const Counts& counts) {
  double total = sample.expected;
  for (const auto& [times, ranges] : counts)
    total += changed_sum(sample, ranges, times - 1) - sample.expected;
  return total;
}

bool fits(const Evidence& evidence, std::span<const Span> ranges, int sign) {
  return std::ranges::all_of(evidence.wrong, [&](const Sample& sample) {
    const double value = changed_sum(sample, ranges, sign);
    const double reach =
        std::abs(sample.got) * 0x1p-6 + sample.slack + evidence.output.smallest_normal();
    return std::abs(value - sample.got) <= reach &&
           evidence.matches(sample, value);  // the cheap test first
  });
}

std::string name_ranges(const Spans& ranges) {
  std::vector<std::int64_t> all;
  for (const auto& [first, end] : ranges) {
    for (std::int64_t k = first; k < end; ++k) all.push_back(k);
  }
  return "k = " + as_ranges(all);
}

// Any range between multiples of 8, with the roundest ends first, and then any short one or tail.
std::optional<Spans> find_one_range(const Evidence& evidence, int sign) {
  const std::int64_t depth = evidence.operands().shape.k;
  const auto good = [&](Span range) { return fits(evidence, {&range, 1}, sign); };
  for (std::int64_t step = std::bit_ceil<std::uint64_t>(depth); step >= 8 && depth / step <= 1024;
       step /= 2) {
    for (std::int64_t first = 0; first < depth; first += step) {
      for (std::int64_t end = first + step; end < depth + step; end += step) {
        if (good({first, std::min(end, depth)})) return Spans{{first, std::min(end, depth)}};
      }
    }
  }
  for (std::int64_t first = 0; first < depth; ++first) {
    for (const std::int64_t length : {1, 2, 3, 4, 8, 16, 32}) {
      if (first + length <= depth && good({first, first + length}))
        return Spans{{first, first + length}};
    }
    if (good({first, depth})) return Spans{{first, depth}};
    if (good({0, first + 1})) return Spans{{0, first + 1}};
  }
  return std::nullopt;
}

// The same part of every slab of K, as when a lane or an unrolled step is wrong.
std::optional<Spans> find_periodic(const Evidence& evidence, int sign) {
  const std::int64_t depth = evidence.operands().shape.k;
  Spans ranges;
  for (std::int64_t period = 2; period <= 512 && period < depth; period *= 2) {
    for (std::int64_t length = period / 2; length >= 1; length /= 2) {
      for (std::int64_t offset = 0; offset < period; offset += length) {
        ranges.clear();
        for (std::int64_t first = offset; first < depth; first += period)
          ranges.emplace_back(first, std::min(first + length, depth));
        if (fits(evidence, ranges, sign)) return ranges;
      }
    }
  }
  return std::nullopt;
}

// How often each slab counts, by least squares. That finds any set of slabs, such as one in each
// split, and gaps together with overlaps.
std::optional<Counts> fit_counts(const Evidence& evidence, std::int64_t slab) {
  const std::int64_t depth = evidence.operands().shape.k;
  const std::int64_t count = ceil_div(depth, slab);
  if (count < 2 || 3 * count > 2 * std::ssize(evidence.wrong)) return std::nullopt;
  const auto range_of = [&](std::int64_t index) {
    return Span{index * slab, std::min((index + 1) * slab, depth)};
  };
  std::vector<std::vector<double>> normal(count, std::vector<double>(count + 1));
  for (const Sample& sample : evidence.wrong) {
    std::vector<double> terms;
    double squares = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      terms.push_back(sample.part(range_of(i).first, range_of(i).second));
      squares += terms.back() * terms.back();
    }
    terms.push_back(sample.got - sample.expected);
    for (std::int64_t i = 0; i < count && squares > 0; ++i) {
      for (std::int64_t j = 0; j <= count; ++j) normal[i][j] += terms[i] * terms[j] / squares;
    }
  }
  for (std::int64_t pivot = 0; pivot < count; ++pivot) {  // positive definite, so no row swaps
    normal[pivot][pivot] += 1e-9;
    for (std::int64_t i = 0; i < count; ++i) {
      const double factor = i == pivot ? 0 : normal[i][pivot] / normal[pivot][pivot];
      for (std::int64_t j = pivot; j <= count; ++j) normal[i][j] -= factor * normal[pivot][j];
    }
  }
  Counts counts;
  for (std::int64_t i = 0; i < count; ++i) {
    const double times = 1 + std::round(normal[i][count] / normal[i][i]);
    if (std::isnan(times) || times < 0 || times > kMostTimes) return std::nullopt;
    if (times != 1) counts[static_cast<int>(times)].push_back(range_of(i));
  }
  const auto is_given = [&](const Sample& sample) {
    return evidence.matches(sample, counted_sum(sample, counts));
  };
  return std::ranges::all_of(evidence.wrong, is_given) ? std::optional(counts) : std::nullopt;
}

std::optional<Counts> find_counts(const Evidence& evidence, std::span<const std::int64_t> slabs) {
  for (const int sign : {kMissing, kDoubled}) {
    if (const std::optional<Spans> ranges = find_one_range(evidence, sign))
      return Counts{{1 + sign, *ranges}};
  }
  for (const std::int64_t slab : slabs) {
    if (std::optional<Counts> counts = fit_counts(evidence, slab)) return counts;
  }
  for (const int sign : {kMissing, kDoubled}) {
    if (const std::optional<Spans> ranges = find_periodic(evidence, sign))
      return Counts{{1 + sign, *ranges}};
  }
  return std::nullopt;
}

// Where there are both gaps and overlaps, the cause is named after the larger.
Cause describe_counts(const Counts& counts) {
  std::vector<std::string> parts;
  std::int64_t surplus = 0;
  for (const auto& [times, ranges] : counts) {
    for (const auto& [first, end] : ranges) surplus += (times - 1) * (end - first);
    const std::string how_often = times == 2 ? "twice" : strfmt("{} times", times);
    parts.push_back(name_ranges(ranges) +
                    (times == 0 ? " is missing from the sum" : " is counted " + how_often));
  }
  return {surplus > 0 ? CauseId::kDoubledK : CauseId::kMissingK, join(parts, ", and ")};
}

// The last slab runs past K into the next row of A and the next column of W, or into poison.
void propose_overrun(const Evidence& evidence, std::int64_t slab, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const std::int64_t extra = round_up(operands.shape.k, slab) - operands.shape.k;
  const auto has_rows_of_codes = [&](Side side) {
    return operands.format(side).codes_can_be_chosen() &&
           !operands.format(side).scales_lie_among_codes();
  };
  if (extra == 0 || extra > operands.shape.k || !std::ranges::all_of(kSides, has_rows_of_codes))
    return;
  const auto predict = [&evidence, &operands, extra](const Sample& sample) -> double {
    if (sample.m + 1 >= evidence.rows) return NAN;
    // What lies past W or its scales depends on the format, so such an output proves nothing.
    if (sample.n + 1 == operands.shape.n) return sample.got;
    const DecodedLine& a = sample.launch->line(Side::kA, sample.m + 1);
    const DecodedLine& w = sample.launch->line(Side::kW, sample.n + 1);
    const Quantized last_a = sample.a->at(sample.depth() - 1);
    const Quantized last_w = sample.w->at(sample.depth() - 1);
    double total = sample.expected;
    for (std::int64_t k = 0; k < extra; ++k)
      total += last_a.value_of(a.codes[k]) * last_w.value_of(w.codes[k]);
    return total;
  };
  const auto telling = [&](const Sample& sample) {
    return std::isfinite(sample.got) && sample.n + 1 < operands.shape.n;
  };
  if (std::ranges::count_if(evidence.wrong, telling) < 8) return;
  hypotheses.push_back(
      {.cause = {CauseId::kExtraK,
                 strfmt("the last slab of {} runs {} past K and sums the start of the next row",
                        slab, extra)},
       .predict = predict});
}

}  // namespace

void propose_k_ranges(const Evidence& evidence, Hypotheses& hypotheses) {
  const std::int64_t depth = evidence.operands().shape.k;
  std::vector<std::int64_t> slabs{256, 128, 64, 32, 16};
  if (evidence.kernel.k.tile > 0) slabs.insert(slabs.begin(), evidence.kernel.k.tile);
  for (const std::int64_t slab : slabs) propose_overrun(evidence, slab, hypotheses);

  // Any range that holds all the products would fit these.
  if (evidence.single_products() || evidence.are_all_zero()) return;
  const std::optional<Counts> counts = find_counts(evidence, slabs);
  if (!counts || counts->empty()) return;
  // If all that counts is scaled alike, that is a gain.
  const auto is_scaled_as_whole = [&](const Sample& sample) {
    return std::abs(counted_sum(sample, *counts) - sample.bias -
                    counts->begin()->first * sample.sum()) <= 0x1p-30 * std::abs(sample.sum());
  };
  if (std::ranges::all_of(evidence.wrong, is_scaled_as_whole)) return;
  hypotheses.push_back({describe_counts(*counts),
                        [counts](const Sample& sample) { return counted_sum(sample, *counts); },
                        2 * std::log2(depth)});
}

}  // namespace gemmgate
