#include "cli/file_kinds.hpp"

#include "base/error.hpp"
#include "reports/reports.hpp"
#include "vectors/vector_file.hpp"

namespace gemmgate::cli {
namespace {

bool has_content(const Path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && !std::filesystem::is_empty(path, absent);
}

bool is_other_hdf5_file(const Path& path) {
  try {
    const hdf5::Group root = hdf5::Group::open_file(path);
    return !root.has_attribute("format") || root.text("format") != kVectorFileFormat;
  } catch (const Error&) {
    return false;  // It is damaged.
  }
}

}  // namespace

bool may_be_vectors(const Path& path) {
  return !may_be_results(path) && (path.extension() == ".h5" || file_starts_with(path, "\211HDF"));
}

bool may_be_plugin(const Path& path) {
  return !may_be_results(path) && (path.extension() == ".so" || file_starts_with(path, "\177ELF"));
}

void require_place_for_vectors(const Path& output) {
  if (output.extension() == ".so" || output.extension() == ".hip")
    fail("{} is no name for a vector file; end it in .h5", output.string());
  if (has_content(output) && (!may_be_vectors(output) || is_other_hdf5_file(output)))
    fail("{} is not a vector file, so it is not replaced; remove it, or choose another name",
         output.string());
}

void require_place_for_binary(const Path& output) {
  if (has_content(output) && !may_be_plugin(output))
    fail(
        "{} is not a plug-in or a program, so it is not replaced; remove it, or choose another "
        "name",
        output.string());
}

}  // namespace gemmgate::cli
