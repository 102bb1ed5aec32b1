#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hipemu {

/// Whether a file belongs to the compiler, its C++ library or HIP. Its lines are of no use to
/// users.
inline bool is_system_header(std::string_view file) {
  for (const char* folder : {"/include/c++/", "/lib/clang/", "/include/hipemu/", "/include/hip/"}) {
    if (file.find(folder) != std::string_view::npos) return true;
  }
  return false;
}

struct SourceLine {
  std::string file;
  unsigned line = 0;
};

/// The line of the call that returns to `site`, then the lines into which it was inlined. Lines of
/// system headers are left out. With no line to give, the one entry is "library+offset".
std::vector<SourceLine> source_lines(std::uintptr_t site);

}  // namespace hipemu
