#include <set>

#include "harness/paths/surveyor.hpp"
#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/derive.hpp"
#include "workflows/patterns_for.hpp"
#include "workflows/planning.hpp"

namespace gemmgate::test {
namespace {

Configuration tiled(Shape tile) {
  Configuration kernel{.name = "kernel"};
  kernel.m.tile = tile.m;
  kernel.n.tile = tile.n;
  kernel.k.tile = tile.k;
  complete(kernel);
  return kernel;
}

GatePlan plan_on(const Configuration& kernel, const std::vector<VectorRequest>& requests) {
  return plan_gate_on(nullptr, {kernel}, vectors_from(requests));
}

std::set<std::int64_t> rows_of(const GatePlan& plan, const VectorRequest& request) {
  std::set<std::int64_t> rows;
  for (const Case& each : plan.kernel_plans[0].cases.at(describe(request).id)) rows.insert(each.m);
  return rows;
}

// The shapes of the cases that run when the configuration gets vectors of its own.
std::vector<Shape> own_shapes(const Configuration& kernel) {
  const GatePlan plan = plan_gate(nullptr, {kernel}, {});
  std::vector<Shape> shapes;
  for (const auto& [vector, cases] : plan.by_vector()) {
    for (const Case& each : cases) {
      if (each.skip_reason.empty())
        shapes.push_back(with_size(vector->problem.shape, &Shape::m, each.m));
    }
  }
  return shapes;
}

TEST_CASE("every vector runs at its own M and at the tile's edges, and one at every small M") {
  const VectorRequest dense{{{300, 64, 4096}}, &kDense};
  const VectorRequest normal{{{300, 64, 4096}}, &kNormal};
  const GatePlan plan = plan_on(tiled({64, 64, 64}), {dense, normal});
  CHECK(std::ranges::includes(rows_of(plan, normal), std::set{1, 63, 64, 65, 127, 128, 129, 300}));
  CHECK(rows_of(plan, normal).size() <= 9);
  for (int m = 1; m <= 65; ++m) CHECK(rows_of(plan, dense).contains(m));
}

TEST_CASE("every small M is tried up to a switch that lies beyond the tile") {
  Configuration kernel = tiled({16, 64, 64});
  kernel.m.switches = {100};
  const VectorRequest dense{{{300, 64, 4096}}, &kDense};
  const std::set<std::int64_t> rows = rows_of(plan_on(kernel, {dense}), dense);
  for (int m = 1; m <= 101; ++m) CHECK(rows.contains(m));
}

TEST_CASE("a vector that shows the order of a sum gets a repeat at every edge of M") {
  const VectorRequest dense{{{300, 64, 4096}}, &kDense};
  const VectorRequest order{{{300, 64, 4096}}, &kOrder};
  const GatePlan plan = plan_on(tiled({64, 64, 64}), {dense, order});
  std::set<std::int64_t> repeated;
  for (const Case& each : plan.kernel_plans[0].cases.at(describe(order).id)) {
    if (each.depth >= Depth::kFull) repeated.insert(each.m);
  }
  CHECK(std::ranges::includes(repeated, std::set{1, 63, 64, 65, 127, 128, 129, 300}));
}

TEST_CASE("M grows as well as shrinks from one case to the next") {
  const VectorRequest dense{{{300, 64, 128}}, &kDense};
  const GatePlan plan = plan_on(tiled({64, 64, 64}), {dense});
  const std::vector<Case>& cases = plan.kernel_plans[0].cases.at(describe(dense).id);
  CHECK(!std::ranges::is_sorted(cases, std::less<>(), &Case::m));
  CHECK(!std::ranges::is_sorted(cases, std::greater<>(), &Case::m));
}

TEST_CASE("limits move the edges, and a shape outside them is a skip with a reason") {
  Configuration kernel = tiled({16, 64, 64});
  kernel.m = {.min = 8, .max = 64, .multiple = 8, .tile = 16};
  kernel.k.multiple = 128;
  const VectorRequest taken{{{300, 64, 128}}, &kNormal};
  const VectorRequest refused{{{300, 64, 96}}, &kNormal};
  const GatePlan plan = plan_on(kernel, {taken, refused});
  CHECK(std::ranges::includes(rows_of(plan, taken), std::set{8, 16, 24, 64}));
  for (const std::int64_t m : rows_of(plan, taken)) CHECK(kernel.m.accepts(m));
  const std::vector<Case>& skipped = plan.kernel_plans[0].cases.at(describe(refused).id);
  REQUIRE(skipped.size() == 1);
  CHECK(skipped[0].skip_reason == "K = 96 is not a multiple of 128");
}

TEST_CASE("a configuration's own vectors reach each of its edges") {
  std::vector kernels{tiled({16, 32, 64}), tiled({256, 128, 128}), tiled({0, 0, 0})};
  kernels[0].splits = 4;
  kernels[1].k.multiple = 128;
  kernels[1].n.multiple = 16;
  kernels[2].m.switches = {20};
  kernels[2].n.switches = {1000};
  kernels[2].k.switches = {2048};
  for (const Configuration& kernel : kernels) {
    const std::vector<Shape> shapes = own_shapes(kernel);
    REQUIRE(edges_of(kernel).size() > 10);
    for (const Edge& edge : edges_of(kernel)) {
      INFO(edge.name);
      CHECK(std::ranges::any_of(shapes,
                                [&](Shape shape) { return edge.reached_by(shape.*edge.axis); }));
    }
    REQUIRE(large_edges_of(kernel).size() == 6);
    for (const LargeEdge& edge : large_edges_of(kernel)) {
      INFO(edge.name);
      CHECK(std::ranges::any_of(shapes, edge.reached_by));
    }
  }
}

// The sizes in the next two tests are those of docs/paths.md. Taken from edges_of(), they would
// hide an edge that it has lost.
TEST_CASE("wide runs where N, and where K, has most of a tile left after a full one") {
  constexpr Shape kTile{32, 64, 128};
  const GatePlan plan = plan_gate(nullptr, {tiled(kTile)}, {});
  for (const Axis axis : {&Shape::n, &Shape::k}) {
    const std::int64_t tile = kTile.*axis;
    CAPTURE(letter_of(axis));
    CHECK(std::ranges::any_of(plan.source.vectors, [&](const VectorInfo& vector) {
      const std::int64_t size = vector.problem.shape.*axis;
      return vector.pattern == kWide.name && size > tile && size % tile > tile / 2;
    }));
  }
}

TEST_CASE("K has from one to eight tiles, with and without a part of another") {
  constexpr std::int64_t kTile = 64;
  const std::vector<Shape> shapes = own_shapes(tiled({32, 32, kTile}));
  for (std::int64_t tiles = 1; tiles <= 8; ++tiles) {
    for (const bool has_part : {false, true}) {
      CAPTURE(tiles, has_part);
      CHECK(std::ranges::any_of(shapes, [&](Shape shape) {
        return shape.k / kTile == tiles && (shape.k % kTile != 0) == has_part;
      }));
    }
  }
}

TEST_CASE("readback runs with a row for each of the 256 codes of an activation") {
  const GatePlan plan = plan_gate(nullptr, {tiled({16, 32, 64})}, {});
  std::int64_t most_rows = 0;
  for (const auto& [vector, cases] : plan.by_vector()) {
    if (vector->pattern != kReadback.name) continue;
    for (const Case& each : cases)
      most_rows = std::max(most_rows, std::min(each.m, vector->problem.shape.m));
  }
  CHECK(most_rows >= 256);
}

// Such a branch may pass another count of splits, which must then meet a K that it does not divide.
TEST_CASE("a branch that launches the same kernel gets a count of K tiles that few splits divide") {
  constexpr std::int64_t kTile = 64;
  const auto takes_branch = [](Shape shape) { return shape.m > 500 && shape.n > 500; };
  const DryRuns runs{[&](Shape shape, Trace& trace) {
    trace.branches.push_back(takes_branch(shape) ? 1 : 2);
    trace.work.push_back({.kernel = "kernel", .grid = {1, 1, 1}, .block = {32, 1, 1}});
  }};
  Surveyor surveyor(tiled({16, 16, kTile}), runs, /*on_gpu=*/false, /*only_affordable=*/false);
  std::set<std::int64_t> tile_counts;
  for (const Target& target : surveyor.answer({}).targets) {
    if (takes_branch(target.shape)) tile_counts.insert(ceil_div(target.shape.k, kTile));
  }
  for (std::int64_t splits = 2; splits <= 8; ++splits) {
    CAPTURE(splits, tile_counts);
    CHECK(std::ranges::any_of(
        tile_counts, [&](std::int64_t tiles) { return tiles > splits && tiles % splits != 0; }));
  }
}

TEST_CASE("a table row or a branch gets dense, wide and order") {
  const Target branch{.shape = {33, 72, 640}, .purpose = Target::Purpose::kBranch};
  const std::vector<VectorRequest> requests = derive_requests(tiled({16, 32, 64}), {branch}, 0);
  for (const Pattern* pattern : {&kDense, &kWide, &kOrder}) {
    INFO(pattern->name);
    CHECK(std::ranges::count(requests, pattern, &VectorRequest::pattern) == 1);
  }
}

TEST_CASE("a large bias is tried on kernels that add one, if their output has the range for it") {
  const auto gets_large_bias = [](const char* bias, const char* output) {
    Configuration kernel{.name = "kernel", .output = output, .bias = bias};
    complete(kernel);
    return std::ranges::count(patterns_for(kernel), &kLargeBias) > 0;
  };
  CHECK(gets_large_bias("bf16", "bf16"));
  CHECK(gets_large_bias("f32", "f32"));
  CHECK_FALSE(gets_large_bias("f32", "f16"));
  CHECK_FALSE(gets_large_bias("", "bf16"));
}

TEST_CASE("a large vector is one case, and a kernel's limits rule it out") {
  Configuration kernel = tiled({64, 64, 64});
  const GatePlan plan = plan_gate(nullptr, {kernel}, {});
  int large = 0;
  for (const auto& [vector, cases] : plan.by_vector()) {
    if (vector->rows() <= 1024 && vector->problem.shape.n * vector->problem.shape.k < 1 << 20)
      continue;
    ++large;
    CHECK(cases.size() == 1);
  }
  CHECK(large >= 4);
  kernel.m.max = kernel.n.max = kernel.k.max = 256;
  CHECK(large_edges_of(kernel).empty());
}

TEST_CASE("every declaration that allows many tiles gets a grid of them") {
  for (const std::int64_t most_m :
       {std::int64_t{8}, std::int64_t{320}, std::int64_t{512}, INT64_MAX}) {
    for (const std::int64_t most_n : {std::int64_t{512}, std::int64_t{4096}, INT64_MAX}) {
      for (const std::int64_t multiple : {1, 8, 32, 256}) {
        Configuration kernel = tiled({32, 32, 32});
        kernel.m.max = most_m;
        kernel.n.max = most_n;
        kernel.m.multiple = multiple <= most_m ? multiple : 1;
        kernel.n.multiple = multiple;
        if (most_m == 8 && most_n == 512) continue;  // 16 tiles at most
        INFO(most_m << " " << most_n << " " << multiple);
        const std::vector<LargeEdge> edges = large_edges_of(kernel);
        REQUIRE(!edges.empty());
        CHECK(edges.back().name.starts_with("a grid of"));
        for (const LargeEdge& edge : edges)
          CHECK((kernel.accepts(edge.example) && edge.reached_by(edge.example)));
      }
    }
  }
}

TEST_CASE("a long least K leaves the large edges out, and they stay known") {
  Configuration kernel = tiled({128, 128, 128});
  kernel.k.min = kernel.k.max = 65536;
  CHECK(large_edges_of(kernel).size() == 6);
  for (const Shape shape : own_shapes(kernel)) CHECK(shape.products() <= 2e10);
}

TEST_CASE("outputs beyond f16's range are tried on kernels that write bf16, and on no others") {
  Configuration kernel = tiled({64, 64, 64});
  const VectorRequest large{{{65, 72, 128}}, &kLarge};
  const std::vector<VectorInfo> own = plan_gate(nullptr, {kernel}, {}).source.vectors;
  CHECK(std::ranges::count(own, kLarge.name, &VectorInfo::pattern) == 1);
  CHECK(reason_to_skip(kernel, describe(large), 65).empty());
  kernel.output = "f16";
  CHECK(reason_to_skip(kernel, describe(large), 65) == "`large` is not for f16 outputs");
}

TEST_CASE("a declaration that makes no sense is refused by name") {
  const auto completed = [](Configuration kernel) { complete(kernel); };
  CHECK_THROWS_WITH(completed({.name = "k", .weights = "int5"}),
                    ContainsSubstring("configuration 'k': unknown weight format 'int5'"));
  CHECK_THROWS_WITH(completed({.name = "k", .layout = "fragment"}),
                    ContainsSubstring("no fragment layout"));
  CHECK_THROWS_WITH(completed({.name = "k", .m = {.min = 9, .max = 15, .multiple = 8}}),
                    ContainsSubstring("accepts no M"));
  CHECK_THROWS_WITH(completed({.name = "k", .tolerance = NAN}), ContainsSubstring("tolerance"));
}

}  // namespace
}  // namespace gemmgate::test
