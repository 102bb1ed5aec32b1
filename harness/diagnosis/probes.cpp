#include "harness/diagnosis/probes.hpp"

#include <numeric>
#include <set>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestProbe = std::int64_t{1} << 28;  // activations
constexpr std::int64_t kRowsToRead = 128;
constexpr std::int64_t kFewestProbes = 4, kMostProbes = 12;

template <class Item>
void shuffle(std::vector<Item>& items, Random& random) {
  for (std::size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[random.between(0, i)]);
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
      possible_(output.launch_probe && output.rows() * output.operands().shape.k <= kLargestProbe) {
  std::set<std::int64_t> rows;
  std::set<std::int64_t> columns;
  for (const auto& [m, n] : sampler.wrong()) {
    rows.insert(m);
    columns.insert(n);
  }
  rows_ = choose_lines(rows, output.rows(), 32, random_);
  columns_ = choose_lines(columns, output.operands().shape.n, 48, random_);
}

Operands Probes::zero_activations() const {
  Operands probe{static_cast<const Problem&>(output_.operands()), {}};
  probe.shape.m = output_.rows();
  for (const Operand operand : {Operand::kA, Operand::kAScale})
    probe[operand].resize(probe.spec(operand).bytes());
  for (std::int64_t m = 0; m < probe.shape.m; ++m) probe.set_token_scale(m, output_.token_scale(m));
  return probe;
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

// The watched rows take their activations from `values` in turn.
Readout Probes::read(std::span<const float> values) {
  Readout readout;
  if (!possible_) return readout;
  const auto [stored_rows, columns, depth] = output_.operands().shape;
  const FloatType& type = *output_.claim.output;
  const std::int64_t group_size = output_.operands().weights->group_size(depth);
  const std::size_t launches =
      std::clamp(ceil_div(kRowsToRead, rows_.size()), kFewestProbes, kMostProbes);
  const std::vector<std::int64_t> chosen = choose_k(launches * rows_.size());

  for (std::size_t launch = 0; launch < launches; ++launch) {
    std::vector<std::int64_t>& places = readout.places.emplace_back(output_.rows());
    std::ranges::generate(places, [&, depth = depth] { return random_.between(0, depth - 1); });
    std::vector<float> activations(places.size(), 1);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::size_t turn = launch * rows_.size() + i;
      places[rows_[i]] = chosen[turn];
      activations[rows_[i]] = values[turn % values.size()];
    }
    Operands probe = zero_activations();
    for (std::size_t m = 0; m < places.size(); ++m) {
      encode_row(*probe.activations, {&activations[m], 1},
                 &probe[Operand::kA][(m * depth + places[m]) * probe.activations->bytes()]);
    }

    const std::span<const std::uint16_t> words = output_.launch_probe(probe);
    if (words.empty()) {
      possible_ = false;
      return {};
    }
    for (const std::int64_t m : rows_) {
      ProbeRow& row = readout.rows.emplace_back(ProbeRow{m, places[m]});
      for (const std::int64_t n : columns_) {
        const Sampler::DecodedColumn& weights = sampler_.column(n);
        const double got = decode(type, words[m * columns + n]);
        row.readings.push_back({.launch = launch,
                                .m = m,
                                .n = n,
                                .k = row.k,
                                .a = activations[m],
                                .w = weights.values[row.k],
                                .weight_scale = weights.scales[row.k / group_size],
                                .token_scale = output_.token_scale(m),
                                .got = got,
                                .doubt = half_ulp(got, type) + 0x1p-20 * std::abs(got)});
      }
    }
  }
  return readout;
}

const Readout& Probes::of_ones() {
  if (!ones_) ones_ = read(std::array{1.0F});
  return *ones_;
}

Readout Probes::of_activations() {
  std::set<float> distinct;
  for (const std::int64_t m : rows_) {
    for (const float value : sampler_.row(m)) {
      if (value != 0 && std::isfinite(value)) distinct.insert(value);
    }
  }
  std::vector<float> values(distinct.begin(), distinct.end());
  shuffle(values, random_);
  // Each value comes up at least twice. With a prime count, it does so in different rows.
  values.resize(std::min<std::size_t>(values.size(), rows_.size() < 11 ? 5 : 61));
  return values.empty() ? Readout{} : read(values);
}

bool Probes::gives_nan(const Operands& activations) const {
  const std::span<const std::uint16_t> words = output_.launch_probe(activations);
  return !words.empty() && std::ranges::any_of(sampler_.wrong(), [&](Sampler::Position at) {
    const std::uint16_t word = words[at.first * activations.shape.n + at.second];
    return std::isnan(decode(*output_.claim.output, word)) &&
           !std::isnan(output_.got(at.first, at.second));
  });
}

bool Probes::byte_gives_nan(Operand operand, std::uint8_t byte) {
  if (!possible_) return false;
  Operands probe = zero_activations();
  if (operand == Operand::kW) {
    for (const Operand each : {Operand::kW, Operand::kWScale, Operand::kWRef})
      probe[each] = output_.operands()[each];
  }
  std::ranges::fill(probe[operand], byte);
  return gives_nan(probe);
}

bool Probes::token_scale_reaches_output() {
  if (!possible_ || output_.operands()[Operand::kAScale].empty()) return false;
  Operands probe = zero_activations();
  for (std::int64_t m = 0; m < probe.shape.m; ++m) probe.set_token_scale(m, NAN);
  return gives_nan(probe);
}

}  // namespace gemmgate
