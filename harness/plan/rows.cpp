#include "harness/plan/rows.hpp"

#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLongestSweep = 513;
constexpr std::int64_t kSweepOfPath = 65;
// Products in all the cases of a sweep: one that any vector gets, and the one of each path.
constexpr double kCheapSweep = 1e7, kCostliestSweep = 2e9;
// Products in one launch, up to which a second launch is always worth it.
constexpr double kCheapLaunch = 2e8;

// Every M up to this one is tried, on some of the vectors.
std::int64_t sweep_end(const Extent& rows) {
  std::int64_t end = rows.tile > 0 ? rows.tile : 64;
  for (const std::int64_t at : rows.switches) end = at < 256 ? std::max(end, at) : end;
  return std::min({rows.at_least(1) + end, rows.max, kLongestSweep});
}

std::int64_t tile_or_usual(const Extent& extent) { return extent.tile > 0 ? extent.tile : 64; }

// How much a vector can show, and then how cheap it is.
auto merit_of(const VectorInfo& vector) {
  const auto [m, n, k] = vector.problem.shape;
  return std::tuple(std::min<std::int64_t>(n, 16), std::min<std::int64_t>(k, 32), -n * k);
}

class RowChooser {
 public:
  RowChooser(const Configuration& kernel, std::vector<VectorRows>& vectors)
      : kernel_(kernel), vectors_(vectors) {}

  void run() {
    const std::array swept{sweep_vector(false), sweep_vector(true)};
    std::set<int> paths;
    for (VectorRows& rows : vectors_) {
      for (const RowRange& range : rows.ranges) paths.insert(range.path);
      if (rows.vector->repeat_to > 0) {
        add_only_case(rows);
      } else {
        add_edges(rows, &rows == swept[0] || &rows == swept[1] || is_cheap_to_sweep(rows));
      }
    }
    for (const int path : paths) {
      sweep_path(path);
      choose_exhaustive_cases(path);
    }
  }

 private:
  std::int64_t top_of(const VectorRows& rows) const {
    return kernel_.m.at_most(rows.vector->rows());
  }

  static void deepen(VectorRows& rows, std::int64_t m, Depth depth) {
    rows.depths[m] = std::max(rows.depths[m], depth);
  }
  // After a second launch with other rows, no buffer still holds the next case's answer.
  static Depth least_depth(const VectorRows& rows, std::int64_t m) {
    return rows.shape_at(m).products() <= kCheapLaunch ? Depth::kTwice : Depth::kOnce;
  }

  // The best vector to sweep, with N in full tiles or as ragged as can be.
  const VectorRows* sweep_vector(bool ragged) const {
    const std::int64_t width = tile_or_usual(kernel_.n);
    const auto merit = [&](const VectorRows& rows) {
      const VectorInfo& vector = *rows.vector;
      const auto [m, n, k] = vector.problem.shape;
      const int fit =
          ragged ? (n > width && n % width != 0 ? 1 + n % 2 : 0) : (n % width == 0 ? 1 : 0);
      return std::tuple(vector.repeat_to == 0, std::min(m, sweep_end(kernel_.m)),
                        vector.traits().tests_every_product, vector.exact_bits > 0, fit,
                        merit_of(vector));
    };
    return vectors_.empty() ? nullptr : &*std::ranges::max_element(vectors_, {}, merit);
  }

  bool is_cheap_to_sweep(const VectorRows& rows) const {
    const std::int64_t end = sweep_end(kernel_.m);
    return rows.vector->traits().tests_every_product &&
           end * rows.shape_at(end).products() <= kCheapSweep;
  }

  void sweep(VectorRows& rows, std::int64_t first, std::int64_t last) const {
    for (std::int64_t m = first; m <= last; ++m) {
      if (kernel_.m.accepts(m)) deepen(rows, m, least_depth(rows, m));
    }
  }

  void add_only_case(VectorRows& rows) const {
    const std::int64_t m = top_of(rows);
    const Depth depth = least_depth(rows, m);
    const bool needs_repeat = rows.vector->traits().sensitive_to_order;
    deepen(rows, m, needs_repeat ? Depth::kFull : depth);
  }

  void add_edges(VectorRows& rows, bool is_swept) const {
    const std::int64_t top = top_of(rows);
    if (is_swept) sweep(rows, 1, std::min(top, sweep_end(kernel_.m)));
    // One more M, another on each vector, so that a run meets many pairs of M and shape.
    Random random(hash_text(rows.vector->id));
    const std::int64_t extra =
        kernel_.m.at_least(random.between(1, std::min(top, 2 * sweep_end(kernel_.m))));
    deepen(rows, extra, least_depth(rows, extra));
    // A dispatcher may be repeatable at one M and not at another. A sum whose order varies shows
    // only on a vector that is sensitive to order, so that one gets all checks at every edge.
    const Depth at_edge =
        is_swept || rows.vector->traits().sensitive_to_order ? Depth::kFull : Depth::kTwice;
    for (const std::int64_t m : edge_sizes(kernel_.m)) {
      if (m < top) deepen(rows, m, at_edge);
    }
    for (const RowRange& range : rows.ranges) {
      deepen(rows, range.first, at_edge);
      deepen(rows, range.last, at_edge);
    }
    deepen(rows, top, Depth::kFull);
  }

  // A path that the vectors above miss has small values of M too.
  void sweep_path(int path) {
    VectorRows* best = nullptr;
    RowRange best_range;
    const auto merit = [](const VectorRows& rows, const RowRange& range) {
      return std::tuple(range.last - range.first, -range.first, merit_of(*rows.vector));
    };
    for (VectorRows& rows : vectors_) {
      if (rows.vector->repeat_to > 0 || !rows.vector->traits().tests_every_product) continue;
      for (RowRange range : rows.ranges) {
        range.last =
            std::min(range.last, range.first + std::min(kSweepOfPath, sweep_end(kernel_.m)) - 1);
        const double products =
            (range.last - range.first + 1) * rows.shape_at(range.last).products();
        if (range.path != path || products > kCostliestSweep ||
            (best != nullptr && merit(rows, range) <= merit(*best, best_range)))
          continue;
        best = &rows;
        best_range = range;
      }
    }
    if (best != nullptr && best_range.first < kLongestSweep)
      sweep(*best, best_range.first, best_range.last);
  }

  // A ragged case with several tiles of every size, an aligned one, and one of many tiles.
  void choose_exhaustive_cases(int path) {
    const Shape tile{tile_or_usual(kernel_.m), tile_or_usual(kernel_.n), tile_or_usual(kernel_.k)};
    const auto telling = [&](Shape shape) {
      return std::min(shape.m, tile.m + 1) * std::min(shape.n, tile.n + 1) *
             std::min<std::int64_t>(shape.k, 640);
    };
    const auto count_axes = [](auto holds) { return std::ranges::count_if(kAxes, holds); };
    make_exhaustive(path, [&](Shape shape) {
      return std::pair(
          count_axes([&](Axis axis) { return shape.*axis > 2 && shape.*axis % tile.*axis != 0; }),
          telling(shape));
    });
    make_exhaustive(path, [&](Shape shape) {
      return std::pair(count_axes([&](Axis axis) { return shape.*axis % tile.*axis == 0; }),
                       telling(shape));
    });
    make_exhaustive(path, [&](Shape shape) {
      const std::int64_t tiles = ceil_div(shape.m, tile.m) * ceil_div(shape.n, tile.n);
      return std::pair(std::min<std::int64_t>(tiles, 16), telling(shape));
    });
  }

  template <class Score>
  void make_exhaustive(int path, Score score) {
    const auto merit = [&](const VectorRows& rows, std::int64_t m) {
      const VectorInfo& vector = *rows.vector;
      const double products = rows.shape_at(m).products();
      return std::tuple(!vector.traits().tries_special_codes && vector.traits().tries_binades == 0,
                        -std::max(products, kCheapLaunch), vector.traits().tests_every_product,
                        vector.exact_bits > 0, score(rows.shape_at(m)), -products);
    };
    VectorRows* best = nullptr;
    std::int64_t best_m = 0;
    for (VectorRows& rows : vectors_) {
      for (const RowRange& range : rows.ranges) {
        // Only the ends of a range are known to be on its path.
        for (const std::int64_t m : {range.first, range.last}) {
          if (range.path != path || !rows.depths.contains(m) ||
              (best != nullptr && merit(rows, m) <= merit(*best, best_m)))
            continue;
          best = &rows;
          best_m = m;
        }
      }
    }
    // A huge vector is launched once, for the sake of its size.
    if (best != nullptr &&
        best->shape_at(best_m).m * best->shape_at(best_m).n <= kMostElements / 64)
      deepen(*best, best_m, Depth::kExhaustive);
  }

  const Configuration& kernel_;
  std::vector<VectorRows>& vectors_;
};

}  // namespace

void choose_rows(const Configuration& kernel, std::vector<VectorRows>& vectors) {
  RowChooser(kernel, vectors).run();
}

std::vector<std::int64_t> running_order(std::vector<std::int64_t> rising, Shape shape) {
  if (Random(shape.n).fork(shape.k).one_in(2)) std::ranges::reverse(rising);
  // Every other one on the way out, and the rest on the way back.
  std::vector<std::int64_t> order(rising.size());
  for (std::size_t i = 0; i < rising.size(); ++i)
    order[i % 2 == 0 ? i / 2 : rising.size() - 1 - i / 2] = rising[i];
  return order;
}

}  // namespace gemmgate
