#include "reports/gaps.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "harness/plan/edges.hpp"
#include "harness/plan/large_edges.hpp"
#include "harness/results/kernel_name.hpp"
#include "reports/coverage.hpp"
#include "reports/paths.hpp"

namespace gemmgate {
namespace {

using Texts = std::vector<std::string>;

Texts skip_reasons(const Summary& summary) {
  Texts reasons;
  for (const auto& [reason, count] : summary.skips)
    reasons.push_back(strfmt("{} ({})", reason, count));
  return reasons;
}

// Empty if every output could have failed. A vector that shows the order of a sum is there for its
// bits, so its values leave no gap.
Texts cases_without_evidence(const Run& run, const Summary& summary, std::int64_t& cases) {
  std::map<std::string, std::set<std::int64_t>> depths;  // by pattern
  for (const CaseResult& result : run.results) {
    const VectorRecord& vector = summary.vector_of(result);
    if (!result.has_output() || result.tests_values() ||
        traits_of_pattern(vector.pattern).sensitive_to_order)
      continue;
    depths[vector.pattern].insert(vector.shape.k);
    ++cases;
  }
  Texts places;
  for (const auto& [pattern, sizes] : depths)
    places.push_back(strfmt("{} at K = {}", pattern, as_ranges({sizes.begin(), sizes.end()})));
  return places;
}

// Untested values of k come first, and then the edges that the most configurations lack.
Texts unreached_by_any(const Summary& summary, bool verbose) {
  struct Gap {
    std::string text;
    bool is_about_k;
    Texts kernels;
  };
  std::vector<Gap> gaps;
  for (const KernelSummary& entry : summary.kernels) {
    for (const std::string& text : entry.unreached()) {
      auto gap = std::ranges::find(gaps, text, &Gap::text);
      if (gap == gaps.end()) gap = gaps.insert(gaps.end(), {text, text == entry.untested_k});
      gap->kernels.push_back(entry.kernel->name);
    }
  }
  std::ranges::stable_sort(gaps, std::greater<>(), [](const Gap& gap) {
    return std::pair(gap.is_about_k, gap.kernels.size());
  });
  Texts texts;
  for (const Gap& gap : gaps) {
    const std::string who = verbose || gap.kernels.size() == 1
                                ? join(gap.kernels)
                                : counted(gap.kernels.size(), "configuration");
    texts.push_back(summary.kernels.size() == 1 ? gap.text : strfmt("{} ({})", gap.text, who));
  }
  return texts;
}

Texts of_each_configuration(const Summary& summary, Texts KernelSummary::* list) {
  Texts texts;
  for (const KernelSummary& entry : summary.kernels) {
    for (const std::string& text : entry.*list)
      texts.push_back(summary.kernels.size() == 1 ? text
                                                  : strfmt("{}, {}", entry.kernel->name, text));
  }
  return texts;
}

Texts edges_missed(const Configuration& kernel, const std::set<Shape>& shapes) {
  Texts missed;
  for (const Edge& edge : edges_of(kernel)) {
    const auto reaches = [&](const Shape& shape) { return edge.reached_by(shape.*edge.axis); };
    if (edge.is_major && std::ranges::none_of(shapes, reaches)) missed.push_back(edge.name);
  }
  for (const LargeEdge& edge : large_edges_of(kernel)) {
    if (std::ranges::none_of(shapes, edge.reached_by)) missed.push_back(edge.name);
  }
  return missed;
}

}  // namespace

Texts find_unreached_edges(const Summary& summary, const KernelSummary& entry,
                           std::span<const CaseResult* const> ran) {
  std::set<Shape> shapes;
  for (const CaseResult* result : ran) shapes.insert(summary.shape_of(*result));
  Texts unreached = edges_missed(*entry.kernel, shapes);
  if (entry.survey == nullptr) return unreached;
  // A path's own tile may differ from the declared one, and its edges were placed by its own.
  for (const DispatchPath& path : entry.survey->paths) {
    const Texts missed = edges_missed(with_tile(*entry.kernel, path.tile), shapes);
    std::erase_if(unreached,
                  [&](const std::string& name) { return std::ranges::count(missed, name) == 0; });
  }
  return unreached;
}

std::string describe_untested_k(const Summary& summary, std::span<const CaseResult* const> ran) {
  std::map<std::int64_t, bool> every_k_tested;
  for (const CaseResult* result : ran) {
    const VectorRecord& vector = summary.vector_of(*result);
    every_k_tested[vector.shape.k] |= result->rule == Rule::kExact && vector.rows_to_cover_k > 0 &&
                                      vector.rows_to_cover_k <= result->m;
  }
  std::vector<std::int64_t> depths;
  for (const auto& [depth, tested] : every_k_tested) {
    if (!tested) depths.push_back(depth);
  }
  return depths.empty() ? "" : "some k untested by exact cases at K = " + as_ranges(depths);
}

std::string describe_untested(const Summary& summary, const KernelSummary& entry) {
  if (!entry.shortfall.empty()) return "it " + entry.shortfall;
  const Configuration& kernel = *entry.kernel;
  if (std::ranges::count(summary.not_exercised, kernel.name) > 0)
    return "it ran no case; it takes " + kernel.problem({}).describe_formats();
  return entry.tally.describe_untested();
}

Table untested_table(const Summary& summary) {
  std::vector<const KernelSummary*> entries;
  entries.reserve(summary.kernels.size());
  for (const KernelSummary& entry : summary.kernels) entries.push_back(&entry);
  std::ranges::stable_sort(entries, {}, [](const KernelSummary* entry) {
    return std::pair(entry->shortfall.empty(), entry->tally.ran() > 0);
  });
  Table table{{"configuration", ">cases", ">testing values", "why not all"}};
  for (const KernelSummary* entry : entries) {
    const std::string why = describe_untested(summary, *entry);
    if (why.empty()) continue;
    table.rows.push_back({entry->kernel->name, std::to_string(entry->tally.accepted()),
                          std::to_string(entry->tally.testing_values), why});
  }
  return table;
}

Texts gap_lines(const Run& run, const Summary& summary, bool verbose) {
  Texts lines;
  const auto add = [&](const std::string& label, Texts items, std::size_t most) {
    if (!verbose && items.size() > most) {
      items[most] = strfmt("and {} more", items.size() - most);
      items.resize(most + 1);
    }
    if (!items.empty()) lines.push_back(label + join(items, "; "));
  };
  if (const std::string paths = count_paths(summary); !paths.empty() && !run.is_shard())
    lines.push_back(paths);
  add("paths not reached: ", of_each_configuration(summary, &KernelSummary::unreached_paths), 3);
  add("too costly to run: ", of_each_configuration(summary, &KernelSummary::costly_paths), 3);
  Texts unlaunched(summary.unlaunched_kernels.size());
  std::ranges::transform(summary.unlaunched_kernels, unlaunched.begin(), short_kernel_name);
  add(run.filters.empty() ? "kernels never launched: "
                          : "kernels that these configurations never launched: ",
      unlaunched, run.filters.empty() ? 6 : 2);
  add("skipped: ", skip_reasons(summary), 2);
  add("not exercised: ", summary.not_exercised, 3);
  std::int64_t untested = 0;
  const Texts places = cases_without_evidence(run, summary, untested);
  add(strfmt("values untested in {}, where zeros would pass too: ", counted(untested, "case")),
      places, 3);
  add("not reached: ", unreached_by_any(summary, verbose), summary.kernels.size() == 1 ? 8 : 2);
  if (run.coverage && !run.is_shard()) {
    lines.push_back(coverage_line(*run.coverage));
    if (verbose) std::ranges::copy(coverage_details(*run.coverage), std::back_inserter(lines));
  }
  return lines;
}

}  // namespace gemmgate
