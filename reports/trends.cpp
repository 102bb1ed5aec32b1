#include "reports/trends.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace gemmgate {

void RunRecords::add(const Run& run) {
  Record record{{run.started, run.subject.hash}, run.id, run.subject.device, run.seconds};
  std::map<std::string_view, std::string_view> vector_hashes;
  for (const VectorRecord& vector : run.vectors) vector_hashes[vector.id] = vector.hash;
  std::set<std::string_view> repeatable;
  for (const Configuration& kernel : run.subject.configurations) {
    if (kernel.repeatable) repeatable.insert(kernel.name);
  }
  record.cases.reserve(run.results.size());
  for (const CaseResult& result : run.results) {
    record.night.tally.add(result);
    if (result.verdict == Verdict::kSkip) continue;
    Sighting sighting{result.id(), result.kernel, result.verdict == Verdict::kFail};
    if (!result.output_hash.empty() && repeatable.contains(result.kernel)) {
      sighting.output_hash = result.output_hash;
      sighting.vector_hash = vector_hashes[result.vector];
    }
    record.cases.push_back(&*sightings_.insert(std::move(sighting)).first);
  }
  records_.push_back(std::move(record));
}

Trends find_trends(const Run& run, const RunRecords& earlier) {
  using Record = RunRecords::Record;
  std::vector<const Record*> records;
  for (const Record& each : earlier.all()) {
    // A history folder may already hold this very run, and later ones.
    const std::string& started = each.night.started;
    const bool same = started == run.started && each.id == run.id && each.seconds == run.seconds;
    if (!same && started <= run.started) records.push_back(&each);
  }
  if (records.empty()) return {};
  std::ranges::stable_sort(records, {}, [](const Record* each) { return each->night.started; });
  RunRecords own;
  own.add(run);
  records.push_back(&own.all().front());

  // The last verdict on a case, and its last output, which is older if the kernel crashed since.
  struct LastSeen {
    bool failed = false;
    const RunRecords::Sighting* output = nullptr;
    const Record* record = nullptr;  // of that output
  };
  Trends trends;
  std::unordered_map<std::string_view, LastSeen> last_seen;
  std::map<std::string, Trends::BitChange> changes;
  for (const Record* record : records) {
    trends.nights.push_back(record->night);
    std::map<std::string, Trends::BitChange> tonight;
    for (const RunRecords::Sighting* now : record->cases) {
      LastSeen& seen = last_seen[now->id];
      if (record == records.back() && now->failed != seen.failed)
        (now->failed ? trends.new_failures : trends.fixed).push_back(now->id);
      seen.failed = now->failed;
      if (now->output_hash.empty()) continue;

      const LastSeen before = std::exchange(seen, {now->failed, now, record});
      if (before.output == nullptr || before.output->vector_hash != now->vector_hash ||
          before.output->output_hash == now->output_hash)
        continue;
      const Trends::BitChange change{now->kernel, record->night.started, now->id, 0,
                                     before.record->device != record->device};
      ++tonight.try_emplace(now->kernel, change).first->second.cases;
    }
    changes.merge(tonight);  // keeps the earlier of two
  }
  for (const auto& [kernel, change] : changes) trends.bit_changes.push_back(change);
  return trends;
}

}  // namespace gemmgate
