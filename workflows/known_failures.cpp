#include "workflows/known_failures.hpp"

#include <chrono>
#include <cstdio>

#include "generators/toml_file.hpp"

namespace gemmgate {
namespace {

std::string parse_date(std::string_view text) {
  const std::string date(trimmed(text));
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  const bool read = std::sscanf(date.c_str(), "%4d-%2u-%2u", &year, &month, &day) == 3 &&
                    date == strfmt("{:04}-{:02}-{:02}", year, month, day);
  if (!read || !(std::chrono::year(year) / month / day).ok())
    fail("'{}' is not a date such as 2027-01-31", text);
  return date;
}

template <NamedEnum Enum>
std::vector<Enum> parse_names(const TomlTable& table, std::string_view key) {
  std::vector<Enum> values;
  for (const TomlValue& name : table.list(key)) {
    const std::optional<Enum> value = value_named<Enum>(normalized(name.text));
    if (!value)
      fail("{}: unknown {} '{}' (known: {})", name.place, key, name.text, join(all_names<Enum>()));
    values.push_back(*value);
  }
  return values;
}

}  // namespace

std::vector<KnownFailure> parse_known_failures(std::string_view text,
                                               const std::string& file_name) {
  const TomlTable file = parse_toml(text, file_name);
  file.allow_only({"failure"});
  std::vector<KnownFailure> entries;
  for (const TomlTable& table : file.tables("failure")) {
    table.allow_only({"kernel", "vector", "m", "check", "cause", "reason", "expires"});
    KnownFailure entry{.kernel = std::string(trimmed(table.required("kernel").text)),
                       .reason = std::string(trimmed(table.required("reason").text)),
                       .expires = table.required("expires").parsed(parse_date)};
    if (entry.kernel.empty()) fail("{}: a known failure needs a kernel", table.place);
    if (entry.reason.empty()) fail("{}: a known failure needs a reason", table.place);
    if (const std::optional<TomlValue> vector = table.single("vector"))
      entry.vector = trimmed(vector->text);
    for (const TomlValue& m : table.list("m"))
      entry.m.push_back(m.integer(1, kMostRepeatedElements));
    entry.checks = parse_names<Check>(table, "check");
    entry.causes = parse_names<CauseId>(table, "cause");
    entries.push_back(entry);
  }
  return entries;
}

}  // namespace gemmgate
