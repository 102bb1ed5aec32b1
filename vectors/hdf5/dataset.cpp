#include <hdf5.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "vectors/hdf5/library.hpp"

namespace gemmgate::hdf5 {
namespace {

constexpr double kBestCompression = 1100;  // deflate's limit is 1032 to 1

std::string describe(const ArraySpec& spec) {
  constexpr std::array kNames{"u8", "u16", "u32", "f16", "f32", "f64"};
  std::string text = std::string(kNames[static_cast<int>(spec.type)]) + " ";
  for (const std::int64_t extent : spec.dims) text += strfmt("[{}]", extent);
  return spec.present() ? text : text + "scalar";
}

bool is_compressed(hid_t properties) {
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    const H5Z_filter_t filter =
        H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32) return true;
  }
  return false;
}

}  // namespace

ArraySpec Dataset::spec() const {
  const Handle space(reading(H5Dget_space(handle_), place_));
  std::vector<hsize_t> dims(reading(H5Sget_simple_extent_ndims(space), place_));
  reading(H5Sget_simple_extent_dims(space, dims.data(), nullptr), place_);
  if (std::ranges::any_of(dims, [](hsize_t extent) { return extent > kMostElements; })) {
    fail("{} is too large: the limit for one matrix is {} elements", place_, kMostElements);
  }
  const Handle stored(reading(H5Dget_type(handle_), place_));
  const Handle plain(H5Tcopy(stored));
  if (H5Tget_class(plain) == H5T_INTEGER) H5Tset_sign(plain, H5T_SGN_NONE);
  for (const ElementType type : {ElementType::kU8, ElementType::kU16, ElementType::kU32,
                                 ElementType::kHalf, ElementType::kF32, ElementType::kF64}) {
    const Handle candidate = type_of(type);
    if (H5Tget_order(plain) == H5T_ORDER_BE) H5Tset_order(candidate, H5T_ORDER_BE);
    if (H5Tequal(plain, candidate) > 0) return {type, {dims.begin(), dims.end()}};
  }
  fail("{} has an element type of {} bytes that no format uses", place_, H5Tget_size(stored));
}

void Dataset::require(const ArraySpec& wanted) const {
  const ArraySpec found = spec();
  const bool raw_halves = wanted.type == ElementType::kHalf && found.type == ElementType::kU16;
  if (found.dims != wanted.dims || (found.type != wanted.type && !raw_halves)) {
    fail("{} is {}, and should be {}", place_, describe(found), describe(wanted));
  }
  const Handle properties(reading(H5Dget_create_plist(handle_), place_));
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (layout == H5D_VIRTUAL || H5Pget_external_count(properties) != 0) {
    fail("{} keeps its data in another file, which is not supported", place_);
  }
  if (H5Pall_filters_avail(properties) <= 0) {
    fail("{} is compressed with a filter that HDF5 does not have built in; use gzip", place_);
  }
  // Missing data would read as zeros, and a small file could ask for any amount of memory.
  hsize_t file_bytes = 0;
  H5Fget_filesize(Handle(H5Iget_file_id(handle_)), &file_bytes);
  const double stored = std::min(H5Dget_storage_size(handle_), file_bytes);
  const double most_bytes = stored * (is_compressed(properties) ? kBestCompression : 1);
  bool whole = most_bytes >= wanted.bytes();
  if (whole && layout == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(found.dims.size());
    reading(H5Pget_chunk(properties, chunk.size(), chunk.data()), place_);
    hsize_t needed = 1;
    hsize_t present = 0;
    double chunk_bytes = wanted.element_bytes();
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      if (chunk[i] == 0) fail("{} is damaged: its chunks are empty", place_);
      needed *= (found.dims[i] + chunk[i] - 1) / chunk[i];
      chunk_bytes *= chunk[i];
    }
    reading(H5Dget_num_chunks(handle_, Handle(H5Dget_space(handle_)), &present), place_);
    whole = present == needed && most_bytes >= needed * chunk_bytes;
  }
  if (!whole)
    fail("{} is incomplete: the file does not hold all of its {}", place_, as_size(wanted.bytes()));
}

void Dataset::read(void* data) const {
  // The file's own type in this machine's byte order, so that no value is converted.
  const Handle stored(reading(H5Dget_type(handle_), place_));
  const Handle type(H5Tcopy(stored));
  H5Tset_order(type, H5T_ORDER_LE);
  reading(H5Dread(handle_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), place_);
}

void Dataset::write_rows(std::int64_t first, std::int64_t count, const void* data) {
  const ArraySpec whole = spec();
  std::vector<hsize_t> start(whole.dims.size());
  std::vector<hsize_t> size(whole.dims.begin(), whole.dims.end());
  start[0] = first;
  size[0] = count;
  const Handle in_file(H5Dget_space(handle_));
  const Handle in_memory(H5Screate_simple(size.size(), size.data(), nullptr));
  writing(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr),
          place_);
  writing(H5Dwrite(handle_, type_of(whole.type), in_memory, in_file, H5P_DEFAULT, data), place_);
}

void Dataset::close() { writing(handle_.close() ? 0 : -1, place_); }

}  // namespace gemmgate::hdf5
