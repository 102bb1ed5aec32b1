#include <set>

#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "tests/core/helpers.hpp"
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
