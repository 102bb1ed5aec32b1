#include "cli/file_kinds.hpp"

#include <fstream>

namespace gemmgate::cli {
namespace {

bool file_starts_with(const Path& path, std::string_view magic) {
  std::error_code absent;
  std::string start(magic.size(), '\0');
  if (std::filesystem::is_regular_file(path, absent))
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return start == magic;
}

}  // namespace

bool may_be_results(const Path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) || path.extension() == ".json" ||
         file_starts_with(path, "{");
}

bool may_be_vectors(const Path& path) {
  return !may_be_results(path) && (path.extension() == ".h5" || file_starts_with(path, "\211HDF"));
}

bool may_be_plugin(const Path& path) {
  return !may_be_results(path) && (path.extension() == ".so" || file_starts_with(path, "\177ELF"));
}

}  // namespace gemmgate::cli
