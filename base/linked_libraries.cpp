#include "base/linked_libraries.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace gemmgate {
namespace {

namespace fs = std::filesystem;

// The start of a library's line in the record, which its hash follows. The version is left out of
// the name, so that libsum.so.1.1 is found to have replaced libsum.so.1.0.
std::string record_key(const Path& library) {
  const std::string name = library.filename().string();
  return strfmt("\ngemmgate linked {} ", name.substr(0, name.find(".so")));
}

}  // namespace

bool is_system_library(const Path& library) {
  constexpr std::array kFolders{"/lib/*",
                                "/lib64/*",
                                "/usr/lib/*",
                                "/usr/lib64/*",
                                "/opt/rocm/*",
                                "/opt/rocm-[0-9]*",
                                "/usr/local/cuda/*",
                                "/usr/local/cuda-[0-9]*",
                                "/usr/local/nvidia/*"};
  return std::ranges::any_of(
      kFolders, [&](const char* glob) { return matches_glob(glob, library.string()); });
}

void record_linked_libraries(const Path& plugin, const std::vector<Path>& linker_inputs) {
  std::set<Path> libraries;
  for (const Path& input : linker_inputs) {
    const bool is_shared = input.extension() == ".so" || matches_glob("*.so.*", input.filename());
    if (is_shared && !is_system_library(fs::canonical(input)))
      libraries.insert(fs::canonical(input));
  }
  std::ofstream file(plugin, std::ios::binary | std::ios::app);
  for (const Path& library : libraries) file << record_key(library) << as_hex(hash_file(library));
  if (!file.flush()) fail("cannot write {}", plugin.string());
}

LinkedVersion compare_with_linked(const Path& plugin, const Path& library,
                                  const std::string& hash) {
  const std::string content = read_file(plugin, UINT64_MAX);
  if (content.rfind(record_key(library) + hash) != std::string::npos) return LinkedVersion::kSame;
  return content.rfind(record_key(library)) != std::string::npos ? LinkedVersion::kOther
                                                                 : LinkedVersion::kUnknown;
}

}  // namespace gemmgate
