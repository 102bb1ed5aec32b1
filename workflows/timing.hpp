// Times configurations side by side, so that the machine's drift falls on all alike.
#pragma once

#include "harness/results/run.hpp"
#include "harness/verdict/judge.hpp"
#include "harness/worker/plugin_subject.hpp"
#include "workflows/vector_source.hpp"

namespace gemmgate {

struct Contender {
  PluginSubject* subject = nullptr;
  const Configuration* kernel = nullptr;
  const Judge* data = nullptr;  ///< holds the vector to time it on
};

struct Timings {
  std::vector<Timing> contenders;
  double drift = 0;  ///< the reference's relative change from the first rounds to the last
};

/// Each round times the reference, and then every contender, starting one further each time.
Timings time_contenders(const std::vector<Contender>& contenders, std::size_t reference,
                        std::int64_t m, int rounds);

/// The median, and half the interquartile range.
Timing timing_of(std::vector<double> samples);

/// Shapes to time when none is given: production ones on a GPU, and small ones elsewhere.
std::vector<Shape> default_timing_shapes(bool on_gpu);

/// For times that were not taken on a GPU.
std::string warning_about_times(const SubjectInfo& subject);

}  // namespace gemmgate
