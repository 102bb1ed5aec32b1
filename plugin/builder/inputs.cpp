#include "plugin/builder/inputs.hpp"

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

void protect_input(const fs::path& input, const fs::path& output) {
  std::error_code absent;
  if (fs::equivalent(input, output, absent))
    fail("the output would overwrite {}, which the build reads", input.string());
}

void protect_listed_inputs(const fs::path& depfile, const fs::path& output) {
  std::ifstream lines(depfile);
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\\')) line.pop_back();
    protect_input(trimmed(line), output);  // GNU ld puts one name on a line, and escapes nothing.
    for (const std::string& name : names_in(line)) protect_input(name, output);
  }
}

}  // namespace gemmgate::building
