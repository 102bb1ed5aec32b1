#include "generators/routings.hpp"

#include <numeric>

#include "base/error.hpp"
#include "generators/sampling.hpp"

namespace gemmgate {
namespace {

// So unpopular that it is chosen only to fill a token's slots.
constexpr double kShunned = 0x1p-40;

double evenly(std::int64_t /*expert*/, std::int64_t /*count*/) { return 1; }

// As in a trained model, with the busiest expert somewhere in the middle.
double by_zipf(std::int64_t expert, std::int64_t count) {
  const std::int64_t rank = (expert + count / 2) % count + 1;
  return 1.0 / (rank * rank);
}

// Empty experts first, last, and two in a row.
double with_gaps(std::int64_t expert, std::int64_t count) {
  const bool is_empty = expert == 0 || expert == count - 1 || expert % 5 == 2 || expert % 5 == 3;
  return is_empty ? kShunned : 1;
}

double only_the_last(std::int64_t expert, std::int64_t count) {
  return expert == count - 1 ? 1 : kShunned;
}

constexpr Routing kSkewed{"skewed", by_zipf}, kGaps{"gaps", with_gaps}, kOne{"one", only_the_last};
constexpr std::array<Routing, 5> kTiles{{{.name = "tiles16", .tile = 16},
                                         {.name = "tiles32", .tile = 32},
                                         {.name = "tiles64", .tile = 64},
                                         {.name = "tiles128", .tile = 128},
                                         {.name = "tiles256", .tile = 256}}};

// A token's experts all differ.
void choose_experts(std::span<Slot> token, std::vector<double> popularity, Random& random) {
  for (Slot& slot : token) {
    double left = random.fraction() * std::accumulate(popularity.begin(), popularity.end(), 0.0);
    for (std::int64_t expert = 0; expert < std::ssize(popularity) && left >= 0; ++expert) {
      if (popularity[expert] > 0) slot.expert = expert;
      left -= popularity[expert];
    }
    popularity[slot.expert] = 0;
  }
}

// Each run of tokens has experts of its own, for as long as there are any.
void route_in_runs(std::span<Slot> slots, const Experts& experts, std::int64_t tile) {
  const std::array sizes{tile, tile + 1, std::int64_t{1}, tile - 1, 2 * tile, 2 * tile + 1};
  std::int64_t run = 0;
  std::int64_t end = sizes[0];
  for (Slot& slot : slots) {
    if (slot.token == end) end += sizes[++run % sizes.size()];
    const std::int64_t first =
        std::min(run * experts.slots_per_token(), experts.count - experts.slots_per_token());
    slot.expert = first + (slot.number + slot.token) % experts.slots_per_token();
  }
}

// The weights of neighbouring slots and tokens differ, and so do a weight and its square.
double draw_weight(const Slot& slot, RoutingWeights weights, Random& random) {
  if (weights == RoutingWeights::kOnes) return 1;
  if (weights == RoutingWeights::kOnePerToken) {
    Random of_token = random.fork(slot.token);
    return significand(of_token, 24) / 2;
  }
  if (weights == RoutingWeights::kAny)
    return random.one_in(16) ? 0 : significand(random, 24) * power_of_two(random, -10, 1);
  return std::ldexp(0.5, -static_cast<int>((slot.token / 2 + slot.token + slot.number) % 3));
}

// A tiny slot is lost in a sum with a large one, so all slots of an output are of about one size.
// A kernel may hold a weight in f16. So each is a power of two that f16 has, down to 2^-24, or else
// so small that its product with any sum rounds to zero in f16 too.
double tiny_weight(const Slot& slot) {
  constexpr std::array kExponents{-15, -60, -22, -11, -18, 0, -22};
  return std::ldexp(1.0, kExponents[slot.output_row % kExponents.size()] -
                             static_cast<int>((slot.token + slot.number) % 3));
}

}  // namespace

constinit const Routing kEvenRouting{"even", evenly};
constinit const Routing kOtherRanks{.name = "ranks", .popularity = evenly, .has_other_ranks = true};
constinit const Routing kTinyWeights{
    .name = "tiny", .popularity = evenly, .has_tiny_weights = true};

std::span<const Routing* const> all_routings() {
  static constexpr std::array kAll{&kEvenRouting, &kSkewed,     &kGaps,       &kOne,
                                   &kTiles[0],    &kTiles[1],   &kTiles[2],   &kTiles[3],
                                   &kTiles[4],    &kOtherRanks, &kTinyWeights};
  return kAll;
}

const Routing& find_routing(std::string_view name) {
  return find_named(all_routings(), name, "routing");
}

const Routing& routing_for_tile(std::int64_t rows) {
  const auto* found = std::ranges::lower_bound(kTiles, rows, {}, &Routing::tile);
  return found != kTiles.end() ? *found : kTiles.back();
}

std::string experts_in_id(const Experts& experts, const Routing& routing) {
  return strfmt("+{}:{}", experts.text(), routing.name);
}

void check_enough_experts(std::int64_t count, std::int64_t top_k) {
  if (top_k > count) fail("a token cannot have {} of {}", top_k, counted(count, "expert"));
}

void draw_routing(Operands& operands, const Routing& routing, RoutingWeights weights,
                  Random random) {
  const Experts& experts = operands.experts;
  const std::int64_t per_token = experts.slots_per_token();
  std::vector<Slot> slots = slots_of(operands);
  if (routing.tile > 0) {
    route_in_runs(slots, experts, routing.tile);
  } else {
    std::vector<double> popularity(experts.count);
    for (std::int64_t expert = 0; expert < experts.count; ++expert)
      popularity[expert] = routing.popularity(expert, experts.count);
    for (std::int64_t token = 0; token < operands.shape.m; ++token)
      choose_experts(std::span(slots).subspan(token * per_token, per_token), popularity, random);
  }
  for (Slot& slot : slots) {
    const bool is_tiny = routing.has_tiny_weights && weights != RoutingWeights::kOnes;
    slot.weight = is_tiny ? tiny_weight(slot) : draw_weight(slot, weights, random);
    // The last token has no expert here at all.
    if (routing.has_other_ranks && (random.one_in(3) || slot.token == operands.shape.m - 1))
      slot.expert = kNoExpert;
  }
  // As an unsigned number, kNoExpert comes last.
  if (!experts.is_routed())
    std::ranges::sort(slots, {}, [](const Slot& slot) { return std::uint64_t(slot.expert); });
  store_routing(slots, operands);
}

}  // namespace gemmgate
