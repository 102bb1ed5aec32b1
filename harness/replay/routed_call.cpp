#include "harness/replay/routed_call.hpp"

#include "harness/replay/rearrangements.hpp"
#include "vectors/routing_layouts.hpp"

namespace gemmgate {

RoutedCall route_call(const Operands& stored, const Configuration& kernel, std::int64_t m,
                      Tokens tokens) {
  const Experts& experts = stored.experts;
  const std::int64_t per_token = experts.slots_per_token();
  const auto source_of = [&](std::int64_t token) {
    return tokens == Tokens::kMirrored ? m - 1 - token : token;
  };
  const std::vector<Slot> all = slots_of(stored);
  std::vector<Slot> slots(m * per_token);
  for (std::int64_t index = 0; index < std::ssize(slots); ++index) {
    const std::int64_t token = index / per_token;
    Slot& slot = slots[index] =
        all[source_of(token) % stored.shape.m * per_token + index % per_token];
    if (tokens == Tokens::kRerouted)
      slot.expert = (all[0].expert + 1 + slot.number + token * token) % experts.count;
  }

  // The stored rows are negated, and not the call's, among which there may be padding.
  Operands inputs{static_cast<const Problem&>(stored)};
  copy_rows(stored, Side::kA, std::identity(), inputs);
  inputs[Operand::kBias] = stored[Operand::kBias];
  RoutedCall call{.operands = {kernel.call_problem(stored, m)},
                  .negated = tokens == Tokens::kMirrored && negate_call(inputs)};
  call.operands[Operand::kBias] = inputs[Operand::kBias];
  const std::vector<std::int64_t> places = lay_out_call(inputs, slots, call.operands);
  const std::int64_t rows = experts.outputs_per_token();
  for (std::int64_t row = 0; row < std::ssize(places); ++row)
    call.places.push_back(places[source_of(row / rows) * rows + row % rows]);
  return call;
}

MutableOutputView gather_output(MutableOutputView output, const RoutedCall& call) {
  const std::int64_t columns = call.operands.shape.n;
  const OutputWords as_written(output);
  for (std::int64_t row = 0; row < std::ssize(call.places); ++row) {
    const MutableOutputView target = output.subspan(row * columns, columns);
    if (call.places[row] == kNoRow) {
      target.fill(0);
    } else {
      std::ranges::copy(as_written.view().subspan(call.places[row] * columns, columns).bytes(),
                        target.bytes().begin());
    }
  }
  output = output.subspan(0, std::ssize(call.places) * columns);
  if (call.negated) negate_output(output);
  return output;
}

}  // namespace gemmgate
