#include "cli/options.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace gemmgate::cli {
namespace {

Words values_of(const Option& option) {
  if (option.given.empty() && !option.fallback.empty()) return {option.fallback};
  if (option.count != Option::Count::kCommaList) return option.given;
  Words values;
  for (const std::string& list : option.given) {
    if (list.find_first_not_of(',') == std::string::npos)
      fail("{} has an empty value; is a shell variable unset?", option.name);
    std::ranges::copy(split(list, ','), std::back_inserter(values));
  }
  std::erase(values, "");
  return values;
}

void store_values(const Option& option) {
  const Words values = values_of(option);
  if (option.count == Option::Count::kOne && values.size() > 1)
    fail("{} takes one value here, and was given {}", option.name, join(values, " and "));
  if (option.count == Option::Count::kPair && !values.empty() && values.size() != 2)
    fail("{} takes two values, and was given {}", option.name, join(values));
  try {
    for (const std::string& value : values) option.store(value);
  } catch (const Error& error) {
    fail("{}: {}", option.name, error.what());
  }
}

}  // namespace

Option& Options::flag(std::string name, bool& to, std::string help) {
  return table.emplace_back(Option{.name = std::move(name), .help = std::move(help), .flag = &to});
}

Option& Options::value(std::string name, std::string value_name, Store store, std::string help) {
  return table.emplace_back(Option{.name = std::move(name),
                                   .value_name = std::move(value_name),
                                   .help = std::move(help),
                                   .store = std::move(store)});
}

Option& Options::text(std::string name, std::string value_name, std::string& to, std::string help) {
  const auto assign = [&to](const std::string& word) { to = word; };
  return value(std::move(name), std::move(value_name), assign, std::move(help));
}

Option& Options::texts(std::string name, std::string value_name, Words& to, std::string help) {
  const auto append = [&to](const std::string& word) { to.push_back(word); };
  return value(std::move(name), std::move(value_name), append, std::move(help))
      .takes(Option::Count::kRepeated);
}

Option& Options::input(std::string name, std::string value_name, Store store, std::string help) {
  Option& option = value(std::move(name), std::move(value_name), std::move(store), std::move(help));
  option.role = Option::Role::kInput;
  return option;
}

Option& Options::input(std::string name, std::string value_name, Path& to, std::string help) {
  const auto assign = [&to](const std::string& word) { to = word; };
  return input(std::move(name), std::move(value_name), assign, std::move(help));
}

Option& Options::output(Path& to, std::string help) {
  const auto assign = [&to](const std::string& word) { to = word; };
  Option& option = value("--out", "FILE", assign, std::move(help));
  option.short_name = "-o";
  option.role = Option::Role::kOutput;
  return option;
}

void Options::throw_refusal() const {
  if (!refusal.empty()) throw Error(refusal);
}

void Options::store() const {
  throw_refusal();
  for (const Option& option : table) {
    store_values(option);
    if (option.role != Option::Role::kOutput) continue;
    for (const Path output : values_of(option)) {
      for (const Path& input : inputs()) require_distinct(input, output);
    }
  }
}

std::vector<Path> Options::inputs() const {
  std::vector<Path> files;
  for (const Option& option : table) {
    if (option.role != Option::Role::kInput) continue;
    for (const Path path : option.given) {
      std::error_code absent;
      const bool is_folder = std::filesystem::is_directory(path, absent);
      files.push_back(is_folder ? path / option.file_inside_folder : path);
    }
  }
  return files;
}

std::string Options::advice_on_lists() const {
  for (const Option& option : table) {
    if (option.count == Option::Count::kWordList && !option.is_positional() &&
        option.given.size() > 1)
      return strfmt("; {} took the {} words after it, so put it last", option.name,
                    option.given.size());
  }
  return "";
}

const Option& Options::at(std::string_view name) const {
  const auto found = std::ranges::find(table, name, &Option::name);
  if (found == table.end()) throw std::logic_error(strfmt("there is no option {}", name));
  return *found;
}

std::int64_t integer_in(const std::string& text, std::int64_t least, std::int64_t most) {
  char* end = nullptr;
  const std::int64_t number = std::strtoll(text.c_str(), &end, 0);
  if (*end != '\0' || number < least || number > most)
    fail("'{}' is not a whole number from {} to {}", text, least, most);
  return number;
}

double real_in(const std::string& text, double least, double most) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const bool in_range = number >= least && number <= most;  // false for NaN
  if (*end != '\0' || !in_range) fail("'{}' is not a number from {} to {}", text, least, most);
  return number;
}

}  // namespace gemmgate::cli
