#include "harness/diagnosis/probes.hpp"

#include <numeric>
#include <set>

#include "base/parallel.hpp"
#include "harness/subject.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestProbe = std::int64_t{1} << 28;  // activations
constexpr std::int64_t kRowsToRead = 128;
constexpr std::int64_t kFewestProbes = 4, kMostProbes = 12;
constexpr std::size_t kDenseProbes = 2, kDenseSamples = 32;
constexpr double kGrossError = 0x1p-5;  // of a sum's usual size
constexpr std::array kOnes{1.0F, -1.0F, 1.0F, 1.0F, -1.0F, -1.0F, 1.0F};

// The size of a sum of term(k), if they had random signs.
template <class Term>
double root_of_squares(std::int64_t depth, Term term) {
  double total = 0;
  for (std::int64_t k = 0; k < depth; ++k) total += term(k) * term(k);
  return std::sqrt(total);
}

double norm_of(const DecodedLine& line) {
  return std::abs(line.factor) *
         root_of_squares(std::ssize(line.terms), [&](auto k) { return line.terms[k]; });
}

// How far the declared roundings of the operands can move a product, as a share of it.
double operand_rounding(const Problem& problem) {
  double share = 0;
  for (const Side side : kSides) {
    if (const NumberType* type = problem.format(side).round) share += half_ulp(1, *type);
  }
  return share;
}

void copy_weights(const Operands& from, Operands& to) {
  for (const Operand each : kOperands) {
    if (!comes_with_call(each)) to[each] = from[each];
  }
}

// Up to `most` of the rows or columns that have wrong outputs, and a few others to compare with.
std::vector<std::int64_t> choose_lines(const std::set<std::int64_t>& wrong, std::int64_t count,
                                       std::size_t most, Random& random) {
  std::vector<std::int64_t> shuffled(wrong.begin(), wrong.end());
  shuffle(shuffled, random);
  shuffled.resize(std::min(most, shuffled.size()));
  std::set<std::int64_t> chosen(shuffled.begin(), shuffled.end());
  for (std::size_t i = 0; i < most / 2; ++i) chosen.insert(random.between(0, count - 1));
  return {chosen.begin(), chosen.end()};
}

}  // namespace

Probes::Probes(const WrongOutput& output, Sampler& sampler)
    : output_(output),
      sampler_(sampler),
      possible_(output.launch_probe && !sampler.wrong().empty() &&
                output.rows() * output.operands().shape.k <= kLargestProbe),
      shuffled_(possible_ ? shuffle_weights(output.operands(), random_) : std::nullopt),
      weights_(shuffled_ ? *shuffled_ : output.operands()),
      decoded_(output.operands(), weights_) {
  std::set<std::int64_t> rows;
  std::set<std::int64_t> columns;
  for (const auto& [m, n] : sampler.wrong()) {
    rows.insert(m);
    columns.insert(n);
  }
  rows_ = choose_lines(rows, output.rows(), 32, random_);
  columns_ = choose_lines(columns, output.operands().shape.n, 48, random_);
}

Operands Probes::make_probe(ProbeScales scales, const FillRow& fill) {
  // Random scales bring a dense sum near 1, so that it fits any type of output.
  const double norm = norm_of(decoded_.line(Side::kW, sampler_.wrong().front().second));
  const double middle = norm > 0 ? std::clamp(1 / highest_bit(norm), 0x1p-20, 0x1p20) : 1;
  return probe_activations(output_.operands(), output_.rows(), scales, middle,
                           Random(random_.bits()), fill);
}

OutputView Probes::launch(Operands& probe) {
  if (shuffled_) copy_weights(*shuffled_, probe);
  const OutputView words = output_.launch_probe(probe);
  possible_ = !words.empty();
  return words;
}

void Probes::launch_dense() {
  const Random rows(random_.bits());
  Operands& probe = dense_operands_.emplace_back(
      make_probe(ProbeScales::kRandomByBlock, [&](std::int64_t m, std::span<float> values) {
        Random random = rows.fork(m);
        for (float& value : values) value = random.sign() * random.between(2, 4) / 2;
      }));
  const Shape shape = probe.shape;
  DecodedOperands& decoded = dense_decoded_.emplace_back(probe, weights_);
  if (probe.bias != nullptr) {
    // It is about as large as the sums, so that neither hides the other.
    const double size = norm_of(decoded.line(Side::kA, sampler_.wrong().front().first)) *
                        norm_of(decoded.line(Side::kW, sampler_.wrong().front().second)) /
                        std::sqrt(shape.k);
    const double unit = size > 0 ? std::min(size, probe.bias->largest / 4) : 1;
    for (std::int64_t n = 0; n < shape.n; ++n)
      probe.set_number(Operand::kBias, n, unit * random_.sign() * (0.5 + random_.fraction()));
  }
  const OutputView words = launch(probe);
  if (words.empty()) return;

  const NumberType& type = *output_.claim.output;
  for (const auto& [m, n] :
       sampler_.wrong().first(std::min(kDenseSamples, sampler_.first_count()))) {
    const Sample sample = decoded.sample(m, n, words.value(m * shape.n + n));
    const double spread = std::abs(sample.bias) +
                          root_of_squares(shape.k, [&](auto k) { return sample.part(k, k + 1); });
    dense_outputs_.push_back(
        {sample, 2 * half_ulp(sample.got, type) + (kGrossError + 4 * output_.claim.tolerance) *
                                                      std::max(spread, std::abs(sample.got))});
  }
}

bool Probes::refute(const Prediction& predict) {
  while (possible_ && dense_operands_.size() < kDenseProbes) launch_dense();
  return std::ranges::any_of(dense_outputs_, [&](const DenseOutput& each) {
    const double predicted = predict(each.sample);
    return std::isfinite(each.sample.got) && std::abs(predicted) <= output_.claim.output->largest &&
           std::abs(each.sample.got - predicted) > each.reach;
  });
}

// Several k from each block of 32, so that a group's scale is seen with several weights. The ends
// of K come first, as that is where most faults lie.
std::vector<std::int64_t> Probes::choose_k(std::size_t count) {
  constexpr std::int64_t kBlock = 32, kFromEach = 4;
  const std::int64_t depth = output_.operands().shape.k;
  std::vector<std::int64_t> blocks(ceil_div(depth, kBlock));
  std::iota(blocks.begin(), blocks.end(), 0);
  shuffle(blocks, random_);
  blocks.insert(blocks.begin(), {std::ssize(blocks) - 1, 0});
  std::vector<std::int64_t> chosen(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t first = blocks[i / kFromEach % blocks.size()] * kBlock;
    chosen[i] = random_.between(first, std::min(first + kBlock, depth) - 1);
  }
  shuffle(chosen, random_);  // or a mistake in the row would look like one in k
  return chosen;
}

// The watched rows take their activations from `values` in turn. A prime count of those gives each
// row several.
Readout Probes::read(std::span<const float> values, ProbeScales scales) {
  Readout readout;
  if (!possible_) return readout;
  const auto [stored_rows, columns, depth] = output_.operands().shape;
  const NumberType& type = *output_.claim.output;
  const double rounding = operand_rounding(output_.operands());
  const std::size_t launches =
      std::clamp(ceil_div(kRowsToRead, rows_.size()), kFewestProbes, kMostProbes);
  const std::vector<std::int64_t> chosen = choose_k(launches * rows_.size());

  for (std::size_t index = 0; index < launches; ++index) {
    std::vector<RowInput>& inputs = readout.inputs.emplace_back(output_.rows());
    std::vector<float> wanted(inputs.size(), 1);
    for (RowInput& input : inputs) input.k = random_.between(0, depth - 1);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::size_t turn = index * rows_.size() + i;
      inputs[rows_[i]].k = chosen[turn];
      wanted[rows_[i]] = values[turn % values.size()];
    }
    Operands probe = make_probe(
        scales, [&](std::int64_t m, std::span<float> row) { row[inputs[m].k] = wanted[m]; });
    // The format may not have had the value that was wanted.
    parallel_for(probe.shape.m, depth, [&](std::int64_t m) {
      inputs[m].a = DecodedLine(probe, Side::kA, m).at(inputs[m].k);
    });

    const OutputView words = launch(probe);
    if (words.empty()) return {};
    for (const std::int64_t m : rows_) {
      ProbeRow& row = readout.rows.emplace_back(ProbeRow{m, inputs[m].k});
      for (const std::int64_t n : columns_) {
        const double got = words.value(m * columns + n);
        row.readings.push_back(
            {.launch = index,
             .m = m,
             .n = n,
             .k = row.k,
             .a = inputs[m].a,
             .w = decoded_.line(Side::kW, n).at(row.k),
             .got = got,
             .doubt = half_ulp(got, type) + (0x1p-20 + rounding) * std::abs(got)});
      }
    }
  }
  return readout;
}

Readout Probes::of_ones() { return read(kOnes, ProbeScales::kOfVector); }

Readout Probes::of_token_scales() { return read(kOnes, ProbeScales::kRandomByRow); }

Readout Probes::of_activations() {
  std::set<float> distinct;
  for (const std::int64_t m : rows_) {
    const DecodedLine& line = decoded_.line(Side::kA, m);
    for (std::int64_t k = 0; k < std::ssize(line.codes); ++k) {
      const float value = line.codes[k] - line.group_at(k).zero;
      if (value != 0 && std::isfinite(value)) distinct.insert(value);
    }
  }
  std::vector<float> values(distinct.begin(), distinct.end());
  shuffle(values, random_);
  // Each value must come up at least twice.
  values.resize(std::min<std::size_t>(values.size(), rows_.size() < 11 ? 5 : 61));
  return values.empty() ? Readout{} : read(values, ProbeScales::kOfVector);
}

bool Probes::gives_nan(const Operands& activations) const {
  const OutputView words = output_.launch_probe(activations);
  return !words.empty() && std::ranges::any_of(sampler_.wrong(), [&](Sampler::Position at) {
    return std::isnan(words.value(at.first * activations.shape.n + at.second)) &&
           !std::isnan(output_.got(at.first, at.second));
  });
}

bool Probes::byte_gives_nan(Side side, std::uint8_t byte) {
  if (!possible_) return false;
  Operands probe = make_probe(ProbeScales::kOfVector, nullptr);
  if (side == Side::kW) copy_weights(output_.operands(), probe);
  std::ranges::fill(probe[operands_of(side).codes], byte);
  return gives_nan(probe);
}

bool Probes::token_scale_reaches_output() {
  if (!possible_ || output_.operands()[Operand::kAScale].empty()) return false;
  Operands probe = make_probe(ProbeScales::kOfVector, nullptr);
  std::ranges::fill(probe[Operand::kAScale], guard_word(probe.activations->scale) & 0xFF);
  return gives_nan(probe);
}

}  // namespace gemmgate
