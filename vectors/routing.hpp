// Takes a grouped GEMM apart into dense ones, and puts it together from them.
#pragma once

#include "vectors/operands.hpp"

namespace gemmgate {

inline constexpr std::int64_t kNoExpert = -1;

/// One token's turn at one expert.
struct Slot {
  std::int64_t token = 0;
  std::int64_t number = 0;  ///< among those of its token
  std::int64_t expert = kNoExpert;
  double weight = 1;
  std::int64_t input_row = 0, output_row = 0;
};

/// Those of a vector, in the order of their output rows.
std::vector<Slot> slots_of(const Operands& operands);
/// Stores group_ends, or topk_ids and topk_weights. For segments, they must be sorted by expert.
void store_routing(std::span<const Slot> slots, Operands& operands);
/// Gives `to`, whose shape has that many, the rows of A and the routing of these slots of `from`.
void copy_slots(const Operands& from, std::span<const Slot> slots, Operands& to);
/// Fails on a routing that no router gives, such as one with an expert that does not exist.
void check_routing(const Operands& operands);

/// A dense problem with one expert's weights and bias, and no rows of A.
Operands weights_of_expert(const Operands& operands, std::int64_t expert);
/// The other way: stores the weights and the bias of `dense`.
void store_expert(const Operands& dense, std::int64_t expert, Operands& operands);
/// Visits the weights of each expert, or a dense problem as it is.
void for_each_matrix(const Operands& operands, const std::function<void(const Operands&)>& visit);
/// What `bytes_of` gives for each expert's weights, one after the other.
Bytes stack_over_experts(const Operands& operands,
                         const std::function<Bytes(const Operands&)>& bytes_of);

/// The dense GEMM that one expert computes. Its row i is that of slots[i], without the routing
/// weight.
struct ExpertPart {
  Operands dense;
  std::vector<Slot> slots;
};

/// All of `slots` have this expert.
ExpertPart part_of_expert(const Operands& operands, std::int64_t expert, std::vector<Slot> slots);
/// For each expert that has a token.
void for_each_part(const Operands& operands, const std::function<void(const ExpertPart&)>& visit);

/// slice() for a problem with experts. M counts tokens.
Operands slice_experts(const Operands& operands, Shape origin, Shape size);
/// Keeps only `count` experts from `first` on, and `top_k` slots of each token. A token with fewer
/// slots at those experts goes, so no row may be left.
Operands keep_experts(const Operands& operands, std::int64_t first, std::int64_t count,
                      std::int64_t top_k);

}  // namespace gemmgate
