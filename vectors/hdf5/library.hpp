// What datasets and groups both need of the HDF5 library.
#pragma once

#include "vectors/hdf5.hpp"

namespace gemmgate::hdf5 {

/// Silences the library on this thread.
void start_library();

/// Pass on a call's result, or fail with the library's own account of the cause.
std::int64_t reading(std::int64_t result, const std::string& place);
std::int64_t writing(std::int64_t result, const std::string& place);

/// Little-endian.
Handle type_of(ElementType type);

}  // namespace gemmgate::hdf5
