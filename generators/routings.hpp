// Routings to draw: which experts each token goes to. Most are hostile, as that is where the faults
// of grouped kernels are.
#pragma once

#include "base/random.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {

struct Routing {
  std::string_view name;
  /// How often a router would choose this expert, relative to the others.
  double (*popularity)(std::int64_t expert, std::int64_t count) = nullptr;
  /// If not 0, the experts get runs of tokens just around this size instead.
  std::int64_t tile = 0;
  bool has_other_ranks = false;
  bool has_tiny_weights = false;
};

extern const Routing kEvenRouting, kOtherRanks, kTinyWeights;

std::span<const Routing* const> all_routings();
const Routing& find_routing(std::string_view name);
/// The routing whose runs lie around the edges of a tile with so many rows.
const Routing& routing_for_tile(std::int64_t rows);

/// The part of a vector's id that names its experts, such as "+experts=8:top=2:even".
std::string experts_in_id(const Experts& experts, const Routing& routing);
/// Fails if a token has more slots than there are experts to draw for them.
void check_enough_experts(std::int64_t count, std::int64_t top_k);

/// What routing weights a vector can have.
enum class RoutingWeights {
  kOnes,         ///< its values use the whole range of f32 already
  kPowersOfTwo,  ///< which leave exact sums exact
  kOnePerToken,  ///< so that its slots can cancel
  kAny,
};

/// Gives the operands their group_ends, or their topk_ids and topk_weights.
void draw_routing(Operands& operands, const Routing& routing, RoutingWeights weights,
                  Random random);

}  // namespace gemmgate
