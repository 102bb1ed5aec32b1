// Tells from a path on the command line what it was meant as. The file may be missing or damaged,
// so its name counts as well as its first bytes.
#pragma once

#include "base/files.hpp"

namespace gemmgate::cli {

/// An HDF5 file.
bool may_be_vectors(const Path& path);
/// A shared library.
bool may_be_plugin(const Path& path);

/// An output may replace an empty file, or one of its own kind even if that is damaged. These two
/// fail on any other, since `-o` is then most likely a slip.
void require_place_for_vectors(const Path& output);
void require_place_for_binary(const Path& output);

}  // namespace gemmgate::cli
