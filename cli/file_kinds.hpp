// Tells from a path on the command line what it was meant as. The file may be missing or damaged,
// so its name counts as well as its first bytes.
#pragma once

#include "base/files.hpp"

namespace gemmgate::cli {

/// A folder, or a JSON file.
bool may_be_results(const Path& path);
/// An HDF5 file.
bool may_be_vectors(const Path& path);
/// A shared library.
bool may_be_plugin(const Path& path);

}  // namespace gemmgate::cli
