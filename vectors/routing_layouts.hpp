// The forms in which libraries hand a routing to their kernels. docs/experts.md describes each.
#pragma once

#include "vectors/routing.hpp"

namespace gemmgate {

struct RoutingLayout {
  std::string_view name;
  bool is_routed = false;  ///< or else it is for segments
  bool needs_tile = false;
  /// The kernel sees the slots of other ranks, and so can write zeros for them.
  bool has_other_ranks = false;
  /// These two are functions of the number of tokens, because a graph's buffers have one size.
  std::int64_t (*padded_rows)(const Experts&, std::int64_t m) = nullptr;
  /// The rows of A and of the output, where it sorts them by expert.
  std::int64_t (*gathered_rows)(const Experts&, std::int64_t m) = nullptr;
  /// The dimensions of a buffer that it adds. Empty for any other.
  std::vector<std::int64_t> (*dims)(const Experts&, std::int64_t m, Operand) = nullptr;
  /// Writes its buffers. For segments, it gives the token in each row, or kNoRow for padding.
  std::vector<std::int64_t> (*fill)(std::span<const Slot>, Operands& call) = nullptr;
};

const RoutingLayout& find_routing_layout(std::string_view name);

/// Gives `call` its rows of A and its routing, in the layout of its problem. `slots` are those of
/// its tokens in their order, each with the input_row that it has in `stored`. Returns where the
/// kernel puts each row of the output, or kNoRow for one that it need not write.
std::vector<std::int64_t> lay_out_call(const Operands& stored, std::span<const Slot> slots,
                                       Operands& call);

}  // namespace gemmgate
