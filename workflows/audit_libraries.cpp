#include "workflows/audit_libraries.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/linked_libraries.hpp"

namespace gemmgate {
namespace {

// A Python package in a checkout has hundreds of modules.
constexpr std::size_t kMostWarnings = 5;

bool loads_same_code(const SubjectInfo& subject, const Library& library) {
  return std::ranges::count(subject.libraries, library.hash, &Library::hash) > 0;
}

// Without a record to go by, a library counts as changed if it is one file for both sides, and is
// younger than the old plug-in.
void check_old_library(const Library& library, const SubjectInfo& before,
                       const SubjectInfo& after) {
  using std::filesystem::last_write_time;
  const LinkedVersion version = compare_with_linked(before.path, library.path, library.hash);
  if (version == LinkedVersion::kSame) return;
  if (version == LinkedVersion::kUnknown &&
      (std::ranges::count(after.libraries, library) == 0 ||
       last_write_time(library.path) <= last_write_time(before.path)))
    return;
  if (is_python_plugin(before.path)) {
    fail(
        "both sides load {0}, which has changed since {1} was written, so the old side may not run "
        "the old code; give each side a folder with its own copy, or audit against the "
        "results.json of a gate that ran before the change; if it is the old code, touch {1}",
        library.path, before.path);
  }
  fail(
      "the old side loads the shared library {}, which has changed since {} was built, so it would "
      "not run the old code; give each side its own copy, or audit against the results.json of a "
      "gate that ran before the change",
      library.path, before.path);
}

// The new side may well load a later library than it was linked against, but not the old side's.
void check_new_library(const Library& library, const SubjectInfo& before,
                       const SubjectInfo& after) {
  if (loads_same_code(before, library) &&
      compare_with_linked(after.path, library.path, library.hash) == LinkedVersion::kOther) {
    fail(
        "the new side loads the old side's shared library {}, and {} was built with another; check "
        "its folder and LD_LIBRARY_PATH",
        library.path, after.path);
  }
}

}  // namespace

std::vector<std::string> check_libraries(const AuditSide& before, const AuditSide& after) {
  if (before.record() == nullptr) {
    for (const Library& library : before.info().libraries)
      check_old_library(library, before.info(), after.info());
  }
  std::vector<std::string> warnings;
  for (const Library& library : after.info().libraries) {
    if (after.record() == nullptr) check_new_library(library, before.info(), after.info());
    if (loads_same_code(before.info(), library)) {
      warnings.push_back(strfmt(
          "both sides load the same {}, so this audit cannot show a change in it", library.path));
    }
  }
  if (warnings.size() > kMostWarnings) {
    const std::size_t more = warnings.size() - (kMostWarnings - 1);
    warnings.resize(kMostWarnings - 1);
    warnings.push_back(strfmt("both sides load {} more of the same libraries or modules", more));
  }
  return warnings;
}

}  // namespace gemmgate
