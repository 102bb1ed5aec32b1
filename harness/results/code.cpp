#include "harness/results/code.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"

namespace gemmgate {

std::uint64_t Mutant::key() const {
  return hash_text(strfmt("{}:{}:{} {}", file, line, column, change)) | 1;
}

// As a compiler counts them: a line may end in LF, CR LF or CR.
std::vector<std::string> lines_of(const std::string& source) {
  std::vector<std::string> lines(1);
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] != '\n' && source[i] != '\r') {
      lines.back() += source[i];
    } else if (source.compare(i, 2, "\r\n") != 0 && i + 1 < source.size()) {
      lines.emplace_back();
    }
  }
  return lines;
}

std::string line_of(const std::string& source, std::int64_t number) {
  const std::vector<std::string> lines = lines_of(source);
  return number >= 1 && number <= std::ssize(lines) ? lines[number - 1] : "";
}

}  // namespace gemmgate
