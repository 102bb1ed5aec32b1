// What datasets and groups both need of the HDF5 library.
#pragma once

#include "vectors/hdf5.hpp"

namespace gemmgate::hdf5 {

/// Silences the library on this thread.
void start_library();

/// Pass on a call's result, or fail with the library's own account of the cause.
std::int64_t reading(std::int64_t result, const std::string& place);
std::int64_t writing(std::int64_t result, const std::string& place);
/// Like `reading`, for a call that decodes the header of the object `name` in `group`. That fails
/// on a feature of a newer HDF5 too, which is no damage.
std::int64_t reading_header(std::int64_t result, std::int64_t group, const std::string& name,
                            const std::string& place);

/// Little-endian.
Handle type_of(ElementType type);
Handle type_of(const NumberType& type);

}  // namespace gemmgate::hdf5
