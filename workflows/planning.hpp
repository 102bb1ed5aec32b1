// From a command's choices to its vectors and its cases.
#pragma once

#include <list>

#include "harness/plan/shards.hpp"
#include "harness/verdict/judge.hpp"
#include "workflows/vector_source.hpp"

namespace gemmgate {

/// What `gate`, `audit` and `bench` have in common.
struct Selection {
  Path vector_file;  ///< empty: make vectors that fit the configurations
  std::vector<std::string> filters, vector_globs;
  std::vector<std::int64_t> m;
  std::uint64_t seed = 0;
  Demands demands;
  std::vector<Shape> shapes;  ///< make vectors of these shapes instead
};

/// Fails if a filter matches nothing.
std::vector<Configuration> select_configurations(const SubjectInfo& subject,
                                                 const std::vector<std::string>& filters);

/// Its cases point into it, so it can be moved and not copied.
struct GatePlan {
  std::vector<Configuration> kernels;
  std::vector<KernelPlan> kernel_plans;  ///< one for each
  VectorSource source;

  GatePlan() = default;
  GatePlan(GatePlan&&) = default;
  GatePlan& operator=(GatePlan&&) = default;

  /// An entry for each vector of the source.
  std::vector<VectorPlan> by_vector() const;
  /// By configuration, for those whose launcher was asked.
  std::map<std::string, Survey> surveys() const;
};

/// The vectors are those of the selection's file or shapes. Without either, each configuration
/// gets vectors of its own, for the paths of its launcher. `subject` may be null, for none.
GatePlan plan_gate(Subject* subject, std::vector<Configuration> kernels,
                   const Selection& selection);

/// Every configuration on every one of these vectors that has its formats.
GatePlan plan_gate_on(Subject* subject, std::vector<Configuration> kernels, VectorSource source,
                      const std::vector<std::int64_t>& chosen_m = {});

}  // namespace gemmgate
