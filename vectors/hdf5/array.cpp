// Reads datasets, whichever program wrote them.
#include <hdf5.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "vectors/hdf5/library.hpp"

namespace gemmgate::hdf5 {
namespace {

constexpr double kBestCompression = 1100;  // deflate's limit is 1032 to 1

SavedType unsupported(hid_t type, std::string name) {
  return {.kind = SavedType::Kind::kUnsupported,
          .bytes = static_cast<int>(H5Tget_size(type)),
          .name = std::move(name)};
}

// h5py.opaque_dtype puts NumPy's code for the type in the tag. ml_dtypes' types all have the code
// of plain bytes, "V", except for e5m2.
SavedType opaque_type(hid_t type) {
  char* const stored = H5Tget_tag(type);
  const std::string tag = stored != nullptr ? stored : "";
  H5free_memory(stored);
  const int bytes = H5Tget_size(type);
  if (tag.empty() || matches_glob("NUMPY:[<|]V*", tag)) return SavedType::opaque(bytes);
  if (matches_glob("NUMPY:[<|][ui]*", tag) && bytes <= 8)
    return SavedType::integer(bytes, tag[7] == 'i');
  if (tag == "NUMPY:<f2" && bytes == 2) return SavedType::of(kF16);
  if (tag == "NUMPY:<f1" && bytes == 1) return SavedType::of(kE5M2);
  return unsupported(type, strfmt("opaque '{}'", printable(tag)));
}

SavedType saved_type(hid_t stored) {
  if (H5Tget_class(stored) == H5T_OPAQUE) return opaque_type(stored);
  const Handle plain(H5Tcopy(stored));
  if (H5Tget_class(plain) == H5T_INTEGER) H5Tset_sign(plain, H5T_SGN_NONE);
  H5Tset_order(plain, H5T_ORDER_LE);
  const int bytes = H5Tget_size(plain);
  for (const hid_t integer : {H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE}) {
    if (H5Tequal(plain, integer) > 0)
      return SavedType::integer(bytes, H5Tget_sign(stored) == H5T_SGN_2);
  }
  for (const hid_t wide : {H5T_IEEE_F32LE, H5T_IEEE_F64LE}) {
    if (H5Tequal(plain, wide) > 0) return SavedType::wide_float(bytes);
  }
  for (const NumberType* narrow : {&kF16, &kBf16, &kE4M3, &kE4M3Fnuz, &kE5M2, &kE5M2Fnuz}) {
    if (H5Tequal(plain, type_of(*narrow)) > 0) return SavedType::of(*narrow);
  }
  return unsupported(stored, strfmt("an unknown {}-byte type", bytes));
}

std::vector<std::int64_t> dims_of(hid_t dataset, const std::string& place) {
  const Handle space(reading(H5Dget_space(dataset), place));
  std::vector<hsize_t> dims(reading(H5Sget_simple_extent_ndims(space), place));
  reading(H5Sget_simple_extent_dims(space, dims.data(), nullptr), place);
  double elements = 1;
  for (const hsize_t extent : dims) elements *= std::max<hsize_t>(extent, 1);
  if (elements > kMostRepeatedElements)
    fail("{} is too large: the limit for one matrix is {} elements", place, kMostRepeatedElements);
  return {dims.begin(), dims.end()};
}

bool is_compressed(hid_t properties) {
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    const H5Z_filter_t filter =
        H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32) return true;
  }
  return false;
}

// Missing data would read as zeros, and a small file could ask for any amount of memory.
void require_all_data(hid_t dataset, const SavedArray& array) {
  const Handle properties(reading(H5Dget_create_plist(dataset), array.place));
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (layout == H5D_VIRTUAL || H5Pget_external_count(properties) != 0) {
    fail("{} keeps its data in another file, which is not supported; save a copy, x[()]",
         array.place);
  }
  if (H5Pall_filters_avail(properties) <= 0) {
    fail("{} is compressed with a filter that HDF5 does not have built in; use gzip", array.place);
  }
  hsize_t file_bytes = 0;
  H5Fget_filesize(Handle(H5Iget_file_id(dataset)), &file_bytes);
  const double stored = std::min(H5Dget_storage_size(dataset), file_bytes);
  const double most_bytes = stored * (is_compressed(properties) ? kBestCompression : 1);
  const double element_bytes = H5Tget_size(Handle(H5Dget_type(dataset)));
  const double bytes = element_bytes * array.elements();
  bool whole = most_bytes >= bytes;
  if (whole && layout == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(array.dims.size());
    reading(H5Pget_chunk(properties, chunk.size(), chunk.data()), array.place);
    hsize_t needed = 1;
    hsize_t present = 0;
    double chunk_bytes = element_bytes;
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      if (chunk[i] == 0) fail("{} is damaged: its chunks are empty", array.place);
      needed *= (array.dims[i] + chunk[i] - 1) / chunk[i];
      chunk_bytes *= chunk[i];
    }
    reading(H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &present), array.place);
    whole = present == needed && most_bytes >= needed * chunk_bytes;
  }
  if (!whole)
    fail("{} is incomplete: the file does not hold all of its {}", array.place, as_size(bytes));
}

void read_all(hid_t dataset, const std::string& place, void* data) {
  // The file's own type in this machine's byte order, so that no value is converted.
  const Handle stored(reading(H5Dget_type(dataset), place));
  const Handle type(H5Tcopy(stored));
  H5Tset_order(type, H5T_ORDER_LE);
  reading(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), place);
}

}  // namespace

SavedArray Group::array(const std::string& name) const {
  const auto dataset = std::make_shared<Handle>(open_child(name));
  const std::string where = place(name);
  if (H5Iget_type(*dataset) != H5I_DATASET) fail("{} is not a dataset", where);
  SavedArray array{.place = where,
                   .type = saved_type(Handle(reading(H5Dget_type(*dataset), where))),
                   .dims = dims_of(*dataset, where),
                   .read = [dataset, where](void* data) { read_all(*dataset, where, data); }};
  require_all_data(*dataset, array);
  return array;
}

}  // namespace gemmgate::hdf5
