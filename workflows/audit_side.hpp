// One side of an audit: a plug-in that runs, or the record of one that ran.
#pragma once

#include "workflows/audit.hpp"

namespace gemmgate {

class AuditSide {
 public:
  AuditSide(const Installation& installation, const Path& path, const AuditOptions& options);

  const SubjectInfo& info() const { return record_ ? record_->subject : subject_->info(); }
  /// Exactly one of these two is null.
  const Run* record() const { return record_ ? &*record_ : nullptr; }
  PluginSubject* subject() const { return subject_.get(); }

  /// Whether the record has a case of this configuration that was not skipped.
  bool has_run(const std::string& kernel) const;
  /// The values of M at which the record has this configuration on this vector.
  std::vector<std::int64_t> recorded_m(const std::string& vector, const std::string& kernel) const;

  /// `judge` may be null for a record. Fails if the record's vector of that id had other data.
  void use(const VectorRecord& vector, const Judge* judge);
  /// The result is a skip where this side has no such case, or `kernel` is null.
  Replayed run(const Configuration* kernel, const VectorRecord& vector, const Case& each);

 private:
  Path path_;
  std::unique_ptr<PluginSubject> subject_;
  std::optional<Replay> replay_;
  const VectorInfo* vector_ = nullptr;  ///< the one that the replay uses
  std::optional<Run> record_;
  /// By vector and configuration, and then by M.
  std::map<std::pair<std::string, std::string>, std::map<std::int64_t, const CaseResult*>>
      recorded_;
};

}  // namespace gemmgate
