#include "harness/replay/trial.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "harness/replay/placements.hpp"
#include "harness/replay/rearrangements.hpp"

namespace gemmgate {
namespace {

// Closes the gaps between rows, which the kernel must have left as they were.
void remove_padding(MutableOutputView output, const Launch& launch, std::int64_t columns,
                    LaunchReport& report) {
  const NumberType& type = output.type();
  const std::uint32_t filler =
      filled_word(type, launch.conditions.output_filler(poison_filler(type)));
  bool reported = false;
  for (std::int64_t row = 0; row < launch.m; ++row) {
    for (std::int64_t i = row * launch.ldc + columns; i < (row + 1) * launch.ldc; ++i) {
      if (output.word(i) == filler || std::exchange(reported, true)) continue;
      report.damage.push_back({"the padding between the rows of c", Damage::Place::kInside,
                               static_cast<std::uint64_t>(i * type.bytes())});
    }
    const std::span<const std::uint8_t> bytes = output.subspan(row * launch.ldc, columns).bytes();
    std::memmove(&output.bytes()[row * bytes.size()], bytes.data(), bytes.size());
  }
}

// Brings one call's output back to what a plain launch gives.
OutputView restore_output(const CaseContext& context, const Launch& launch,
                          const Variation& variation, MutableOutputView words,
                          LaunchReport& report) {
  const Operands& operands = context.judge.vector().operands;
  const std::int64_t columns = operands.shape.n;
  if (launch.ldc > columns) remove_padding(words, launch, columns, report);
  const MutableOutputView output = words.subspan(0, launch.m * columns);
  if (variation.mirrored) mirror_output(output, launch.m);
  if (variation.reversed_columns) reverse_columns(output, operands);
  return output;
}

Observation launch_with_reversed_columns(Subject& subject, const Launch& launch,
                                         const Operands& usual) {
  const Operands reversed = with_reversed_columns(usual);
  subject.use_weights(reversed);
  Observation observation = subject.launch(launch);
  subject.use_weights(usual);
  return observation;
}

}  // namespace

void Trial::keep_outputs() {
  own_words = std::make_shared<std::pair<OutputWords, OutputWords>>(output, second_output);
  std::tie(output, second_output) = *own_words;
}

Trial Trial::second_call() const {
  Trial second = *this;
  second.variation.mirrored = !variation.mirrored;
  std::swap(second.output, second.second_output);
  return second;
}

Launch CaseContext::plain_launch() const {
  const Operands& operands = judge.vector().operands;
  const auto first_rows = [&](Operand operand) {
    const std::span<const std::uint8_t> all = operands[operand];
    return all.first(all.size() / operands.shape.m * std::min(m, operands.shape.m));
  };
  return {.kernel = &kernel,
          .m = m,
          .lda = operands.shape.k,
          .ldc = operands.shape.n,
          .a = first_rows(Operand::kA),
          .a_scale = first_rows(Operand::kAScale),
          .placements = place_buffers(*this, Placement::Kind::kUsual)};
}

Trial CaseContext::run(const Variation& variation, int slot) const {
  const Operands& operands = judge.vector().operands;
  Launch launch = plain_launch();
  launch.conditions = variation.conditions;
  launch.slot = slot;
  launch.placements = place_buffers(*this, variation.placement);
  if (variation.padded) pad_rows(*this, launch);
  if (variation.empty_batch) launch.m = 0;

  std::pair<Bytes, Bytes> first_rows;
  std::pair<Bytes, Bytes> second_rows;
  if (variation.mirrored || variation.padded || variation.empty_batch || m > operands.shape.m) {
    first_rows = arrange_activations(operands, launch, variation.mirrored);
    std::tie(launch.a, launch.a_scale) = first_rows;
  }
  const bool has_second_call = variation.conditions.second_call != SecondCall::kNone;
  Variation second = variation;
  second.mirrored = !variation.mirrored;
  if (has_second_call) {
    second_rows = arrange_activations(operands, launch, second.mirrored);
    std::tie(launch.second_a, launch.second_a_scale) = second_rows;
  }

  const Observation seen = variation.reversed_columns
                               ? launch_with_reversed_columns(subject, launch, operands)
                               : subject.launch(launch);
  Trial trial{variation, seen};
  if (!trial.ran() || variation.empty_batch) return trial;
  trial.output = restore_output(*this, launch, variation, seen.output, trial.report);
  if (has_second_call)
    trial.second_output = restore_output(*this, launch, second, seen.second_output, trial.report);
  return trial;
}

MirroredLaunch CaseContext::as_launched(const Trial& mirrored) const {
  const Vector& stored = judge.vector();
  MirroredLaunch launched{{stored.info, stored.operands}, OutputWords(mirrored.output)};
  Operands& operands = launched.vector.operands;
  operands.shape.m = m;
  launched.vector.info.problem.shape.m = m;
  std::tie(operands[Operand::kA], operands[Operand::kAScale]) =
      arrange_activations(stored.operands, plain_launch(), true);
  for (std::int64_t row = m - 1; row >= 0; --row) {
    for (std::int64_t n = 0; n < operands.shape.n; ++n)
      launched.vector.expected.doubles.push_back(-stored.expected_at(row, n));
  }
  mirror_output(launched.output.view(), m);
  return launched;
}

bool CaseContext::passes(const Variation& variation) const {
  const Trial trial = run(variation);
  return trial.ran() && judged(trial).passed();
}

}  // namespace gemmgate
