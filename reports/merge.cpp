#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "harness/verdict/known_failures.hpp"
#include "reports/reports.hpp"

namespace gemmgate {
namespace {

bool same_entry(const KnownFailure& one, const KnownFailure& other) {
  return std::tie(one.kernel, one.vector, one.m, one.checks, one.causes, one.expires) ==
         std::tie(other.kernel, other.vector, other.m, other.checks, other.causes, other.expires);
}

// What tells two runs apart; empty for shards of the same run.
std::string_view difference(const Run& one, const Run& other) {
  if (one.subject.code_hashes() != other.subject.code_hashes()) return "plug-in or libraries";
  if (one.shards != other.shards) return "number of shards";
  if (one.id != other.id) return "vectors, cases, options or --run-id";
  if (!std::ranges::equal(one.known_failures, other.known_failures, same_entry))
    return "known failures";
  return "";
}

void check_shards(const std::vector<Run>& shards, const std::vector<Path>& names) {
  const Run& first = shards.front();
  std::map<int, std::size_t> places;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Run& shard = shards[i];
    if (shard.never_started()) fail("{} holds no results: {}", names[i].string(), shard.stopped);
    if (const std::string_view what = difference(shard, first); !what.empty()) {
      fail("{} comes from another run than {}: not the same {}", names[i].string(),
           names[0].string(), what);
    }
    const auto [place, added] = places.try_emplace(shard.shard, i);
    if (!added)
      fail("{} and {} are both shard {} of {}", names[place->second].string(), names[i].string(),
           shard.shard, shard.shards);
  }
  std::vector<std::int64_t> missing;
  for (int index = 1; index <= first.shards; ++index) {
    if (!places.contains(index)) missing.push_back(index);
  }
  if (!missing.empty()) fail("shard {} of {} is missing", as_ranges(missing), first.shards);
}

// A run's id cannot cover vectors that come without checksums, so their hashes are compared here.
void add_vectors(const Run& shard, std::map<std::string, VectorRecord>& vectors) {
  for (const VectorRecord& vector : shard.vectors) {
    if (vectors.try_emplace(vector.id, vector).first->second.hash != vector.hash)
      fail("shard {} comes from another run: its vector {} has other data", shard.shard, vector.id);
  }
}

// A shard that stopped has no coverage, and then the whole has none.
void add_coverage(const Run& shard, std::optional<ProbedCode>& merged) {
  if (!shard.coverage) merged.reset();
  if (!merged) return;
  const auto probe_count = [](const ProbedFunction& function) { return function.probes.size(); };
  const std::vector<ProbedFunction>& functions = shard.coverage->functions;
  if (!std::ranges::equal(functions, merged->functions, {}, probe_count, probe_count))
    fail("shard {} has the coverage of other code", shard.shard);
  for (std::size_t i = 0; i < functions.size(); ++i) {
    for (std::size_t j = 0; j < functions[i].probes.size(); ++j)
      merged->functions[i].probes[j].reached |= functions[i].probes[j].reached;
  }
}

// The order of a run in one piece.
void sort_results(Run& run) {
  std::unordered_map<std::string_view, std::size_t> kernel_order;
  for (const Configuration& kernel : run.subject.configurations)
    kernel_order.emplace(kernel.name, kernel_order.size());
  const auto place = [&](const CaseResult& result) {
    const auto kernel = kernel_order.find(result.kernel);
    if (kernel == kernel_order.end()) fail("only some shards list the kernel {}", result.kernel);
    return std::tuple(std::string_view(result.vector), kernel->second, -result.m);
  };
  std::ranges::sort(run.results, {}, place);
  const auto twice = std::ranges::adjacent_find(run.results, {}, place);
  if (twice != run.results.end()) fail("case {} is in two shards", twice->id());
}

}  // namespace

Run merge_shards(std::vector<Run> shards, const std::vector<Path>& names) {
  check_shards(shards, names);
  if (shards.size() == 1) return std::move(shards.front());
  std::ranges::sort(shards, {}, &Run::shard);
  std::map<std::string, VectorRecord> vectors;
  std::set<std::string> devices;
  std::vector<std::string> stops;
  for (const Run& shard : shards) {
    add_vectors(shard, vectors);
    devices.insert(shard.subject.device);
    if (!shard.stopped.empty()) stops.push_back(strfmt("shard {}: {}", shard.shard, shard.stopped));
  }
  const bool failed_fast =
      !stops.empty() && std::ranges::count(shards, true, &Run::failed_fast) == std::ssize(stops);
  Run merged = std::move(shards.front());
  merged.failed_fast = failed_fast;
  merged.shards = 1;
  merged.stopped = join(stops, "; ");
  merged.vectors.clear();
  for (auto& [id, vector] : vectors) merged.vectors.push_back(std::move(vector));
  for (Run& shard : std::span(shards).subspan(1)) {
    merged.started = std::min(merged.started, shard.started);
    merged.seconds = std::max(merged.seconds, shard.seconds);
    merged.planned += shard.planned;
    add_coverage(shard, merged.coverage);
    for (const std::string& warning : shard.warnings) {
      if (std::ranges::count(merged.warnings, warning) == 0) merged.warnings.push_back(warning);
    }
    std::ranges::move(shard.results, std::back_inserter(merged.results));
  }
  if (devices.size() > 1)
    merged.warnings.push_back("the shards ran on different devices: " +
                              join({devices.begin(), devices.end()}));
  sort_results(merged);
  mark_known_failures(merged);  // by one date, even if the shards began on two
  return merged;
}

}  // namespace gemmgate
