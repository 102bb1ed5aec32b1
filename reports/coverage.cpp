#include "reports/coverage.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "harness/results/kernel_name.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostNamed = 3;

// Several files may have compiled the same function, and one function may have a line in several
// of its blocks. It has reached what any of them has.
void add_probe(const ProbedFunction& function, bool reached, Reach& reach) {
  const auto is_same = [&](const ProbedFunction* other) { return other->name == function.name; };
  if (std::ranges::any_of(reach.reached_in, is_same)) return;
  std::erase_if(reach.missed_in, is_same);
  (reached ? reach.reached_in : reach.missed_in).push_back(&function);
}

std::string first_few(std::vector<std::string> items, std::string_view separator) {
  if (items.size() > kMostNamed + 1) {
    items[kMostNamed] = strfmt("and {} more", items.size() - kMostNamed);
    items.resize(kMostNamed + 1);
  }
  return join(items, separator);
}

// Empty unless some instantiations have reached it.
std::string where_missed(const Reach& reach) {
  if (!reach.is_reached()) return "";
  std::vector<std::string> names;
  names.reserve(reach.missed_in.size());
  for (const ProbedFunction* function : reach.missed_in)
    names.push_back(short_kernel_name(function->name));
  return " in " + first_few(names, "; ");
}

struct Count {
  std::int64_t all = 0, reached = 0, partly = 0;

  void add(const Reach& reach) {
    ++all;
    reached += reach.is_reached() ? 1 : 0;
    partly += reach.is_reached() && !reach.missed_in.empty() ? 1 : 0;
  }
};

}  // namespace

SourceCoverage cover_sources(const ProbedCode& code) {
  SourceCoverage sources;
  for (const ProbedFunction& function : code.functions) {
    for (const CodeProbe& probe : function.probes) {
      LineCoverage& line = sources[function.file][probe.line];
      add_probe(function, probe.reached,
                probe.is_line() ? line : line.outcomes[{probe.column, probe.outcome}]);
      // The optimizer may have left a condition without the probe of its line.
      if (!probe.is_line()) add_probe(function, probe.reached, line);
    }
  }
  return sources;
}

std::vector<std::string> describe_gaps(const LineCoverage& line) {
  std::vector<std::string> gaps;
  if (!line.missed_in.empty()) gaps.push_back("never runs" + where_missed(line));
  for (auto [key, reach] : line.outcomes) {
    // Where the whole line is missed, that has been said.
    std::erase_if(reach.missed_in, [&](const ProbedFunction* function) {
      return std::ranges::count(line.missed_in, function->name, &ProbedFunction::name) > 0;
    });
    if (reach.missed_in.empty()) continue;
    const auto& [column, outcome] = key;
    gaps.push_back(outcome.starts_with("true") || outcome.starts_with("false")
                       ? strfmt("the condition at column {} is never {}", column, outcome)
                       : strfmt("the switch never takes `{}`", outcome));
    gaps.back() += where_missed(reach);
  }
  return gaps;
}

std::string short_path(const ProbedCode& code, const std::string& file) {
  // The paths are sorted, so the first and the last differ the most.
  const std::string& first = code.sources.begin()->first;
  const std::size_t shared =
      std::ranges::mismatch(first, code.sources.rbegin()->first).in1 - first.begin();
  return file.substr(std::string_view(first).substr(0, shared).rfind('/') + 1);
}

std::string coverage_line(const ProbedCode& code) {
  Count lines;
  Count outcomes;
  std::vector<std::string> missed;
  for (const auto& [file, numbered] : cover_sources(code)) {
    std::vector<std::int64_t> numbers;
    for (const auto& [number, line] : numbered) {
      lines.add(line);
      bool has_gap = !line.is_reached();
      for (const auto& [key, reach] : line.outcomes) {
        outcomes.add(reach);
        has_gap |= !reach.is_reached();
      }
      if (has_gap) numbers.push_back(number);
    }
    if (!numbers.empty()) missed.push_back(short_path(code, file) + ":" + as_ranges(numbers));
  }
  std::string text = strfmt("coverage: {} of {}", lines.reached, counted(lines.all, "line"));
  if (outcomes.all > 0) text += strfmt(", {} of {} branches", outcomes.reached, outcomes.all);
  if (const std::int64_t partly = lines.partly + outcomes.partly; partly > 0)
    text += strfmt(" ({} of them not in every instantiation)", partly);
  return missed.empty() ? text : text + "; gaps at " + first_few(missed, "; ");
}

std::vector<std::string> coverage_details(const ProbedCode& code) {
  std::vector<std::string> details;
  for (const auto& [file, numbered] : cover_sources(code)) {
    for (const auto& [number, line] : numbered) {
      for (const std::string& gap : describe_gaps(line))
        details.push_back(strfmt("{}:{}: {}", short_path(code, file), number, gap));
    }
  }
  return details;
}

// A probe counts nothing, so each count is the number of instantiations that reached the place.
std::string lcov_report(const ProbedCode& code) {
  std::string text = "TN:gemmgate\n";
  for (const auto& [file, numbered] : cover_sources(code)) {
    std::map<std::string, std::pair<std::int64_t, bool>> functions;  // first line, and whether run
    std::string records;
    Count lines;
    Count outcomes;
    for (const auto& [number, line] : numbered) {
      for (const ProbedFunction* each : line.missed_in)
        functions.try_emplace(each->name, number, false);
      for (const ProbedFunction* each : line.reached_in)
        functions.try_emplace(each->name, number, true).first->second.second = true;
      int index = 0;
      for (const auto& [key, reach] : line.outcomes) {
        outcomes.add(reach);
        records += strfmt("BRDA:{},0,{},{}\n", number, index++,
                          line.is_reached() ? std::to_string(reach.reached_in.size()) : "-");
      }
      lines.add(line);
      records += strfmt("DA:{},{}\n", number, line.reached_in.size());
    }
    text += strfmt("SF:{}\n", file);
    std::int64_t functions_run = 0;
    for (const auto& [name, place] : functions) {
      std::string field = printable(name);
      std::ranges::replace(field, ',', ';');  // lcov 1 ends a name at a comma
      text += strfmt("FN:{1},{0}\nFNDA:{2:d},{0}\n", field, place.first, place.second);
      functions_run += place.second ? 1 : 0;
    }
    text +=
        strfmt("FNF:{}\nFNH:{}\n{}BRF:{}\nBRH:{}\nLF:{}\nLH:{}\nend_of_record\n", functions.size(),
               functions_run, records, outcomes.all, outcomes.reached, lines.all, lines.reached);
  }
  return text;
}

}  // namespace gemmgate
