// The probe: a child process that walks an HDF5 file before this process opens it. Damage to a
// file's unchecksummed parts can make the library crash, loop or exhaust memory.
#pragma once

#include "base/files.hpp"

namespace gemmgate::hdf5 {

/// Names the gemmgate program, which is run as `gemmgate probe FILE`. Until then, no HDF5 file can
/// be opened for reading.
void set_probe_program(const Path& program);

/// The whole life of the child.
[[noreturn]] void run_probe(const Path& file);

}  // namespace gemmgate::hdf5
