#include "generators/draw_experts.hpp"

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "generators/draw.hpp"
#include "generators/fitting.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {
namespace {

// Side by side, the experts share what belongs to a whole tensor. Each gets its own here.
void vary_whole_tensor(Operands& dense, std::int64_t expert) {
  const Format& format = *dense.weights;
  if (!format.has_global && format.block.rows != 0) return;
  const double factor = std::ldexp(1.0, -static_cast<int>(expert % 3));
  const double applied = factor / shrink_side(dense, Side::kW, factor);
  for (std::int64_t n = 0; n < dense.shape.n && dense.bias != nullptr; ++n)
    dense.set_number(Operand::kBias, n, dense.bias_at(n) * applied);
}

// Where the experts have more columns together than a matrix can, as DeepSeek's do, neighbours
// overlap. No two are alike, since each starts at another column.
std::int64_t step_between_experts(const Problem& problem, std::int64_t width) {
  const std::int64_t count = problem.experts.count;
  if (count == 1 || count * width <= kLargestExtent) return width;
  const std::int64_t block = problem.block_multiples().n;
  return std::max(block, (kLargestExtent - width) / (count - 1) / block * block);
}

RoutingWeights weights_for(const Pattern& pattern) {
  if (pattern.may_overflow_f16) return RoutingWeights::kOnes;
  if (pattern.vary_expert != nullptr) return RoutingWeights::kOnePerToken;
  return pattern.quantizes ? RoutingWeights::kAny : RoutingWeights::kPowersOfTwo;
}

// A pattern fills the accumulator with one expert's sum, so there may be no room for a token's
// other slots. They then add zeros, and each token keeps another slot.
void keep_one_slot(Operands& operands) {
  const Experts& experts = operands.experts;
  std::vector<Slot> slots = slots_of(operands);
  for (Slot& slot : slots) {
    if (slot.number == slot.token % experts.top_k) continue;
    if (experts.weighted) {
      slot.weight = 0;
    } else if (experts.slot_inputs) {
      Line row = operands.load(Side::kA, slot.input_row);
      std::ranges::fill(row.values, 0);
      std::ranges::fill(row.offsets, 0);
      operands.store(Side::kA, slot.input_row, row);
    }
  }
  store_routing(slots, operands);
}

// A weight below 1 can take the smallest sums out of the accumulator's normal range.
void raise_weights(Operands& operands) {
  std::vector<Slot> slots = slots_of(operands);
  for (Slot& slot : slots) slot.weight = std::ceil(slot.weight);
  store_routing(slots, operands);
}

// Gives up slots and weights where the pattern allows it. Returns whether the outputs are exact.
bool make_exact(Operands& operands, const Pattern& pattern, int bits) {
  // `dense` is there for the routing, and zero times NaN is up to the kernel.
  if (&pattern != &kDense && pattern.plant_nans == nullptr) {
    Arithmetic arithmetic = pattern.also_exact_in;
    arithmetic.bits = bits;
    if (operands.experts.summed) {
      if (is_exact_in(operands, arithmetic)) return true;
      keep_one_slot(operands);
    }
    if (operands.experts.weighted) {
      if (is_exact_in(operands, arithmetic)) return true;
      raise_weights(operands);
    }
  }
  return is_exact_in(operands, {.bits = bits});
}

}  // namespace

Problem side_by_side(const Problem& problem) {
  Problem wide = problem.of_one_expert(problem.rows(Side::kA));
  wide.shape.n = problem.experts.count * round_up(problem.shape.n, problem.block_multiples().n);
  return wide;
}

ExpertDrawing draw_experts(const Problem& problem, const Pattern& pattern, const Routing& routing,
                           std::uint64_t seed, int exact_bits) {
  const bool slots_are_alike = pattern.vary_expert != nullptr;
  const std::int64_t copies_of_row = slots_are_alike ? problem.experts.input_rows(1) : 1;
  Problem all = side_by_side(problem);
  all.shape.m /= copies_of_row;
  const std::int64_t width = all.shape.n / problem.experts.count;
  const std::int64_t step = slots_are_alike ? 0 : step_between_experts(problem, width);
  all.shape.n = (problem.experts.count - 1) * step + width;
  const Operands wide = draw_operands(all, pattern, seed, exact_bits).operands;
  const auto [m, n, k] = problem.shape;
  const Random random = Random(seed).fork(hash_text(pattern.name)).fork(n).fork(k);
  Operands operands = allocate_operands(problem);
  copy_rows(wide, Side::kA, [&](std::int64_t row) { return row / copies_of_row; }, operands);
  for (std::int64_t expert = 0; expert < problem.experts.count; ++expert) {
    Operands dense = slice(wide, {.n = expert * step}, {1, n, k});
    if (slots_are_alike) {
      pattern.vary_expert(dense, expert, problem.experts.count, random.fork(0));
    } else if (!pattern.may_overflow_f16) {
      vary_whole_tensor(dense, expert);
    }
    store_expert(dense, expert, operands);
  }
  draw_routing(operands, routing, weights_for(pattern), random);
  const bool is_exact = exact_bits > 0 && make_exact(operands, pattern, exact_bits);
  return {std::move(operands), is_exact};
}

}  // namespace gemmgate
