// A command's table of options. The parser, the help, the suggestions for misspelt words and the
// shell completion are all made from it.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "base/files.hpp"

namespace gemmgate::cli {

using Words = std::vector<std::string>;
/// Converts one value and puts it where it belongs. Throws Error on a bad one.
using Store = std::function<void(const std::string&)>;

struct Option {
  enum class Count {
    kOne,
    kRepeated,   ///< `--filter a --filter b`
    kCommaList,  ///< repeated, or `--weights a,b`
    kPair,       ///< `--pair a b`
    kWordList,   ///< repeated, or `--history a b c`; also any number of positional arguments
  };
  enum class Role { kSetting, kInput, kOutput };

  std::string name;  ///< "--out", or a word without dashes for a positional argument
  std::string short_name;
  std::string value_name;  ///< stands for the value in the help
  std::string help;
  bool* flag = nullptr;  ///< for an option that takes no value
  Store store;
  Count count = Count::kOne;
  Role role = Role::kSetting;
  bool is_required = false;
  Words choices;            ///< for completion; the workflow checks the value
  std::string fallback;     ///< the value if none is given
  Path file_inside_folder;  ///< what is read when an input names a folder
  /// Whether a word ends a list of words, because it can only be a positional argument.
  std::function<bool(const std::string&)> ends_list;

  Words given;  ///< the values on the command line; the parser fills this in

  bool is_positional() const { return !name.starts_with('-'); }
  bool names_a_path() const { return role != Role::kSetting || value_name == "PATH"; }

  Option& required() { return set(is_required, true); }
  Option& takes(Count how_many) { return set(count, how_many); }
  Option& one_of(Words words) { return set(choices, std::move(words)); }
  Option& by_default(std::string value) { return set(fallback, std::move(value)); }
  Option& or_folder_with(Path file) { return set(file_inside_folder, std::move(file)); }

 private:
  template <class Value>
  Option& set(Value& field, Value value) {
    field = std::move(value);
    return *this;
  }
};

/// Each function that adds an option binds it to a variable, which must outlive the table.
class Options {
 public:
  Option& flag(std::string name, bool& to, std::string help);
  Option& value(std::string name, std::string value_name, Store store, std::string help);
  Option& text(std::string name, std::string value_name, std::string& to, std::string help);
  Option& texts(std::string name, std::string value_name, Words& to, std::string help);

  /// A file that the command reads. Neither its output nor its reports may replace that file.
  Option& input(std::string name, std::string value_name, Store store, std::string help);
  Option& input(std::string name, std::string value_name, Path& to, std::string help);
  /// The file that the command writes, as -o or --out.
  Option& output(Path& to, std::string help);

  /// Stores the values that the parser has found. Fails on a bad one, and if the output would
  /// replace an input.
  void store() const;
  void throw_refusal() const;
  /// The files that the command line names as inputs.
  std::vector<Path> inputs() const;
  /// To append to an error about a missing argument, which a list of words may have taken.
  std::string advice_on_lists() const;

  const Option& at(std::string_view name) const;
  bool given(std::string_view name) const { return !at(name).given.empty(); }

  std::deque<Option> table;
  std::string refusal;  ///< a fault that the parser has found and got past; `store` fails with it
  Words* after_dashes = nullptr;  ///< takes the words after `--`, instead of the positionals
};

/// The names in a table of pointers, such as all_patterns(), for Option::one_of.
template <class Table>
Words names_in(const Table& table) {
  Words names;
  for (const auto* entry : table) names.emplace_back(entry->name);
  return names;
}

// Conversions for Options::value.

/// These two fail unless the text is a number in the range.
std::int64_t integer_in(const std::string& text, std::int64_t least, std::int64_t most);
double real_in(const std::string& text, double least, double most);

template <class Integer>
Store integer(Integer& to, std::int64_t least, std::int64_t most) {
  return [&to, least, most](const std::string& text) { to = integer_in(text, least, most); };
}

inline Store real(double& to, double least, double most) {
  return [&to, least, most](const std::string& text) { to = real_in(text, least, most); };
}

}  // namespace gemmgate::cli
