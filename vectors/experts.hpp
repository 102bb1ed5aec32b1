// A grouped GEMM multiplies each token by the weights of the experts that it is routed to. A token
// has a slot for each of those experts. docs/experts.md describes the forms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace gemmgate {

struct RoutingLayout;

inline constexpr std::int64_t kMostExperts = 4096, kLargestTopK = 64;

struct Experts {
  std::int64_t count = 0;  ///< 0: the GEMM is dense
  /// The slots of each token. 0: the rows of A are sorted by expert, in segments.
  std::int64_t top_k = 0;
  bool weighted = false;     ///< each slot's result is multiplied by its routing weight
  bool summed = false;       ///< the output has a row for each token, and not for each slot
  bool slot_inputs = false;  ///< A has a row for each slot, and not for each token
  bool other_ranks = false;  ///< some slots have no expert here

  // Only the operands of a call have these two. A vector is in no library's layout.
  const RoutingLayout* layout = nullptr;
  std::int64_t tile = 0;

  bool any() const { return count > 0; }
  bool is_routed() const { return top_k > 0; }
  std::int64_t slots_per_token() const { return std::max<std::int64_t>(top_k, 1); }
  std::int64_t slots_per_output() const { return summed ? top_k : 1; }
  std::int64_t outputs_per_token() const { return summed ? 1 : slots_per_token(); }

  /// The length that the layout pads its rows or its lists to, for `m` tokens. 0 if it pads none.
  std::int64_t padded_rows(std::int64_t m) const;
  std::int64_t input_rows(std::int64_t m) const {
    return slot_inputs ? m * top_k : (layout != nullptr ? gathered_rows(m) : m);
  }
  std::int64_t output_rows(std::int64_t m) const {
    return is_routed() ? m * outputs_per_token() : input_rows(m);
  }
  /// `m`, unless the layout sorts the rows by expert and pads them.
  std::int64_t gathered_rows(std::int64_t m) const;

  /// Whether one kernel can take both. Their counts may differ.
  bool has_form_of(const Experts& other) const;
  /// The flags that set_slot_flags() reads, such as "unweighted,summed".
  std::string slot_flags() const;
  /// For ids, such as "experts=8:top=2:summed".
  std::string text() const;
  /// Of its form, such as "routed experts with a routing weight".
  std::string describe_form() const;
};

/// Takes a list of `unweighted`, `summed` and `inputs`, with commas.
void set_slot_flags(Experts& experts, std::string_view flags);
/// Reads what text() gives.
Experts parse_experts(std::string_view text);
/// Fails on counts and flags that make no sense.
void check_experts(const Experts& experts);

}  // namespace gemmgate
