#include "reports/mutants.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "reports/coverage.hpp"

namespace gemmgate {
namespace {

std::string place_of(const Run& run, const Mutant& mutant) {
  return strfmt("{}:{}", short_path(*run.coverage, mutant.file), mutant.line);
}

std::string remark_on(const MutantResult& mutant) {
  if (!mutant.hazard.empty()) return "shows only as the hazard " + mutant.hazard;
  if (mutant.declined_cases > 0)
    return strfmt("declines {}, which reports list as skipped",
                  counted(mutant.declined_cases, "case"));
  if (mutant.cases == 0) return "changes no value in any case";
  if (mutant.costly_cases == 0) return "passes " + counted(mutant.cases, "case");
  return strfmt("passes the cheapest {} of {} cases", mutant.cases,
                mutant.cases + mutant.costly_cases);
}

// The source's line, and a mark under the mutant's column.
std::string marked_change(const Run& run, const MutantResult& mutant) {
  const std::string line = line_of(run.coverage->sources.at(mutant.file), mutant.line);
  const std::int64_t indent = std::min(line.find_first_not_of(" \t"), line.size());
  const std::int64_t offset =
      std::clamp<std::int64_t>(mutant.column - 1 - indent, 0, std::ssize(mutant.source));
  return strfmt("    {}^ {}; it {}\n", std::string(offset, ' '), printable(mutant.change),
                remark_on(mutant));
}

}  // namespace

std::string describe_survivor(const MutantResult& mutant) {
  return strfmt("{} at column {}; it {}", mutant.change, mutant.column, remark_on(mutant));
}

std::string survivors_text(const Run& run) {
  std::string text;
  std::string last_place;
  for (const MutantResult& mutant : *run.mutants) {
    if (mutant.killed) continue;
    if (const std::string place = place_of(run, mutant); std::exchange(last_place, place) != place)
      text += strfmt("\n{}\n    {}\n", printable(place), printable(mutant.source));
    text += marked_change(run, mutant);
  }
  return text;
}

Table survivors_table(const Run& run) {
  Table table{{"survivor at", "source", "change"}};
  for (const MutantResult& mutant : *run.mutants) {
    if (!mutant.killed)
      table.rows.push_back({place_of(run, mutant), mutant.source, describe_survivor(mutant)});
  }
  return table;
}

std::vector<std::string> score_lines(const Run& run) {
  const std::vector<MutantResult>& mutants = *run.mutants;
  const auto count = [&](auto holds) { return std::ranges::count_if(mutants, holds); };
  const auto score = [&](std::int64_t killed) {
    return strfmt("{} of {} ({}%)", killed, counted(mutants.size(), "mutant"),
                  100 * killed / std::max<std::int64_t>(std::ssize(mutants), 1));
  };
  std::vector<std::string> lines;
  if (const auto spared = count([](const MutantResult& each) { return each.costly_cases > 0; }))
    lines.push_back(strfmt("note: {} did not meet the costliest cases; --full runs those too",
                           counted(spared, "survivor")));
  if (count(&MutantResult::compared) > 0) {
    lines.push_back("a relative-L2 gate at 5e-3 on Gaussian inputs kills " +
                    score(count(&MutantResult::caught_usually)));
  }
  lines.push_back("killed " + score(count(&MutantResult::killed)));
  if (const auto sanitized = count(&MutantResult::needs_sanitizer))
    lines.back() += strfmt(", {} of them only under the sanitizer", sanitized);
  return lines;
}

}  // namespace gemmgate
