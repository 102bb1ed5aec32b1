// The text of clang's unoptimized LLVM IR, as functions and the references between them.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace hipemu {

/// A function's definition, or any other one line.
struct Item {
  std::string_view text;  ///< With its last newline.
  std::string_view name;  ///< Of the function or global variable that it defines, such as "@main".
  bool is_function = false;
  std::vector<std::string_view> references;  ///< The functions and variables that it names.

  /// Whether a name that it refers to has `part` in it.
  bool refers_to(std::string_view part) const;
  bool is_kernel() const { return refers_to("@_ZN6hipemu12enter_kernel"); }
};

using Symbols = std::unordered_set<std::string_view>;

class Module {
 public:
  explicit Module(std::string_view text);

  const std::vector<Item>& items() const { return items_; }

  /// `roots`, and all that they refer to, directly or not. The search does not enter `excluded`.
  Symbols reachable(std::vector<std::string_view> roots, const Symbols& excluded = {}) const;

 private:
  std::vector<Item> items_;
  std::unordered_map<std::string_view, std::size_t> definitions_;
};

/// The first "@name" in `text`, or nothing.
std::string_view first_symbol(std::string_view text);

/// Removes the first line from `text`, and returns it without its newline.
std::string_view take_line(std::string_view& text);

}  // namespace hipemu
