#include "harness/results/kernel_name.hpp"

namespace gemmgate {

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
  return text;
}

}  // namespace gemmgate
