// Products that are missing from the sum, counted twice, or taken from beyond K.
#include <algorithm>
#include <optional>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {
namespace {

using Span = std::pair<std::int64_t, std::int64_t>;  // the first k, and one past the last
using Spans = std::vector<Span>;

constexpr int kMissing = -1;
constexpr int kDoubled = 1;

double changed_sum(const Sample& sample, std::span<const Span> ranges, int sign) {
  double total = sample.expected;
  for (const auto& [first, end] : ranges) total += sign * sample.part(first, end);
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

// Fits a count to each slab by least squares, which finds any set of slabs, such as one per split.
std::optional<Spans> find_slabs(const Evidence& evidence, std::int64_t slab, int sign) {
  const std::int64_t depth = evidence.operands().shape.k;
  const std::int64_t count = ceil_div(depth, slab);
  if (count < 3 || 3 * count > 2 * std::ssize(evidence.wrong)) return std::nullopt;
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
  Spans ranges;
  for (std::int64_t i = 0; i < count; ++i) {
    if (sign * normal[i][count] / normal[i][i] > 0.5) ranges.push_back(range_of(i));
  }
  return !ranges.empty() && fits(evidence, ranges, sign) ? std::optional(ranges) : std::nullopt;
}

// The last slab runs past K into the next row of A and the next column of W, or into poison.
void propose_overrun(const Evidence& evidence, std::int64_t slab, Hypotheses& hypotheses) {
  const Operands& operands = evidence.operands();
  const std::int64_t extra = round_up(operands.shape.k, slab) - operands.shape.k;
  if (extra == 0 || extra > operands.shape.k || !operands.weights->weights_can_be_chosen()) return;
  const auto predict = [&evidence, &operands, extra](const Sample& sample) -> double {
    if (sample.m + 1 >= std::min(evidence.rows, operands.shape.m)) return NAN;
    // What lies past W or its scales depends on the format, so such an output proves nothing.
    if (sample.n + 1 == operands.shape.n) return sample.got;
    std::vector<float> a(extra);
    std::vector<float> w(extra);
    operands.decode_activations(sample.m + 1, a);
    operands.weights->decode(operands, sample.n + 1, 0, w);
    double beyond = 0;
    for (std::int64_t k = 0; k < extra; ++k) beyond += static_cast<double>(a[k]) * w[k];
    return sample.expected + beyond * sample.scales.back() * sample.token_scale;
  };
  const auto telling = [&](const Sample& sample) {
    return std::isfinite(sample.got) && sample.n + 1 < operands.shape.n;
  };
  if (std::ranges::count_if(evidence.wrong, telling) < 8) return;
  hypotheses.push_back(
      {{CauseId::kExtraK,
        strfmt("the last slab of {} runs {} past K and sums the start of the next row", slab,
               extra)},
       predict});
}

}  // namespace

void propose_k_ranges(const Evidence& evidence, Hypotheses& hypotheses) {
  const std::int64_t depth = evidence.operands().shape.k;
  std::vector<std::int64_t> slabs{256, 128, 64, 32, 16};
  if (evidence.kernel.k.tile > 0) slabs.insert(slabs.begin(), evidence.kernel.k.tile);
  for (const std::int64_t slab : slabs) propose_overrun(evidence, slab, hypotheses);

  if (evidence.single_products()) return;
  for (const int sign : {kMissing, kDoubled}) {
    std::optional<Spans> ranges = find_one_range(evidence, sign);
    for (std::size_t i = 0; i < slabs.size() && !ranges; ++i)
      ranges = find_slabs(evidence, slabs[i], sign);
    if (!ranges) ranges = find_periodic(evidence, sign);
    if (!ranges) continue;
    const bool whole = *ranges == Spans{{0, depth}};
    if (whole && sign == kDoubled) continue;  // that is a gain of 2
    const Cause cause = sign == kMissing
                            ? Cause{CauseId::kMissingK,
                                    whole ? "the outputs are zero: all of K is missing from the sum"
                                          : name_ranges(*ranges) + " is missing from the sum"}
                            : Cause{CauseId::kDoubledK, name_ranges(*ranges) + " is counted twice"};
    hypotheses.push_back(
        {cause, [ranges, sign](const Sample& sample) { return changed_sum(sample, *ranges, sign); },
         2 * std::log2(depth), whole});
  }
}

}  // namespace gemmgate
