// Which shared libraries a plug-in was linked against. A library can be rebuilt under an old
// plug-in, which then runs new code without a byte of it having changed.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace gemmgate {

/// Whether the library belongs to the operating system or to a GPU's toolkit, by its folder.
bool is_system_library(const Path& library);

/// Appends the names and hashes of those inputs that are the user's shared libraries to the
/// plug-in, where the loader ignores them.
void record_linked_libraries(const Path& plugin, const std::vector<Path>& linker_inputs);

enum class LinkedVersion {
  kSame,
  kOther,
  kUnknown,  ///< the library was not linked directly, or the plug-in has no record
};

/// Compares a library with the one of its name that the plug-in was linked against.
LinkedVersion compare_with_linked(const Path& plugin, const Path& library, const std::string& hash);

}  // namespace gemmgate
