#include "harness/results/kernel_name.hpp"

#include <algorithm>

namespace gemmgate {
namespace {

// Libraries such as Composable Kernel have names of thousands of characters.
constexpr std::size_t kLongestName = 160;

// Template arguments that are nested deeper than this become "...".
std::string cut_at_depth(std::string_view name, int deepest) {
  std::string text;
  int depth = 0;
  for (const char character : name) {
    if (character == '>') --depth;
    if (depth <= deepest) text += character;
    if (character == '<' && depth++ == deepest) text += "...";
  }
  return text;
}

}  // namespace

std::string short_kernel_name(std::string_view name) {
  std::string text(name);
  const std::size_t arguments = text.find('<');
  for (std::size_t at = arguments; (at = text.find("::", at)) != std::string::npos;) {
    const std::size_t start = text.find_last_of("<>(, ", at) + 1;
    // A member of a template, as in Tile<64>::Rows, keeps its owner.
    if (start < at) text.erase(start, at + 2 - start);
    at = start < at ? start : at + 2;
  }
  // GCC's demangler sets closing brackets apart.
  for (std::size_t at = 0; (at = text.find("> >", at)) != std::string::npos;) text.erase(at + 1, 1);
  for (auto depth = std::ranges::count(text, '<'); text.size() > kLongestName && depth-- > 0;)
    text = cut_at_depth(text, static_cast<int>(depth));
  return text;
}

}  // namespace gemmgate
