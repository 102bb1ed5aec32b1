#include "cli/spelling.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gemmgate::cli {
namespace {

std::string bare(std::string_view word) {
  return normalized(word.substr(std::min(word.find_first_not_of('-'), word.size())));
}

// The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                              edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string closest_word(std::string_view word, const std::vector<std::string>& known) {
  const std::string typed = bare(word);
  const std::size_t most_slips = std::min<std::size_t>(typed.size() / 3, 2);
  std::string closest;
  std::size_t fewest = most_slips + 1;
  for (const std::string& candidate : known) {
    const std::string name = bare(candidate);
    std::size_t slips = edit_distance(typed, name);
    if (name.starts_with(typed) && most_slips > 0) slips = std::min(slips, most_slips);
    if (slips < fewest) {
      closest = candidate;
      fewest = slips;
    }
  }
  return closest;
}

}  // namespace gemmgate::cli
