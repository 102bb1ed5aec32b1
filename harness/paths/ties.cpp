// Host code seldom compares a size itself. It compares k / 128, or m - 49, or a key made of N and
// K. So the launcher is run at two nearby sizes. Where one side of a comparison moves and the other
// stays, the straight line through the two tells where they meet.
#include "harness/paths/ties.hpp"

#include <cmath>
#include <deque>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// The second step moves a count of tiles, and keeps the size's alignment.
constexpr std::int64_t kLongStep = 256;
// Each tie may show further comparisons, as a node of a search tree shows its children.
constexpr int kDeepestTree = 16;

struct Tie {
  std::uint64_t place;
  std::int64_t constant;
  double size;
};

std::vector<Tie> solve(const std::vector<TracedComparison>& here,
                       const std::vector<TracedComparison>& there, std::int64_t size,
                       std::int64_t step) {
  std::vector<Tie> ties;
  for (std::size_t i = 0; i < std::min(here.size(), there.size()); ++i) {
    const auto& [place, left, right, block] = here[i];
    if (place != there[i].place) break;  // the two runs have parted
    const bool left_moves = left != there[i].left;
    if (left_moves == (right != there[i].right)) continue;
    // A long double holds all 64 bits of a key.
    const long double moving = left_moves ? left : right;
    const long double moved = left_moves ? there[i].left : there[i].right;
    const std::int64_t constant = left_moves ? right : left;
    ties.push_back({place, constant,
                    static_cast<double>(size + step * (constant - moving) / (moved - moving))});
  }
  return ties;
}

}  // namespace

std::set<std::int64_t> find_ties(ShapeMap& map, Shape from, Axis axis) {
  const Extent& extent = extent_of(map.kernel, axis);
  std::set<std::int64_t> sizes;
  std::set<std::pair<std::uint64_t, std::int64_t>> solved;
  std::deque<std::pair<std::int64_t, int>> pending{{from.*axis, 0}};
  for (; !pending.empty(); pending.pop_front()) {
    const auto [size, depth] = pending.front();
    const std::vector<TracedComparison> here = map.comparisons_at(with_size(from, axis, size));
    if (here.empty()) continue;
    for (std::int64_t step : {extent.multiple, round_up(kLongStep, extent.multiple)}) {
      if (!extent.accepts(size + step)) step = -step;
      const auto there = map.comparisons_at(with_size(from, axis, size + step));
      for (const Tie& tie : solve(here, there, size, step)) {
        if (tie.size < 1 || tie.size > kLargestExtent) continue;
        const std::int64_t found = extent.nearest(std::llround(tie.size));
        if (!solved.insert({tie.place, tie.constant}).second || !sizes.insert(found).second ||
            depth == kDeepestTree)
          continue;
        pending.emplace_back(found, depth + 1);
        pending.emplace_back(found + extent.multiple, depth + 1);
      }
    }
  }
  return sizes;
}

}  // namespace gemmgate
