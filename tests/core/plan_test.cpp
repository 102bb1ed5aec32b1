#include <set>

#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "harness/plan/plan.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/derive.hpp"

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

std::set<std::int64_t> rows_of(const VectorPlan& plan) {
  std::set<std::int64_t> rows;
  for (const Case& each : plan.cases) rows.insert(each.m);
  return rows;
}

TEST_CASE("every vector runs at its own M and at the tile's edges, and one at every small M") {
  const std::vector kernels{tiled({64, 64, 64})};
  const std::vector vectors{describe({{{300, 64, 4096}}, &kDense}),
                            describe({{{300, 64, 4096}}, &kNormal})};
  const std::vector<VectorPlan> plan = plan_cases(kernels, vectors, {});
  CHECK(std::ranges::includes(rows_of(plan[1]), std::set{1, 63, 64, 65, 127, 128, 129, 300}));
  CHECK(rows_of(plan[1]).size() <= 9);
  for (int m = 1; m <= 65; ++m) CHECK(rows_of(plan[0]).contains(m));
}

TEST_CASE("limits move the edges, and a shape outside them is a skip with a reason") {
  std::vector kernels{tiled({16, 64, 64})};
  kernels[0].m = {.min = 8, .max = 64, .multiple = 8, .tile = 16};
  kernels[0].k.multiple = 128;
  const std::vector vectors{describe({{{300, 64, 128}}, &kNormal}),
                            describe({{{300, 64, 96}}, &kNormal})};
  const std::vector<VectorPlan> plan = plan_cases(kernels, vectors, {});
  CHECK(std::ranges::includes(rows_of(plan[0]), std::set{8, 16, 24, 64}));
  for (const std::int64_t m : rows_of(plan[0])) CHECK(kernels[0].m.accepts(m));
  REQUIRE(plan[1].cases.size() == 1);
  CHECK(plan[1].cases[0].skip_reason == "K = 96 is not a multiple of 128");
}

TEST_CASE("derived vectors reach every edge of each configuration") {
  std::vector kernels{tiled({16, 32, 64}), tiled({256, 128, 128}), tiled({0, 0, 0})};
  kernels[0].splits = 4;
  kernels[1].k.multiple = 128;
  kernels[1].n.multiple = 16;
  kernels[2].m.switches = {20};
  kernels[2].n.switches = {1000};
  kernels[2].k.switches = {2048};
  const std::vector<VectorRequest> requests = derive_requests(kernels);
  std::vector<VectorInfo> vectors(requests.size());
  std::ranges::transform(requests, vectors.begin(), describe);
  for (const Configuration& kernel : kernels) {
    std::vector<Shape> shapes;
    for (const VectorPlan& plan : plan_cases({kernel}, vectors, {})) {
      for (const Case& each : plan.cases) {
        if (each.skip_reason.empty())
          shapes.push_back({each.m, plan.vector->problem.shape.n, plan.vector->problem.shape.k});
      }
    }
    REQUIRE(edges_of(kernel).size() > 10);
    for (const Edge& edge : edges_of(kernel)) {
      INFO(edge.name);
      CHECK(std::ranges::any_of(shapes,
                                [&](Shape shape) { return edge.reached_by(shape.*edge.axis); }));
    }
    REQUIRE(large_edges_of(kernel).size() == 5);
    for (const LargeEdge& edge : large_edges_of(kernel)) {
      INFO(edge.name);
      CHECK(std::ranges::any_of(shapes, edge.reached_by));
    }
  }
}

TEST_CASE("a large vector is one launch, and a kernel's limits rule it out") {
  std::vector kernels{tiled({64, 64, 64})};
  int large = 0;
  for (const VectorRequest& request : derive_requests(kernels)) {
    if (request.repeat_to == 0) continue;
    ++large;
    const std::vector vectors{describe(request)};
    const std::vector<Case> cases = plan_cases(kernels, vectors, {})[0].cases;
    REQUIRE(cases.size() == 1);
    CHECK(cases[0].depth == Depth::kOnce);
  }
  CHECK(large == 6);  // five edges, and the long K has a companion
  kernels[0].m.max = kernels[0].n.max = kernels[0].k.max = 256;
  CHECK(large_edges_of(kernels[0]).empty());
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
          CHECK((kernel.accepts(edge.example) && edge.reached_by(edge.example) &&
                 edge.is_affordable()));
      }
    }
  }
}

TEST_CASE("a long least K leaves the large edges out, and they stay known") {
  Configuration kernel = tiled({128, 128, 128});
  kernel.k.min = kernel.k.max = 65536;
  CHECK(large_edges_of(kernel).size() == 5);
  for (const VectorRequest& request : derive_requests({kernel}))
    CHECK(request.problem.operand_bytes() < 1 << 25);
}

TEST_CASE("outputs beyond f16's range are tried on kernels that write bf16, and on no others") {
  std::vector kernels(2, tiled({64, 64, 64}));
  kernels[1].output = "f16";
  const std::vector<VectorRequest> requests = derive_requests(kernels);
  REQUIRE(std::ranges::count(requests, &kLarge, &VectorRequest::pattern) == 1);
  const std::vector vectors{
      describe(*std::ranges::find(requests, &kLarge, &VectorRequest::pattern))};
  const std::vector<VectorPlan> plan = plan_cases(kernels, vectors, {});
  for (const Case& each : plan[0].cases)
    CHECK(each.skip_reason.empty() == (each.kernel->output == "bf16"));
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
