#include "reports/paths.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostRowsNamed = 3;

// "5 exact sizes (N=512 K=7168, N=1536 K=7168, ...)".
std::string describe_rows(const std::set<Shape>& rows) {
  std::vector<std::string> named;
  for (const Shape pinned : rows) {
    named.push_back(named.size() == kMostRowsNamed ? "..." : describe_pinned(pinned));
    if (named.size() > kMostRowsNamed) break;
  }
  return strfmt("{} ({})", counted(rows.size(), "exact size"), join(named));
}

void add_branch_gaps(const DispatchPath& path, const std::string& name,
                     const std::set<Shape>& reached, KernelSummary& entry) {
  std::set<Shape> unreached;
  std::vector<Shape> costly;
  for (const Branch& branch : path.branches) {
    const auto reaches = [&](Shape shape) {
      return branch.is_table_row() ? matches_pinned(shape, branch.pinned) &&
                                         (!branch.too_costly || shape.m >= branch.example.m)
                                   : shape == branch.example;
    };
    if (std::ranges::any_of(reached, reaches)) continue;
    if (branch.too_costly) {
      costly.push_back(branch.example);
    } else {
      unreached.insert(column_of(branch.pinned));
    }
  }
  if (!unreached.empty())
    entry.unreached_paths.push_back(strfmt("{} at {}", name, describe_rows(unreached)));
  if (costly.empty()) return;
  entry.costly_paths.push_back(strfmt(
      "{} {} of {}; --shape {} runs {}", costly.size(), costly.size() == 1 ? "branch" : "branches",
      name, to_string(costly.front()), costly.size() == 1 ? "it" : "one"));
}

}  // namespace

std::string describe_pinned(Shape pinned) {
  std::vector<std::string> sizes;
  for (const Axis axis : kAxes) {
    if (pinned.*axis != 0) sizes.push_back(strfmt("{}={}", letter_of(axis), pinned.*axis));
  }
  return join(sizes, " ");
}

std::string describe_path(const DispatchPath& path) {
  return path.shapes == "all" ? path.work : path.shapes + ": " + path.work;
}

std::string describe_path_details(const DispatchPath& path) {
  std::vector<std::string> details;
  if (path.tile.m > 0 && path.tile.n > 0)
    details.push_back(strfmt("tile {}x{}", path.tile.m, path.tile.n));
  std::set<Shape> rows;
  for (const Branch& branch : path.branches) {
    if (branch.is_table_row()) rows.insert(column_of(branch.pinned));
  }
  if (!rows.empty()) details.push_back(describe_rows(rows));
  if (path.too_costly)
    details.push_back("too costly: its cheapest shape is " + to_string(path.cheapest));
  return join(details, "; ");
}

std::string describe_obstacle(const Survey& survey) {
  if (survey.obstacle.empty()) return "";
  return (survey.paths.empty() ? "cannot be dry-run, so only its declared edges are known: "
                               : "was dry-run only at shapes that can be afforded: ") +
         survey.obstacle;
}

void find_path_gaps(const Summary& summary, std::span<const CaseResult* const> ran,
                    KernelSummary& entry) {
  if (entry.survey == nullptr) return;
  std::map<int, std::set<Shape>> reached;
  for (const CaseResult* result : ran) reached[result->path].insert(summary.shape_of(*result));
  int number = 0;
  for (const DispatchPath& path : entry.survey->paths) {
    const std::string name = strfmt("path {}", ++number);
    if (path.declined) continue;
    if (reached.contains(number)) {
      add_branch_gaps(path, name, reached[number], entry);
      if (path.opaque && entry.tally.failed == 0) {
        entry.unreached_paths.push_back(
            strfmt("any that lie hidden in {} ({})", name, describe_path(path)));
      }
      if (path.costly_patterns && summary.has_own_vectors) {
        entry.costly_paths.push_back(
            strfmt("most patterns on {}; --shape {} runs them", name, to_string(path.cheapest)));
      }
      if (path.costly_edges > 0 && summary.has_own_vectors)
        entry.costly_paths.push_back(strfmt("{} of {}", counted(path.costly_edges, "edge"), name));
    } else {
      (path.too_costly ? entry.costly_paths : entry.unreached_paths)
          .push_back(strfmt("{} ({}), which starts at {}", name, describe_path(path),
                            to_string(path.cheapest)));
    }
  }
}

// The emulator records each launch. On a GPU, a case is taken to launch the kernels of its path.
std::vector<std::string> find_unlaunched_kernels(const Run& run, const Summary& summary) {
  std::set<std::string> unlaunched(run.subject.compiled_kernels.begin(),
                                   run.subject.compiled_kernels.end());
  for (const KernelSummary& entry : summary.kernels) {
    for (const auto& [name, cases] : entry.launched) unlaunched.erase(name);
    if (run.subject.is_emulator) continue;
    if (entry.cases_by_path.contains(0)) return {};
    for (const auto& [number, cases] : entry.cases_by_path) {
      const DispatchPath& path = entry.survey->paths[number - 1];
      if (path.opaque) return {};
      for (const std::string& name : path.kernels) unlaunched.erase(name);
    }
  }
  return {unlaunched.begin(), unlaunched.end()};
}

std::string count_paths(const Summary& summary) {
  std::int64_t found = 0;
  std::int64_t ran = 0;
  for (const KernelSummary& entry : summary.kernels) {
    if (entry.survey == nullptr) continue;
    found += std::ranges::count(entry.survey->paths, false, &DispatchPath::declined);
    ran += std::ranges::count_if(entry.cases_by_path, [&](const auto& each) {
      return each.first > 0 && !entry.survey->paths[each.first - 1].declined;
    });
  }
  return found == 0 ? "" : strfmt("paths: {} found, {} run", found, ran);
}

Table paths_table(const Summary& summary) {
  Table table{{"configuration", ">path", ">cases", ">failed", "shapes", "work", ""}};
  for (const KernelSummary& entry : summary.kernels) {
    for (int number = 1; entry.survey != nullptr && number <= std::ssize(entry.survey->paths);
         ++number) {
      const DispatchPath& path = entry.survey->paths[number - 1];
      const auto cases = entry.cases_by_path.find(number);
      table.rows.push_back(
          {entry.kernel->name, std::to_string(number),
           std::to_string(cases != entry.cases_by_path.end() ? cases->second : 0),
           std::to_string(std::ranges::count(entry.failures, number, &CaseResult::path)),
           path.shapes, path.work, describe_path_details(path)});
    }
  }
  return table;
}

}  // namespace gemmgate
