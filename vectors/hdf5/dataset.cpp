// Writes datasets.
#include <hdf5.h>

#include "vectors/hdf5/library.hpp"

namespace gemmgate::hdf5 {

void Dataset::write_rows(std::int64_t first, std::int64_t count, const void* data) {
  std::vector<hsize_t> start(spec_.dims.size());
  std::vector<hsize_t> size(spec_.dims.begin(), spec_.dims.end());
  start[0] = first;
  size[0] = count;
  const Handle in_file(H5Dget_space(handle_));
  const Handle in_memory(H5Screate_simple(size.size(), size.data(), nullptr));
  writing(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr),
          file_);
  writing(H5Dwrite(handle_, type_of(spec_.type), in_memory, in_file, H5P_DEFAULT, data), file_);
}

void Dataset::close() { writing(handle_.close() ? 0 : -1, file_); }

}  // namespace gemmgate::hdf5
