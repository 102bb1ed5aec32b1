#include "workflows/audit_libraries.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/linked_libraries.hpp"

namespace gemmgate {
namespace {

// Without a record to go by, a library counts as changed if it is one file for both sides, and is
// younger than the old plug-in.
bool has_changed(const Library& library, const SubjectInfo& before, const SubjectInfo& after) {
  const LinkedVersion version = compare_with_linked(before.path, library.path, library.hash);
  if (version != LinkedVersion::kUnknown) return version == LinkedVersion::kOther;
  return std::ranges::count(after.libraries, library) > 0 &&
         std::filesystem::last_write_time(library.path) >
             std::filesystem::last_write_time(before.path);
}

}  // namespace

std::vector<std::string> check_shared_libraries(const SubjectInfo& before,
                                                const SubjectInfo& after) {
  std::vector<std::string> warnings;
  for (const Library& library : before.libraries) {
    if (std::ranges::count(after.libraries, library.hash, &Library::hash) == 0) continue;
    if (has_changed(library, before, after)) {
      fail(
          "both sides load the shared library {}, which has changed since {} was built, so the old "
          "side would run the new code; give each side its own copy, or audit against the "
          "results.json of a gate that ran before the change",
          library.path, before.path);
    }
    warnings.push_back(strfmt(
        "both sides load the same {}, so this audit cannot show a change in it", library.path));
  }
  return warnings;
}

}  // namespace gemmgate
