#include "generators/toml_file.hpp"

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
// toml++ asserts on a bad table header such as `[[#`. With its assertions turned off, through the
// setting that it offers outside NDEBUG, it goes on to report the error.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>

namespace gemmgate {
namespace {

constexpr int kDeepestTable = 8;

// Every dot in a key opens a table, and toml++ recurses through them without a limit.
void limit_dots(std::string_view text, const std::string& file) {
  constexpr int kMostDotsInLine = 64;
  int number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    // A line that starts with # is no comment if it ends a string of several lines.
    const bool comment = trimmed(line).starts_with('#') &&
                         line.find(R"(""")") == std::string::npos &&
                         line.find("'''") == std::string::npos;
    if (!comment && std::ranges::count(line, '.') > kMostDotsInLine)
      fail("{}, line {}: the limit is {} dots in a line", file, number, kMostDotsInLine);
  }
}

std::string place_of(const toml::source_region& source, const std::string& file) {
  return strfmt("{}, line {}", file, std::max<std::uint32_t>(source.begin.line, 1));
}

TomlValue convert_value(const toml::node& node, const std::string& key, const std::string& file) {
  TomlValue value{.key = key, .place = place_of(node.source(), file)};
  if (const auto* text = node.as_string()) {
    value.text = text->get();
  } else if (const auto* number = node.as_integer()) {
    value.number = number->get();
    value.text = std::to_string(number->get());
  } else if (const auto* date = node.as_date()) {
    value.text = strfmt("{:04}-{:02}-{:02}", date->get().year, date->get().month, date->get().day);
  } else {
    fail("{}: '{}' takes strings or whole numbers", value.place, key);
  }
  return value;
}

TomlTable convert_table(const toml::table& table, const std::string& file, int depth = 0) {
  TomlTable result{.place = place_of(table.source(), file)};
  if (depth > kDeepestTable) fail("{}: tables are nested too deeply", result.place);
  for (const auto& [key, node] : table) {
    TomlTable::Entry entry{std::string(key.str()), place_of(key.source(), file)};
    const auto add = [&](const toml::node& item) {
      if (const toml::table* inner = item.as_table()) {
        entry.tables.push_back(convert_table(*inner, file, depth + 1));
      } else {
        entry.values.push_back(convert_value(item, entry.key, file));
      }
    };
    if (const toml::array* items = node.as_array()) {
      std::ranges::for_each(*items, add);
    } else {
      add(node);
    }
    result.entries.push_back(std::move(entry));
  }
  return result;
}

const TomlTable::Entry* find_entry(const TomlTable& table, std::string_view key) {
  const auto entry = std::ranges::find(table.entries, key, &TomlTable::Entry::key);
  return entry == table.entries.end() ? nullptr : &*entry;
}

}  // namespace

std::int64_t TomlValue::integer(std::int64_t lowest, std::int64_t highest) const {
  if (!number || *number < lowest || *number > highest) {
    fail("{}: '{}' must be a whole number from {} to {}, without quotes", place, key, lowest,
         highest);
  }
  return *number;
}

void TomlTable::allow_only(const std::vector<std::string>& keys) const {
  for (const Entry& entry : entries) {
    if (std::ranges::find(keys, entry.key) == keys.end()) {
      fail("{}: unknown key '{}' (known: {})", entry.place, entry.key, join(keys));
    }
  }
}

std::vector<TomlValue> TomlTable::list(std::string_view key) const {
  const Entry* entry = find_entry(*this, key);
  if (entry == nullptr) return {};
  if (entry->values.empty() || !entry->tables.empty())
    fail("{}: '{}' needs a value, or a list of values", entry->place, key);
  return entry->values;
}

std::optional<TomlValue> TomlTable::single(std::string_view key) const {
  const std::vector<TomlValue> values = list(key);
  if (values.size() > 1) fail("{}: '{}' takes one value", values[0].place, key);
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

TomlValue TomlTable::required(std::string_view key) const {
  const std::optional<TomlValue> value = single(key);
  if (!value) fail("{}: this table needs the key '{}'", place, key);
  return *value;
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  const Entry* entry = find_entry(*this, key);
  if (entry == nullptr) return {};
  if (!entry->values.empty())
    fail("{}: '{}' must be written as [[{}]] tables", entry->place, key, key);
  return entry->tables;
}

TomlTable parse_toml(std::string_view text, const std::string& file_name) {
  limit_dots(text, file_name);
  try {
    return convert_table(toml::parse(text), file_name);
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    fail("{}: {}{}", place_of(error.source(), file_name), error.description(),
         at.line <= 1 && at.column <= 2 ? " (the text must be TOML in UTF-8, not UTF-16)" : "");
  }
}

}  // namespace gemmgate
