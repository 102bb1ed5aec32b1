#include "plugin/builder/inputs.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

// Make's syntax puts a backslash before a space or a # in a name, and doubles a $.
std::vector<std::string> names_in(std::string_view line) {
  std::vector<std::string> names(1);
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string_view pair = line.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      names.back() += line[++i];
    } else if (line[i] == ' ') {
      names.emplace_back();
    } else {
      names.back() += line[i];
    }
  }
  return names;
}

}  // namespace

bool names_file(const std::string& glob, const fs::path& file) {
  const fs::path whole = fs::absolute(file).lexically_normal();
  return matches_glob(fs::absolute(glob).lexically_normal(), whole) ||
         matches_glob("*/" + glob, whole);
}

void protect_input(const fs::path& input, const fs::path& output) {
  std::error_code absent;
  if (fs::equivalent(input, output, absent))
    fail("the output would overwrite {}, which the build reads", input.string());
}

std::vector<fs::path> listed_inputs(const fs::path& depfile) {
  std::vector<fs::path> inputs;
  std::ifstream lines(depfile);
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\\')) line.pop_back();
    std::vector<std::string> names = names_in(line);
    names.emplace_back(trimmed(line));  // GNU ld puts one name on a line, and escapes nothing.
    std::ranges::copy_if(names, std::back_inserter(inputs), [](const std::string& name) {
      std::error_code absent;
      return fs::is_regular_file(name, absent);
    });
  }
  return inputs;
}

}  // namespace gemmgate::building
