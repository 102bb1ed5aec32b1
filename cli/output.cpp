#include "cli/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"

namespace gemmgate::cli {
namespace {

std::string last_output_failure;

}  // namespace

void reserve_standard_descriptors() {
  // The stand-in is open for reading only, so writing to it fails as it does to a closed one.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

void print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE)
    last_output_failure = strfmt("cannot write to standard output: {}", std::strerror(errno));
}

const std::string& output_failure() { return last_output_failure; }

void tell(std::string_view message) {
  std::fprintf(stderr, "gemmgate: %s\n", printable(message).c_str());
}

}  // namespace gemmgate::cli
