// How reports speak of a launcher's paths.
#pragma once

#include "reports/summary.hpp"
#include "reports/table.hpp"

namespace gemmgate {

/// "N=512 K=7168".
std::string describe_pinned(Shape pinned);
/// "M <= 16: decode<4> (64 threads)".
std::string describe_path(const DispatchPath& path);
/// What is worth knowing beside that, such as its tile and its table rows. It may be empty.
std::string describe_path_details(const DispatchPath& path);
/// Words that follow a configuration's name. Empty if nothing stopped its dry runs.
std::string describe_obstacle(const Survey& survey);

/// Fills in the paths that a configuration's cases did not reach, and those that were too costly.
void find_path_gaps(const Summary& summary, std::span<const CaseResult* const> ran,
                    KernelSummary& entry);
/// The compiled kernels that no case launched, as far as that can be known.
std::vector<std::string> find_unlaunched_kernels(const Run& run, const Summary& summary);

/// "paths: 15 found, and 14 run"; empty if no launcher was dry-run.
std::string count_paths(const Summary& summary);
Table paths_table(const Summary& summary);

}  // namespace gemmgate
