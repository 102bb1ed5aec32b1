// What is known of the user's source code: which parts cases have reached, and which changes to it
// they have noticed. docs/coverage.md and docs/mutants.md explain the terms.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gemmgate {

/// Watches a line, one outcome of a condition, or a mutant.
struct CodeProbe {
  std::int64_t line = 0, column = 0;
  std::string outcome;  ///< "true", "false", "case 3" or "default"
  std::string change;   ///< what the mutant does
  /// The line ran, the condition had the outcome, or the mutant would have changed a value.
  bool reached = false;

  bool is_line() const { return outcome.empty() && change.empty(); }
};

/// A function, or one instantiation of a template.
struct ProbedFunction {
  std::string name, file;
  bool on_device = false;
  std::vector<CodeProbe> probes;
};

/// Probes are numbered from 0, through all the functions in order.
struct ProbedCode {
  std::map<std::string, std::string> sources;  ///< each file's text, by its path
  std::vector<ProbedFunction> functions;
};

/// A probe's number, and how near a launch came to reaching it. At 0 it did.
using ProbeReading = std::pair<std::uint32_t, std::uint64_t>;

/// One change to the source. It applies to every instantiation at once.
struct Mutant {
  std::string file;
  std::int64_t line = 0, column = 0;
  std::string change;

  /// Names it to a worker. It is never 0.
  std::uint64_t key() const;
  auto operator<=>(const Mutant&) const = default;
};

struct MutantResult : Mutant {
  std::string source;  ///< the line's text
  bool killed = false;
  bool needs_sanitizer = false;   ///< it passed without
  std::string killed_by, reason;  ///< the id of the case that failed, and why it did
  /// The cases in which it changes a value: those that it ran, and those that it was spared for
  /// their cost.
  std::int64_t cases = 0, costly_cases = 0;
  std::int64_t declined_cases = 0;  ///< that only the mutant declines
  std::string hazard;               ///< one that only the mutant shows
  /// Whether a limit on the relative error was tried too, and whether that caught it.
  bool compared = false, caught_usually = false;
};

/// The text of each line, of which the first is line 1.
std::vector<std::string> lines_of(const std::string& source);
/// Empty if there is no such line, as after a #line directive.
std::string line_of(const std::string& source, std::int64_t number);

}  // namespace gemmgate
