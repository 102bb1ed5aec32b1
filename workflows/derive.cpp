// Every vector is replayed through every configuration of its format, so a shape is added only for
// an edge that the shapes so far do not reach, and each takes an edge of N and one of K at once.
#include "workflows/derive.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "harness/plan/plan.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate {
namespace {

// Products in one launch. They keep the vectors quick on the emulator.
constexpr double kTypicalProducts = 6e6;
constexpr double kEdgeProducts = 2e7;
constexpr double kDispatcherProducts = 2e9;
constexpr std::int64_t kAllCodes = 256;  // the rows that `readback` needs for every activation code
constexpr std::int64_t kStoredRows = 37;  // a prime, so that no misplaced tile meets equal rows

class Deriver {
 public:
  Deriver(const Configuration& kernel, std::vector<VectorRequest>& requests)
      : kernel_(kernel), requests_(requests), edges_(edges_of(kernel)) {}

  void run() {
    add_all_patterns();
    add_row_edges();
    std::vector<Edge> columns = unreached(&Shape::n);
    std::vector<Edge> depths = unreached(&Shape::k);
    while (!columns.empty() || !depths.empty()) {
      // The widest N with the shortest K, and so on, which keeps their products small.
      const std::int64_t k =
          depths.empty() ? short_k() : std::ranges::min(depths, {}, &Edge::example).example;
      const std::int64_t n = columns.empty()
                                 ? kernel_.n.nearest(k > 2048 ? 24 : 72)
                                 : std::ranges::max(columns, {}, &Edge::example).example;
      const Shape shape{rows_for(n, k, kEdgeProducts), n, k};
      add(shape, kDense);
      add(shape, kWide);
      columns = unreached(&Shape::n);
      depths = unreached(&Shape::k);
    }
    add_switch_crossings();
  }

  // Rows that repeat make a vector small, and give it a single case.
  void add_large_edges() {
    for (const LargeEdge& edge : large_edges_of(kernel_)) {
      const auto reaches = [&](const VectorRequest& request) {
        Shape shape = request.problem.shape;
        shape.m = kernel_.m.at_most(std::max(shape.m, request.repeat_to));
        return kernel_.takes_formats(request.problem) && kernel_.accepts(shape) &&
               edge.reached_by(shape);
      };
      if (!edge.is_affordable() || std::ranges::any_of(requests_, reaches)) continue;
      const auto [m, n, k] = edge.example;
      requests_.push_back({kernel_.problem({std::min(m, kStoredRows), n, k}), &kDense, 0, m});
    }
  }

 private:
  bool accepts(const VectorRequest& request) const {
    const Shape shape = request.problem.shape;
    return kernel_.takes_formats(request.problem) && kernel_.m.at_most(shape.m) > 0 &&
           kernel_.n.accepts(shape.n) && kernel_.k.accepts(shape.k);
  }

  template <class Wanted>
  bool has(const Pattern& pattern, Wanted wanted) const {
    return std::ranges::any_of(requests_, [&](const VectorRequest& request) {
      return request.pattern == &pattern && accepts(request) && wanted(request.problem.shape);
    });
  }

  std::vector<Edge> unreached(std::int64_t Shape::* axis) const {
    std::vector<Edge> edges;
    for (const Edge& edge : edges_) {
      if (edge.axis == axis &&
          !has(kDense, [&](Shape shape) { return edge.reached_by(shape.*axis); }))
        edges.push_back(edge);
    }
    return edges;
  }

  void add(Shape shape, const Pattern& pattern) {
    requests_.push_back({kernel_.problem(shape), &pattern});
  }

  std::int64_t short_k() const {
    return kernel_.k.nearest(kernel_.k.tile > 0 ? 2 * kernel_.k.tile : 128);
  }
  std::int64_t ragged_n() const {
    return kernel_.n.nearest(std::max<std::int64_t>(kernel_.n.tile, 64) + 8);
  }

  // A dispatcher's other kernels have edges in N and K too, so its rows pass its last switch.
  std::int64_t rows_for(std::int64_t n, std::int64_t k, double budget) const {
    const std::int64_t last_switch =
        kernel_.m.switches.empty() ? 0 : std::ranges::max(kernel_.m.switches);
    const std::int64_t wanted = kernel_.m.nearest(
        std::max({kernel_.m.tile > 0 ? kernel_.m.tile : 64, last_switch, std::int64_t{32}}) + 1);
    std::int64_t rows = kernel_.m.nearest(5);
    for (const std::int64_t m :
         {kernel_.m.nearest(17), kernel_.m.nearest(33), kernel_.m.nearest(65), wanted}) {
      if (m <= wanted && Shape{m, n, k}.products() <= budget) rows = std::max(rows, m);
    }
    const std::int64_t past_switch = kernel_.m.nearest(last_switch + 1);
    return Shape{past_switch, n, k}.products() <= kDispatcherProducts ? std::max(rows, past_switch)
                                                                      : rows;
  }

  // With several slabs for each split, so that `order` tells split counts apart.
  void add_all_patterns() {
    const std::int64_t k = kernel_.k.nearest(
        std::clamp<std::int64_t>((kernel_.splits + 1) * kernel_.k.tile, 640, 4096));
    const Shape typical{rows_for(ragged_n(), k, kTypicalProducts), ragged_n(), k};
    for (const Pattern* pattern : patterns_for(kernel_)) {
      const std::int64_t least_k = pattern == &kOrder ? k : std::min(k, kernel_.k.nearest(640));
      const std::int64_t least_m = kernel_.m.switches.empty() ? 1 : typical.m;
      if (!has(*pattern, [&](Shape shape) {
            return shape.k >= least_k && shape.m >= least_m &&
                   shape.n >= std::min<std::int64_t>(typical.n, 16);
          }))
        add(typical, *pattern);
    }
    const Shape all_codes{kernel_.m.nearest(kAllCodes), ragged_n(), short_k()};
    if (!has(kReadback, [&](Shape shape) { return shape.m >= all_codes.m; }))
      add(all_codes, kReadback);
  }

  void add_row_edges() {
    const std::vector<std::int64_t> sizes = edge_sizes(kernel_.m);
    const std::int64_t m = std::min(sizes.back(), kLargestExtent);
    for (const Pattern* pattern : {&kDense, &kWide}) {
      if (!has(*pattern, [&](Shape shape) { return shape.m >= m; }))
        add({m, ragged_n(), short_k()}, *pattern);
    }
    // Full tiles in M and in N at once, which is where fast paths are taken.
    const std::int64_t n = kernel_.n.nearest(kernel_.n.tile > 0 ? 2 * kernel_.n.tile : 256);
    const std::int64_t rows = kernel_.m.nearest((kernel_.m.tile > 0 ? kernel_.m.tile : 256) + 1);
    const auto full = [&](Shape shape) {
      return shape.m >= rows && shape.n % std::max<std::int64_t>(n / 2, 1) == 0;
    };
    for (const Pattern* pattern : {&kDense, &kWide, &kTies}) {
      if (!has(*pattern, full)) add({rows, n, short_k()}, *pattern);
    }
  }

  // A dispatcher may choose by N and K together, so each pair of sides gets a shape.
  void add_switch_crossings() {
    for (const std::int64_t n_switch : kernel_.n.switches) {
      for (const std::int64_t k_switch : kernel_.k.switches) {
        const std::int64_t n = kernel_.n.nearest(n_switch + 1);
        const std::int64_t k = kernel_.k.nearest(k_switch + 1);
        if (!has(kDense, [&](Shape shape) { return shape.n >= n && shape.k >= k; }))
          add({rows_for(n, k, kEdgeProducts), n, k}, kDense);
      }
    }
  }

  const Configuration& kernel_;
  std::vector<VectorRequest>& requests_;
  std::vector<Edge> edges_;
};

}  // namespace

std::vector<VectorRequest> derive_requests(const std::vector<Configuration>& kernels,
                                           std::uint64_t seed) {
  std::vector<VectorRequest> requests;
  for (const Configuration& kernel : kernels) Deriver(kernel, requests).run();
  // The largest tiles first, because their grids mostly serve the smaller ones too.
  std::vector<Configuration> by_tile = kernels;
  std::ranges::stable_sort(by_tile, std::greater<>(), [](const Configuration& kernel) {
    return static_cast<double>(kernel.m.tile) * kernel.n.tile;
  });
  for (const Configuration& kernel : by_tile) Deriver(kernel, requests).add_large_edges();
  for (VectorRequest& request : requests) request.seed = seed;
  return complete_requests(requests);
}

void add_requests_at(const Problem& problem, const std::vector<const Pattern*>& patterns,
                     std::uint64_t seed, std::vector<VectorRequest>& requests) {
  require_memory(problem.operand_bytes() + 12.0 * problem.shape.m * problem.shape.n,
                 "shape " + to_string(problem.shape));
  for (const Pattern* pattern : patterns.empty() ? default_patterns(*problem.weights) : patterns)
    requests.push_back({problem, pattern, seed});
}

}  // namespace gemmgate
