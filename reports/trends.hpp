// How a run compares with earlier ones.
#pragma once

#include <set>
#include <span>

#include "reports/summary.hpp"

namespace gemmgate {

struct Trends {
  struct Night {
    std::string started, plugin_hash;
    Tally tally;
  };
  /// The first run in which a configuration's bits differ from the run before.
  struct BitChange {
    std::string kernel, started, example;
    std::int64_t cases = 0;
    bool other_device = false;
  };

  std::vector<Night> nights;  ///< oldest first, ending with this run; empty without history
  /// Case ids, against the last earlier run that had the case.
  std::vector<std::string> new_failures, fixed;
  std::vector<BitChange> bit_changes;
};

/// What trends need of each run. Most cases end the same way night after night, and are kept once,
/// so a long history takes little more memory than one run.
class RunRecords {
 public:
  struct Sighting {
    std::string id, kernel;
    bool failed = false;
    std::string output_hash, vector_hash;  ///< empty if there was no output, or it need not repeat

    auto operator<=>(const Sighting&) const = default;
  };
  struct Record {
    Trends::Night night;
    std::string id, device;
    double seconds = 0;
    std::vector<const Sighting*> cases;  ///< but for the skipped ones
  };

  RunRecords() = default;
  RunRecords(RunRecords&&) = default;  // a copy would point into the original

  void add(const Run& run);
  const std::vector<Record>& all() const { return records_; }

 private:
  std::set<Sighting> sightings_;
  std::vector<Record> records_;
};

Trends find_trends(const Run& run, const RunRecords& earlier);

}  // namespace gemmgate
