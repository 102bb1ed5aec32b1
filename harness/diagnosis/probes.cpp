#include "harness/diagnosis/probes.hpp"

#include <numeric>
#include <set>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

void set_token_scale(Operands& probe, std::int64_t m, double scale) {
  if (!probe[Operand::kAScale].empty())
    probe.set_number(Operand::kAScale, probe.block_index(Side::kA, m, 0), scale);
}

constexpr std::int64_t kLargestProbe = std::int64_t{1} << 28;  // activations
constexpr std::int64_t kMostShuffled = 1 << 20;                // weights
constexpr std::int64_t kRowsToRead = 128;
constexpr std::int64_t kFewestProbes = 4, kMostProbes = 12;
constexpr std::size_t kDenseProbes = 2, kDenseSamples = 32;
constexpr double kGrossError = 0x1p-5;  // of a sum's usual size
constexpr std::array kOnes{1.0F, -1.0F, 1.0F, 1.0F, -1.0F, -1.0F, 1.0F};

// Of term(k) times its weight scale.
template <class Term>
double sum_of_squares(const Sample& sample, Term term) {
  double total = 0;
  for (std::int64_t k = 0; k < std::ssize(sample.w); ++k)
    total += std::pow(term(k) * sample.scales[k / sample.group_size], 2);
  return total;
}

template <class Item>
void shuffle(std::vector<Item>& items, Random& random) {
  for (std::size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[random.between(0, i)]);
}

// Some patterns lay their codes out so regularly that a wrong index looks like a wrong decoder.
std::optional<Operands> shuffle_weights(const Operands& operands, Random& random) {
  const std::int64_t count = operands.shape.n * operands.shape.k;
  if (!operands.weights->codes_can_be_chosen() || count > kMostShuffled) return std::nullopt;
  Operands shuffled = operands;
  Bytes& bytes = shuffled[Operand::kW];
  const auto swap_nibbles = [&](std::int64_t one, std::int64_t other) {
    const int difference = (bytes[one / 2] >> one % 2 * 4 ^ bytes[other / 2] >> other % 2 * 4) & 15;
    bytes[one / 2] ^= difference << one % 2 * 4;
    bytes[other / 2] ^= difference << other % 2 * 4;
  };
  const std::int64_t nibbles = operands.weights->element->bits / 4;
  for (std::int64_t code = 1; code < count; ++code) {
    const std::int64_t other = random.between(0, code);
    for (std::int64_t i = 0; i < nibbles; ++i)
      swap_nibbles(code * nibbles + i, other * nibbles + i);
  }
  return shuffled;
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

Operands Probes::zero_activations(TokenScales scales) {
  Operands probe{static_cast<const Problem&>(output_.operands()), {}};
  probe.shape.m = output_.rows();
  for (const Operand operand : {Operand::kA, Operand::kAScale, Operand::kAZero, Operand::kAOffset,
                                Operand::kAGlobal, Operand::kBias})
    probe[operand].resize(probe.spec(operand).bytes());
  // Random scales bring a dense sum near 1, so that it fits any type of output.
  const Sample example = decoded_.sample(0, sampler_.wrong().front().second, 0);
  const double norm = std::sqrt(sum_of_squares(example, [&](auto k) { return example.w[k]; }));
  const double middle = norm > 0 ? std::clamp(1 / highest_bit(norm), 0x1p-20, 0x1p20) : 1;
  for (std::int64_t m = 0; m < probe.shape.m; ++m) {
    set_token_scale(probe, m,
                    scales == TokenScales::kOfVector
                        ? decoded_.token_scale(m)
                        : middle * std::ldexp(random_.between(8, 15) / 8.0,
                                              static_cast<int>(random_.between(-3, 4))));
  }
  return probe;
}

OutputView Probes::launch(Operands& probe) {
  if (shuffled_) copy_weights(*shuffled_, probe);
  const OutputView words = output_.launch_probe(probe);
  possible_ = !words.empty();
  return words;
}

void Probes::launch_dense() {
  Operands& probe = dense_operands_.emplace_back(zero_activations(TokenScales::kRandom));
  const Shape shape = probe.shape;
  const Random rows = random_.fork(dense_operands_.size());
  parallel_for(shape.m, shape.k, [&](std::int64_t m) {
    Random random = rows.fork(m);
    std::vector<float> row(shape.k);
    for (float& value : row) value = random.sign() * random.between(2, 4) / 2;
    encode_row(*probe.activations->element, row,
               &probe[Operand::kA][m * shape.k * probe.activations->element->bits / 8]);
  });
  const OutputView words = launch(probe);
  if (words.empty()) return;

  const NumberType& type = *output_.claim.output;
  DecodedOperands& decoded = dense_decoded_.emplace_back(probe, weights_);
  for (const auto& [m, n] :
       sampler_.wrong().first(std::min(kDenseSamples, sampler_.first_count()))) {
    const Sample sample = decoded.sample(m, n, words.value(m * shape.n + n));
    const double spread =
        std::abs(sample.token_scale) *
        std::sqrt(sum_of_squares(sample, [&](auto k) { return sample.product(k); }));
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
Readout Probes::read(std::span<const float> values, TokenScales scales) {
  Readout readout;
  if (!possible_) return readout;
  const auto [stored_rows, columns, depth] = output_.operands().shape;
  const NumberType& type = *output_.claim.output;
  const std::int64_t group_size = output_.operands().weights->group_size(depth);
  const std::size_t launches =
      std::clamp(ceil_div(kRowsToRead, rows_.size()), kFewestProbes, kMostProbes);
  const std::vector<std::int64_t> chosen = choose_k(launches * rows_.size());

  for (std::size_t index = 0; index < launches; ++index) {
    Operands probe = zero_activations(scales);
    std::vector<RowInput>& inputs = readout.inputs.emplace_back();
    for (std::int64_t m = 0; m < probe.shape.m; ++m)
      inputs.push_back({random_.between(0, depth - 1), 1, probe.factor(Side::kA, m)});
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::size_t turn = index * rows_.size() + i;
      inputs[rows_[i]].k = chosen[turn];
      inputs[rows_[i]].a = values[turn % values.size()];
    }
    for (std::int64_t m = 0; m < probe.shape.m; ++m) {
      encode_row(
          *probe.activations->element, {&inputs[m].a, 1},
          &probe[Operand::kA][(m * depth + inputs[m].k) * probe.activations->element->bits / 8]);
    }

    const OutputView words = launch(probe);
    if (words.empty()) return {};
    for (const std::int64_t m : rows_) {
      ProbeRow& row = readout.rows.emplace_back(ProbeRow{m, inputs[m].k});
      for (const std::int64_t n : columns_) {
        const DecodedOperands::Column& weights = decoded_.column(n);
        const double got = words.value(m * columns + n);
        row.readings.push_back({.launch = index,
                                .m = m,
                                .n = n,
                                .k = row.k,
                                .a = inputs[m].a,
                                .w = weights.values[row.k],
                                .weight_scale = weights.scales[row.k / group_size],
                                .token_scale = inputs[m].token_scale,
                                .got = got,
                                .doubt = half_ulp(got, type) + 0x1p-20 * std::abs(got)});
      }
    }
  }
  return readout;
}

Readout Probes::of_ones() { return read(kOnes, TokenScales::kOfVector); }

Readout Probes::of_token_scales() { return read(kOnes, TokenScales::kRandom); }

Readout Probes::of_activations() {
  std::set<float> distinct;
  for (const std::int64_t m : rows_) {
    for (const float value : decoded_.row(m)) {
      if (value != 0 && std::isfinite(value)) distinct.insert(value);
    }
  }
  std::vector<float> values(distinct.begin(), distinct.end());
  shuffle(values, random_);
  // Each value must come up at least twice.
  values.resize(std::min<std::size_t>(values.size(), rows_.size() < 11 ? 5 : 61));
  return values.empty() ? Readout{} : read(values, TokenScales::kOfVector);
}

bool Probes::gives_nan(const Operands& activations) const {
  const OutputView words = output_.launch_probe(activations);
  return !words.empty() && std::ranges::any_of(sampler_.wrong(), [&](Sampler::Position at) {
    return std::isnan(words.value(at.first * activations.shape.n + at.second)) &&
           !std::isnan(output_.got(at.first, at.second));
  });
}

bool Probes::byte_gives_nan(Operand operand, std::uint8_t byte) {
  if (!possible_) return false;
  Operands probe = zero_activations(TokenScales::kOfVector);
  if (operand == Operand::kW) copy_weights(output_.operands(), probe);
  std::ranges::fill(probe[operand], byte);
  return gives_nan(probe);
}

bool Probes::token_scale_reaches_output() {
  if (!possible_ || output_.operands()[Operand::kAScale].empty()) return false;
  Operands probe = zero_activations(TokenScales::kOfVector);
  for (std::int64_t m = 0; m < probe.shape.m; ++m) set_token_scale(probe, m, NAN);
  return gives_nan(probe);
}

}  // namespace gemmgate
