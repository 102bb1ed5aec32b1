#include "vectors/routing.hpp"

#include <set>

#include "base/error.hpp"

namespace gemmgate {
namespace {

bool is_stacked(Operand operand) { return side_of(operand) == Side::kW; }

// Slot `index` of all, without its expert and its weight.
Slot slot_at(const Experts& experts, std::int64_t index) {
  const std::int64_t token = index / experts.slots_per_token();
  return {.token = token,
          .number = index % experts.slots_per_token(),
          .input_row = experts.slot_inputs ? index : token,
          .output_row = experts.summed ? token : index};
}

void check_group_ends(const Operands& operands) {
  std::int64_t start = 0;
  for (std::int64_t expert = 0; expert < operands.experts.count; ++expert) {
    const auto end = element<std::int32_t>(operands[Operand::kGroupEnds], expert);
    if (end < start || end > operands.shape.m) {
      fail(
          "group_ends[{}] is {}, and must lie from {} to {}; it is the running sum of each "
          "expert's rows, as np.cumsum(counts) gives",
          expert, end, start, operands.shape.m);
    }
    start = end;
  }
}

}  // namespace

std::vector<Slot> slots_of(const Operands& operands) {
  const Experts& experts = operands.experts;
  std::vector<Slot> slots(operands.shape.m * experts.slots_per_token());
  std::int64_t segment = 0;
  for (std::int64_t index = 0; index < std::ssize(slots); ++index) {
    Slot& slot = slots[index] = slot_at(experts, index);
    if (experts.weighted) slot.weight = operands.number(Operand::kTopkWeights, index);
    if (experts.is_routed()) {
      slot.expert = element<std::int32_t>(operands[Operand::kTopkIds], index);
      continue;
    }
    while (segment < experts.count && index >= operands.number(Operand::kGroupEnds, segment))
      ++segment;
    slot.expert = segment < experts.count ? segment : kNoExpert;
  }
  return slots;
}

void store_routing(std::span<const Slot> slots, Operands& operands) {
  const Experts& experts = operands.experts;
  for (const Operand operand : {Operand::kGroupEnds, Operand::kTopkIds, Operand::kTopkWeights})
    operands[operand].resize(operands.spec(operand).bytes());
  if (experts.is_routed()) {
    for (std::int64_t index = 0; index < std::ssize(slots); ++index) {
      operands.set_number(Operand::kTopkIds, index, slots[index].expert);
      if (experts.weighted) operands.set_number(Operand::kTopkWeights, index, slots[index].weight);
    }
    return;
  }
  for (std::int64_t expert = 0, end = 0; expert < experts.count; ++expert) {
    while (end < std::ssize(slots) && slots[end].expert == expert) ++end;
    operands.set_number(Operand::kGroupEnds, expert, end);
  }
}

void copy_slots(const Operands& from, std::span<const Slot> slots, Operands& to) {
  const std::int64_t step = to.experts.slot_inputs ? 1 : to.experts.slots_per_token();
  copy_rows(from, Side::kA, [&](std::int64_t row) { return slots[row * step].input_row; }, to);
  store_routing(slots, to);
}

void check_routing(const Operands& operands) {
  if (!operands.experts.is_routed()) return check_group_ends(operands);
  std::set<std::int64_t> of_token;
  for (const Slot& slot : slots_of(operands)) {
    if (slot.expert < kNoExpert || slot.expert >= operands.experts.count) {
      fail("topk_ids[{}][{}] is {}, and w has {}; write -1 for an expert of another rank",
           slot.token, slot.number, slot.expert, counted(operands.experts.count, "expert"));
    }
    if (slot.number == 0) of_token.clear();
    if (slot.expert != kNoExpert && !of_token.insert(slot.expert).second)
      fail("topk_ids[{}] names expert {} twice, which no top-k does", slot.token, slot.expert);
    if (!std::isfinite(slot.weight))
      fail("topk_weights[{}][{}] is {}", slot.token, slot.number, slot.weight);
  }
}

Operands weights_of_expert(const Operands& operands, std::int64_t expert) {
  Operands dense{operands.of_one_expert(0)};
  for (const Operand operand : kOperands) {
    if (!is_stacked(operand)) continue;
    const std::int64_t size = std::ssize(operands[operand]) / operands.experts.count;
    const auto first = operands[operand].begin() + expert * size;
    dense[operand].assign(first, first + size);
  }
  return dense;
}

void store_expert(const Operands& dense, std::int64_t expert, Operands& operands) {
  for (const Operand operand : kOperands) {
    if (!is_stacked(operand)) continue;
    const std::int64_t size = std::ssize(dense[operand]);
    operands[operand].resize(operands.experts.count * size);
    std::ranges::copy(dense[operand], operands[operand].begin() + expert * size);
  }
}

void for_each_matrix(const Operands& operands, const std::function<void(const Operands&)>& visit) {
  if (!operands.experts.any()) return visit(operands);
  for (std::int64_t expert = 0; expert < operands.experts.count; ++expert)
    visit(weights_of_expert(operands, expert));
}

Bytes stack_over_experts(const Operands& operands,
                         const std::function<Bytes(const Operands&)>& bytes_of) {
  Bytes all;
  for_each_matrix(operands, [&](const Operands& dense) {
    const Bytes own = bytes_of(dense);
    all.insert(all.end(), own.begin(), own.end());
  });
  return all;
}

ExpertPart part_of_expert(const Operands& operands, std::int64_t expert, std::vector<Slot> slots) {
  ExpertPart part{weights_of_expert(operands, expert), std::move(slots)};
  part.dense.shape.m = std::ssize(part.slots);
  copy_rows(
      operands, Side::kA, [&](std::int64_t row) { return part.slots[row].input_row; }, part.dense);
  return part;
}

void for_each_part(const Operands& operands, const std::function<void(const ExpertPart&)>& visit) {
  std::vector<std::vector<Slot>> by_expert(operands.experts.count);
  for (const Slot& slot : slots_of(operands)) {
    if (slot.expert != kNoExpert) by_expert[slot.expert].push_back(slot);
  }
  for (std::int64_t expert = 0; expert < operands.experts.count; ++expert) {
    if (!by_expert[expert].empty())
      visit(part_of_expert(operands, expert, std::move(by_expert[expert])));
  }
}

Operands slice_experts(const Operands& operands, Shape origin, Shape size) {
  const std::int64_t per_token = operands.experts.slots_per_token();
  Operands tokens{operands.with_shape({size.m, operands.shape.n, operands.shape.k})};
  const std::vector<Slot> slots = slots_of(operands);
  copy_slots(operands, std::span(slots).subspan(origin.m * per_token, size.m * per_token), tokens);

  Operands part = tokens;
  part.shape = size;
  for (std::int64_t expert = 0; expert < operands.experts.count; ++expert) {
    // The first expert brings the rows of A along, and the others one row that is dropped.
    Operands dense = weights_of_expert(operands, expert);
    dense.shape.m = expert == 0 ? tokens.rows(Side::kA) : 1;
    copy_rows(tokens, Side::kA, std::identity(), dense);
    dense = slice(dense, {0, origin.n, origin.k}, {dense.shape.m, size.n, size.k});
    store_expert(dense, expert, part);
    if (expert == 0) copy_rows(dense, Side::kA, std::identity(), part);
  }
  return part;
}

Operands keep_experts(const Operands& operands, std::int64_t first, std::int64_t count,
                      std::int64_t top_k) {
  const std::vector<Slot> all = slots_of(operands);
  Operands part{static_cast<const Problem&>(operands)};
  part.experts.count = count;
  part.experts.top_k = top_k;
  const auto stays = [&](const Slot& slot) {
    return slot.expert == kNoExpert || (slot.expert >= first && slot.expert < first + count);
  };
  const std::int64_t wanted = part.experts.slots_per_token();
  std::vector<Slot> kept;
  for (auto token = all.begin(); token != all.end(); token += operands.experts.slots_per_token()) {
    std::vector<Slot> own;
    std::copy_if(token, token + operands.experts.slots_per_token(), std::back_inserter(own), stays);
    if (std::ssize(own) >= wanted) kept.insert(kept.end(), own.begin(), own.begin() + wanted);
  }
  for (Slot& slot : kept) slot.expert -= slot.expert != kNoExpert ? first : 0;
  part.shape.m = std::ssize(kept) / wanted;
  copy_slots(operands, kept, part);
  for (std::int64_t expert = 0; expert < count; ++expert)
    store_expert(weights_of_expert(operands, first + expert), expert, part);
  return part;
}

}  // namespace gemmgate
