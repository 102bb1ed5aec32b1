#include "harness/verdict/tally.hpp"

#include "base/text.hpp"

namespace gemmgate {

void Tally::add(const CaseResult& result) {
  if (result.verdict == Verdict::kFail) {
    ++(result.failure.known.empty() ? failed : known);
  } else {
    ++(result.verdict == Verdict::kPass ? passed : skipped);
  }
  declined += result.skip == Skip::kDeclined ? 1 : 0;
  abandoned += result.skip == Skip::kAbandoned ? 1 : 0;
  with_output += result.has_output() ? 1 : 0;
  testing_values += result.tests_values() ? 1 : 0;
}

std::string Tally::text() const {
  return strfmt("{} passed, {} failed{}{}", passed, failed,
                known > 0 ? ", " + counted(known, "known failure") : "",
                skipped > 0 ? strfmt(", {} skipped", skipped) : "");
}

std::string Tally::describe_untested() const {
  std::vector<std::string> parts;
  const auto add_part = [&](std::int64_t count, std::string_view what) {
    if (count > 0) parts.push_back(strfmt("{} {}", count, what));
  };
  add_part(declined, "declined");
  add_part(ran() - with_output, "gave no output");
  add_part(abandoned, "not run after crashes or hangs");
  add_part(with_output - testing_values, "would pass with zeros too");
  return join(parts);
}

}  // namespace gemmgate
