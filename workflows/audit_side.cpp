#include "workflows/audit_side.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "reports/reports.hpp"

namespace gemmgate {

AuditSide::AuditSide(const Installation& installation, const Path& path,
                     const AuditOptions& options)
    : path_(path) {
  if (may_be_results(path)) {
    record_ = read_results(path);
    if (!record_->stopped.empty() || record_->is_shard())
      fail("{} holds an incomplete run or one shard, which cannot be a side of an audit",
           path.string());
    for (const CaseResult& result : record_->results)
      recorded_[{result.vector, result.kernel}][result.m] = &result;
    return;
  }
  require_readable(path);
  PluginChoice choice = options.how;
  choice.path = path;
  subject_ = installation.open(choice);
  replay_.emplace(*subject_, options.gate.selection.demands);
}

bool AuditSide::has_run(const std::string& kernel) const {
  return record_ && std::ranges::any_of(record_->results, [&](const CaseResult& result) {
           return result.kernel == kernel && result.verdict != Verdict::kSkip;
         });
}

std::vector<std::int64_t> AuditSide::recorded_m(const std::string& vector,
                                                const std::string& kernel) const {
  std::vector<std::int64_t> rows;
  if (const auto found = recorded_.find({vector, kernel}); found != recorded_.end()) {
    for (const auto& [m, result] : found->second) {
      if (result->skip != Skip::kNotAccepted) rows.push_back(m);
    }
  }
  return rows;
}

void AuditSide::use(const VectorRecord& vector, const Judge* judge) {
  if (replay_) {
    vector_ = &judge->vector().info;
    return replay_->use(*judge);
  }
  const auto own = std::ranges::find(record_->vectors, vector.id, &VectorRecord::id);
  if (own != record_->vectors.end() && own->hash != vector.hash) {
    fail("{} was made with other data in its vector {}; name that run's file with --vectors",
         path_.string(), vector.id);
  }
}

Replayed AuditSide::run(const Configuration* kernel, const VectorRecord& vector, const Case& each) {
  const std::int64_t m = each.m;
  if (kernel == nullptr) return {};
  if (record_) {
    const auto& cases = recorded_[{vector.id, kernel->name}];
    if (cases.contains(m)) return {*cases.at(m)};
    return {{.kernel = kernel->name,
             .vector = vector.id,
             .m = m,
             .reason = "it is not in " + path_.string(),
             .skip = Skip::kNotAccepted}};
  }
  return replay_->run({kernel, m, each.depth, reason_to_skip(*kernel, *vector_, m), each.path});
}

}  // namespace gemmgate
