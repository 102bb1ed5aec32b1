#include "vectors/routing_layouts.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

using Dims = std::vector<std::int64_t>;
using Indices = std::vector<std::int64_t>;
using enum Operand;

// The indices of each expert's slots. Those of other ranks come last.
std::vector<Indices> sort_by_expert(std::span<const Slot> slots, const Experts& experts) {
  std::vector<Indices> lists(experts.count + 1);
  for (std::int64_t index = 0; index < std::ssize(slots); ++index)
    lists[slots[index].expert != kNoExpert ? slots[index].expert : experts.count].push_back(index);
  return lists;
}

// Adds one expert's slots, and pads them to whole tiles.
void append_tiles(const Indices& slots, std::int64_t tile, Indices& sorted) {
  sorted.insert(sorted.end(), slots.begin(), slots.end());
  sorted.resize(round_up(std::ssize(sorted), tile), kNoRow);
}

// The most that any routing needs.
std::int64_t rows_in_tiles(const Experts& experts, std::int64_t m) {
  const std::int64_t slots = m * experts.slots_per_token();
  const std::int64_t lists = std::min(experts.count + (experts.other_ranks ? 1 : 0), slots);
  return round_up(slots + lists * (experts.tile - 1), experts.tile);
}

// PyTorch's grouped GEMM.
Indices fill_segments(std::span<const Slot> slots, Operands& call) {
  Indices tokens;
  const std::vector<Indices> lists = sort_by_expert(slots, call.experts);
  for (std::int64_t expert = 0; expert < call.experts.count; ++expert) {
    append_tiles(lists[expert], 1, tokens);
    call.set_number(kGroupEnds, expert, std::ssize(tokens));
  }
  return tokens;
}

// DeepGEMM's contiguous layout.
Dims contiguous_dims(const Experts& experts, std::int64_t m, Operand operand) {
  return operand == kExpertIds ? Dims{rows_in_tiles(experts, m)} : Dims{};
}

Indices fill_contiguous(std::span<const Slot> slots, Operands& call) {
  Indices tokens;
  const std::vector<Indices> lists = sort_by_expert(slots, call.experts);
  for (std::int64_t expert = 0; expert < call.experts.count; ++expert) {
    call.set_number(kGroupEnds, expert, std::ssize(tokens) + std::ssize(lists[expert]));
    append_tiles(lists[expert], call.experts.tile, tokens);
  }
  tokens.resize(call.rows(Side::kA), kNoRow);
  for (std::int64_t row = 0; row < std::ssize(tokens); ++row)
    call.set_number(kExpertIds, row, tokens[row] != kNoRow ? slots[tokens[row]].expert : kNoExpert);
  return tokens;
}

// DeepGEMM's masked layout, in which each expert has room for all tokens.
std::int64_t rows_of_each_expert(const Experts& experts, std::int64_t m) {
  return round_up(m, experts.tile);
}

Dims masked_dims(const Experts& experts, std::int64_t /*m*/, Operand operand) {
  return operand == kRowCounts ? Dims{experts.count} : Dims{};
}

Indices fill_masked(std::span<const Slot> slots, Operands& call) {
  Indices tokens;
  const std::vector<Indices> lists = sort_by_expert(slots, call.experts);
  for (std::int64_t expert = 0; expert < call.experts.count; ++expert) {
    call.set_number(kRowCounts, expert, std::ssize(lists[expert]));
    call.set_number(kGroupEnds, expert, std::ssize(tokens) + std::ssize(lists[expert]));
    append_tiles(lists[expert], 1, tokens);
    tokens.resize((expert + 1) * call.experts.padded_rows(call.shape.m), kNoRow);
  }
  return tokens;
}

// The lists of vLLM and aiter: the slots in tiles, and the expert of each tile.
Dims vllm_dims(const Experts& experts, std::int64_t m, Operand operand) {
  if (operand == kSortedIds) return {rows_in_tiles(experts, m)};
  if (operand == kExpertIds) return {rows_in_tiles(experts, m) / experts.tile};
  return operand == kRowCounts ? Dims{1} : Dims{};
}

Dims aiter_dims(const Experts& experts, std::int64_t m, Operand operand) {
  if (operand == kSortedWeights && experts.weighted) return {rows_in_tiles(experts, m)};
  return operand == kRowCounts ? Dims{2} : vllm_dims(experts, m, operand);
}

// Gives the index of the slot at each place of the list.
Indices fill_tiles(std::span<const Slot> slots, Operands& call) {
  const Experts& experts = call.experts;
  const std::vector<Indices> lists = sort_by_expert(slots, experts);
  Indices sorted;
  for (std::int64_t expert = 0; expert < experts.count; ++expert) {
    // The experts of other ranks lie among ours, so their tiles end nothing.
    if (expert == experts.count / 2 && experts.layout->has_other_ranks)
      append_tiles(lists.back(), experts.tile, sorted);
    append_tiles(lists[expert], experts.tile, sorted);
  }
  call.set_number(kRowCounts, 0, std::ssize(sorted));
  sorted.resize(experts.padded_rows(call.shape.m), kNoRow);
  for (std::int64_t tile = 0; tile < std::ssize(sorted) / experts.tile; ++tile) {
    const std::int64_t first = sorted[tile * experts.tile];
    call.set_number(kExpertIds, tile, first != kNoRow ? slots[first].expert : kNoExpert);
  }
  return sorted;
}

Indices fill_vllm(std::span<const Slot> slots, Operands& call) {
  const Indices sorted = fill_tiles(slots, call);
  for (std::int64_t place = 0; place < std::ssize(sorted); ++place)
    call.set_number(kSortedIds, place, sorted[place] != kNoRow ? sorted[place] : std::ssize(slots));
  return {};
}

Indices fill_aiter(std::span<const Slot> slots, Operands& call) {
  constexpr int kTokenBits = 24;
  const std::int64_t top_k = call.experts.top_k;
  if (call.shape.m >= 1 << kTokenBits) fail("aiter's layout has only 24 bits for a token");
  const Indices sorted = fill_tiles(slots, call);
  call.set_number(kRowCounts, 1, call.shape.m);
  for (std::int64_t place = 0; place < std::ssize(sorted); ++place) {
    const std::int64_t index = sorted[place];
    call.set_number(kSortedIds, place,
                    index != kNoRow ? index % top_k << kTokenBits | index / top_k
                                    : top_k << kTokenBits | call.shape.m);
    if (call.experts.weighted)
      call.set_number(kSortedWeights, place, index != kNoRow ? slots[index].weight : 0);
  }
  // aiter does not clear the rest, so it holds what looks like the entries of another call.
  const auto used = static_cast<std::int64_t>(call.number(kRowCounts, 0));
  for (std::int64_t place = used; place < std::ssize(sorted); ++place) {
    call.set_number(kSortedIds, place, place % call.shape.m);
    call.set_number(kExpertIds, place / call.experts.tile, 0);
    if (call.experts.weighted) call.set_number(kSortedWeights, place, 3);
  }
  return {};
}

constexpr RoutingLayout kSegments{.name = "segments", .fill = fill_segments};
constexpr RoutingLayout kContiguous{.name = "contiguous",
                                    .needs_tile = true,
                                    .padded_rows = rows_in_tiles,
                                    .gathered_rows = rows_in_tiles,
                                    .dims = contiguous_dims,
                                    .fill = fill_contiguous};
constexpr RoutingLayout kMasked{
    .name = "masked",
    .padded_rows = rows_of_each_expert,
    .gathered_rows = [](const Experts& experts,
                        std::int64_t m) { return experts.count * rows_of_each_expert(experts, m); },
    .dims = masked_dims,
    .fill = fill_masked};
constexpr RoutingLayout kTopk{.name = "topk", .is_routed = true, .has_other_ranks = true};
constexpr RoutingLayout kVllm{.name = "vllm",
                              .is_routed = true,
                              .needs_tile = true,
                              .has_other_ranks = true,
                              .padded_rows = rows_in_tiles,
                              .dims = vllm_dims,
                              .fill = fill_vllm};
constexpr RoutingLayout kAiter{.name = "aiter",
                               .is_routed = true,
                               .needs_tile = true,
                               .padded_rows = rows_in_tiles,
                               .dims = aiter_dims,
                               .fill = fill_aiter};

Indices lay_out_segments(const Operands& stored, std::span<const Slot> slots, Operands& call) {
  Indices tokens = call.experts.layout->fill(slots, call);
  tokens.resize(call.rows(Side::kA), kNoRow);
  copy_rows(
      stored, Side::kA,
      [&](std::int64_t row) {
        return tokens[row] != kNoRow ? slots[tokens[row]].input_row : kNoRow;
      },
      call);
  Indices places(slots.size(), kNoRow);
  for (std::int64_t row = 0; row < std::ssize(tokens); ++row) {
    if (tokens[row] != kNoRow) places[tokens[row]] = row;
  }
  return places;
}

Indices lay_out_routed(const Operands& stored, std::span<const Slot> slots, Operands& call) {
  const Experts& experts = call.experts;
  copy_slots(stored, slots, call);
  if (experts.layout->fill != nullptr) experts.layout->fill(slots, call);
  Indices places(call.output_rows());
  std::iota(places.begin(), places.end(), 0);
  if (experts.summed || experts.layout->has_other_ranks) return places;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    if (slots[index].expert == kNoExpert) places[index] = kNoRow;
  }
  return places;
}

}  // namespace

const RoutingLayout& find_routing_layout(std::string_view name) {
  return find_named(std::array{&kSegments, &kContiguous, &kMasked, &kTopk, &kVllm, &kAiter}, name,
                    "routing layout");
}

Indices lay_out_call(const Operands& stored, std::span<const Slot> slots, Operands& call) {
  for (const Operand operand : kOperands) {
    if (is_routing(operand)) call[operand].resize(call.spec(operand).bytes());
  }
  return call.experts.is_routed() ? lay_out_routed(stored, slots, call)
                                  : lay_out_segments(stored, slots, call);
}

}  // namespace gemmgate
