// Seeded properties of the search for paths, on random dispatchers.
#include <algorithm>
#include <cstdlib>

#include "tests/core/helpers.hpp"
#include "tests/core/random_dispatcher.hpp"

namespace gemmgate::test {
namespace {

// `ctest -C full` runs more.
const std::uint64_t kSeeds = std::getenv("GEMMGATE_MANY_SEEDS") != nullptr ? 24 : 6;

Configuration undeclared(std::uint64_t seed) {
  Configuration kernel{.name = std::to_string(seed)};
  complete(kernel);
  return kernel;
}

// The kernels that the planned cases would launch, by the dispatcher's own word.
std::set<std::string> kernels_reached(const Configuration& kernel) {
  RandomDispatchers subject;
  const RandomDispatcher dispatcher(std::stoull(kernel.name));
  const GatePlan plan = plan_gate(&subject, {kernel}, {});
  std::set<std::string> reached;
  for (const auto& [vector, cases] : plan.by_vector()) {
    for (const Case& each : cases) {
      if (each.skip_reason.empty())
        reached.insert(dispatcher.kernel_at(with_size(vector->problem.shape, &Shape::m, each.m)));
    }
  }
  reached.erase("");
  return reached;
}

using Declaration = std::function<void(Configuration&)>;

std::vector<Declaration> true_declarations(const Configuration& truth, Random& random) {
  std::vector<Declaration> all;
  for (const auto extent : {&Configuration::m, &Configuration::n, &Configuration::k}) {
    const Extent limit = truth.*extent;
    const std::int64_t tile = std::int64_t{16} << random.between(0, 4);
    all.emplace_back([=](Configuration& kernel) {
      (kernel.*extent).min = limit.min;
      (kernel.*extent).max = limit.max;
    });
    all.emplace_back([=](Configuration& kernel) { (kernel.*extent).multiple = limit.multiple; });
    all.emplace_back([=](Configuration& kernel) { (kernel.*extent).switches = limit.switches; });
    all.emplace_back([=](Configuration& kernel) { (kernel.*extent).tile = tile; });
  }
  for (int last = std::ssize(all) - 1; last > 0; --last)
    std::swap(all[last], all[random.between(0, last)]);
  return all;
}

TEST_CASE("declaring one more true thing never loses a path") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    Configuration kernel = undeclared(seed);
    std::set<std::string> before = kernels_reached(kernel);
    int count = 0;
    for (const Declaration& declare : true_declarations(RandomDispatcher(seed).limits, random)) {
      declare(kernel);
      const std::set<std::string> after = kernels_reached(kernel);
      CAPTURE(seed, ++count, before, after);
      CHECK(std::ranges::includes(after, before));
      before = after;
    }
    CHECK(before.size() >= 3);
  }
}

TEST_CASE("with no switch declared, the plan reaches each kernel that the switches lead to") {
  for (std::uint64_t seed = 0; seed < 4 * kSeeds; ++seed) {
    const RandomDispatcher dispatcher(seed);
    // Every kind of size that the dispatcher tells apart, crossed with every other.
    std::array<std::set<std::int64_t>, 3> sizes;
    for (const Axis axis : kAxes) {
      const Extent& extent = extent_of(dispatcher.limits, axis);
      std::vector<std::int64_t> starts = extent.switches;
      starts.push_back(extent.min);
      for (const std::int64_t start : starts) {
        for (std::int64_t steps = 0; steps <= 16; ++steps)
          sizes[index_of(axis)].insert(extent.nearest(start + steps * extent.multiple));
      }
    }
    Configuration kernel = dispatcher.limits;
    kernel.name = std::to_string(seed);
    kernel.m.switches = kernel.n.switches = kernel.k.switches = {};
    complete(kernel);
    std::set<std::string> reachable;
    for (const std::int64_t m : sizes[0]) {
      for (const std::int64_t n : sizes[1]) {
        for (const std::int64_t k : sizes[2]) reachable.insert(dispatcher.kernel_at({m, n, k}));
      }
    }
    CAPTURE(seed);
    CHECK(kernels_reached(kernel) == reachable);
  }
}

using CaseKey = std::tuple<std::string, std::string, std::int64_t, Depth, int>;

std::multiset<CaseKey> cases_of(const std::vector<VectorPlan>& plan) {
  std::multiset<CaseKey> all;
  for (const auto& [vector, cases] : plan) {
    for (const Case& each : cases)
      all.insert({each.kernel->name, vector->id, each.m, each.depth, each.path});
  }
  return all;
}

TEST_CASE("shards and filters do not change a configuration's cases") {
  for (std::uint64_t seed = 0; seed < kSeeds; seed += 3) {
    CAPTURE(seed);
    RandomDispatchers subject;
    std::vector<Configuration> kernels;
    for (const std::uint64_t each : {seed, seed + 1, seed + 2}) {
      kernels.push_back(RandomDispatcher(each).limits);
      kernels.back().name = std::to_string(each);
      complete(kernels.back());
    }
    const GatePlan whole = plan_gate(&subject, kernels, {.seed = seed});
    const std::multiset<CaseKey> expected = cases_of(whole.by_vector());
    REQUIRE(expected.size() > 300);

    std::multiset<CaseKey> one_by_one;
    for (const Configuration& kernel : kernels)
      one_by_one.merge(cases_of(plan_gate(&subject, {kernel}, {.seed = seed}).by_vector()));
    CHECK(one_by_one == expected);

    std::multiset<CaseKey> in_shards;
    const int count = Random(seed).between(2, 5);
    for (int index = 1; index <= count; ++index) {
      const GatePlan again = plan_gate(&subject, kernels, {.seed = seed});
      std::vector<VectorPlan> shard = again.by_vector();
      keep_shard(shard, {index, count});
      in_shards.merge(cases_of(shard));
    }
    CHECK(in_shards == expected);

    std::multiset<CaseKey> on_wide = expected;
    std::erase_if(on_wide, [](const CaseKey& key) {
      return std::get<1>(key).find("-wide-") == std::string::npos;
    });
    const Selection wide{.vector_globs = {"*-wide-*"}, .seed = seed};
    CHECK(cases_of(plan_gate(&subject, kernels, wide).by_vector()) == on_wide);
  }
}

}  // namespace
}  // namespace gemmgate::test
