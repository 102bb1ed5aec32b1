#include "harness/replay/trial.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "harness/replay/placements.hpp"
#include "harness/replay/rearrangements.hpp"
#include "harness/replay/routed_call.hpp"

namespace gemmgate {
namespace {

// Closes the gaps between rows, which the kernel must have left as they were.
void remove_padding(MutableOutputView output, const Launch& launch, std::int64_t columns,
                    LaunchReport& report) {
  const NumberType& type = output.type();
  const std::uint32_t filler =
      filled_word(type, launch.conditions.output_filler(poison_filler(type)));
  bool reported = false;
  for (std::int64_t row = 0; row < output.size() / launch.ldc; ++row) {
    for (std::int64_t i = row * launch.ldc + columns; i < (row + 1) * launch.ldc; ++i) {
      if (output.word(i) == filler || std::exchange(reported, true)) continue;
      report.damage.push_back({"the padding between the rows of c", Damage::Place::kInside,
                               static_cast<std::uint64_t>(i * type.bytes())});
    }
    const std::span<const std::uint8_t> bytes = output.subspan(row * launch.ldc, columns).bytes();
    std::memmove(&output.bytes()[row * bytes.size()], bytes.data(), bytes.size());
  }
}

// One call of a trial. It owns its inputs, unless they are the stored rows as they are.
class ArrangedCall {
 public:
  ArrangedCall(const Operands& stored, const Launch& launch, Tokens tokens, WholeRows* whole)
      : mirrored_(tokens == Tokens::kMirrored) {
    const bool padded = launch.lda > stored.shape.k;
    if (const auto taken =
            whole != nullptr ? whole->inputs(launch.m, launch.lda, mirrored_) : std::nullopt) {
      inputs_ = *taken;
      call_ = {{stored.with_shape(with_size(stored.shape, &Shape::m, launch.m))},
               /*negated=*/mirrored_};
      return;
    }
    const Operands* operands = &stored;
    if (stored.experts.any()) {
      operands = &routed_.emplace(route_call(stored, *launch.kernel, launch.m, tokens)).operands;
    } else if (mirrored_ || padded || launch.m > stored.shape.m) {
      call_ = arrange_call(stored, launch.m, mirrored_);
      operands = &call_.operands;
    }
    inputs_ = inputs_of(*operands, launch.m);
    if (!padded) return;
    padded_rows_ = padded_activations(*operands, launch.lda);
    inputs_[static_cast<int>(Operand::kA)] = padded_rows_;
  }
  ArrangedCall(const ArrangedCall&) = delete;

  const CallInputs& inputs() const { return inputs_; }

  // Brings the call's output back to what a plain launch gives.
  OutputView restore(MutableOutputView words, const Launch& launch, const Problem& problem,
                     Trial& trial) const {
    const std::int64_t columns = problem.shape.n;
    if (launch.ldc > columns) remove_padding(words, launch, columns, trial.report);
    const MutableOutputView output =
        routed_ ? gather_output(words, *routed_) : words.subspan(0, launch.m * columns);
    if (mirrored_ && !routed_) mirror_output(output, call_);
    if (trial.variation.reversed_columns) reverse_columns(output, problem);
    return output;
  }

 private:
  bool mirrored_;
  CallOperands call_;
  std::optional<RoutedCall> routed_;  // in its place, with experts
  Bytes padded_rows_;
  CallInputs inputs_;
};

Launch launch_without_inputs(const CaseContext& context, Placement::Kind placement) {
  const Shape shape = context.judge.vector().operands.shape;
  return {.kernel = &context.kernel,
          .m = context.m,
          .lda = shape.k,
          .ldc = shape.n,
          .placements = place_buffers(context, placement)};
}

// The subject has the weights of `operands`.
std::future<Trial> queue_trial(const CaseContext& context, const Operands& operands,
                               const Variation& variation, int slot, OutputRole role) {
  Launch launch = launch_without_inputs(context, variation.placement);
  launch.conditions = variation.conditions;
  launch.slot = slot;
  launch.output_role = role;
  if (variation.padded) pad_rows(context, launch);
  if (variation.empty_batch) launch.m = 0;

  const Tokens own = variation.mirrored ? Tokens::kMirrored : Tokens::kPlain;
  const Tokens other = variation.mirrored ? Tokens::kPlain : Tokens::kMirrored;
  // Reversed columns come with a reversed bias.
  WholeRows* whole = variation.reversed_columns ? nullptr : context.whole_rows;
  auto first = std::make_unique<ArrangedCall>(
      operands, launch, variation.after_other_routing ? Tokens::kRerouted : own, whole);
  launch.inputs = first->inputs();
  std::unique_ptr<ArrangedCall> second;
  if (variation.conditions.second_call != SecondCall::kNone) {
    second = std::make_unique<ArrangedCall>(operands, launch,
                                            variation.after_other_routing ? own : other, whole);
    launch.second_inputs = second->inputs();
  }

  std::future<Observation> queued = context.subject.queue(launch);
  return std::async(
      std::launch::deferred, [&operands, variation, launch, first = std::move(first),
                              second = std::move(second), queued = std::move(queued)]() mutable {
        const Observation seen = queued.get();
        Trial trial{variation, seen};
        if (!trial.ran() || variation.empty_batch || seen.repeated_first) return trial;
        trial.output = first->restore(seen.output, launch, operands, trial);
        if (second)
          trial.second_output = second->restore(seen.second_output, launch, operands, trial);
        if (variation.after_other_routing) trial.output = std::exchange(trial.second_output, {});
        return trial;
      });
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
  Launch launch = launch_without_inputs(*this, Placement::Kind::kUsual);
  if (operands.experts.any())
    launch.own_inputs =
        std::make_shared<Operands>(route_call(operands, kernel, m, Tokens::kPlain).operands);
  launch.inputs = inputs_of(launch.own_inputs ? *launch.own_inputs : operands, m);
  return launch;
}

std::future<Trial> CaseContext::queue(const Variation& variation, int slot, OutputRole role) const {
  const Operands& stored = judge.vector().operands;
  if (!variation.reversed_columns) return queue_trial(*this, stored, variation, slot, role);
  return std::async(std::launch::deferred, [this, &stored, variation, slot] {
    const Operands reversed = with_reversed_columns(stored);
    subject.use_weights(reversed);
    Trial trial = queue_trial(*this, reversed, variation, slot, OutputRole::kAlone).get();
    subject.use_weights(stored);
    return trial;
  });
}

MirroredLaunch CaseContext::as_launched(const Trial& mirrored) const {
  const Vector& stored = judge.vector();
  const CallOperands call = arrange_call(stored.operands, m, /*mirrored=*/true);
  MirroredLaunch launched{{stored.info, call.operands}, OutputWords(mirrored.output)};
  launched.vector.info.problem.shape.m = m;
  for (const Operand operand : kOperands) {
    if (!comes_with_call(operand)) launched.vector.operands[operand] = stored.operands[operand];
  }
  for (std::int64_t row = 0; row < m; ++row) {
    const std::int64_t source = reversed_row(*stored.operands.activations, m, row);
    for (std::int64_t n = 0; n < stored.operands.shape.n; ++n)
      launched.vector.expected.doubles.push_back((call.negated ? -1 : 1) *
                                                 stored.expected_at(source, n));
  }
  mirror_output(launched.output.view(), call);
  return launched;
}

Judgement CaseContext::judged(const Trial& trial) const {
  Claim of_trial = claim;
  of_trial.inputs_negated = trial.variation.mirrored;
  return judge(trial.output, of_trial);
}

bool CaseContext::passes(const Variation& variation) const {
  const Trial trial = run(variation);
  return trial.ran() && judged(trial).passed();
}

}  // namespace gemmgate
