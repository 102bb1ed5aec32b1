#include <hdf5.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "vectors/hdf5/library.hpp"

namespace gemmgate::hdf5 {
namespace {

constexpr std::size_t kLongestText = 1 << 16;

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

// Without timestamps, the same vectors make the same file.
Handle timeless(hid_t property_class) {
  Handle properties(H5Pcreate(property_class));
  H5Pset_obj_track_times(properties, false);
  return properties;
}

}  // namespace

bool is_hdf5_file(const Path& path) {
  require_readable(path);
  start_library();
  return H5Fis_hdf5(path.c_str()) > 0;
}

Group Group::open_file(const Path& path) {
  if (require_readable(path) == 0) fail("{} is empty", path.string());
  if (!is_hdf5_file(path)) fail("{} is not an HDF5 file", path.string());
  probe_structure(path);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);  // files are replaced whole, and clusters lack locks
  return {Handle(reading(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), path.string())),
          path.string(), ""};
}

Group Group::create_file(const Path& path, const Path& shown_as) {
  start_library();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);  // has checksums on its structure
  H5Pset_file_locking(access, false, true);
  H5Pset_sieve_buf_size(access, 0);  // so that a failed write is reported by the call that made it
  const Handle creation = timeless(H5P_FILE_CREATE);
  return {
      Handle(writing(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access), shown_as.string())),
      shown_as.string(), ""};
}

std::string Group::place(const std::string& child) const {
  if (child.empty()) return path_.empty() ? file_ : file_ + ": " + path_;
  return file_ + ": " + path_ + "/" + child;
}

bool Group::has(const std::string& name) const {
  start_library();  // its settings are per thread, and a thread's work starts with a look-up
  return reading(H5Lexists(handle_, name.c_str(), H5P_DEFAULT), place(name)) > 0;
}

std::vector<std::string> Group::children() const {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  reading(H5Literate(handle_, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names), place());
  std::ranges::sort(names);
  return names;
}

Handle Group::open_child(const std::string& name) const {
  if (!has(name)) fail("{} is missing", place(name));
  H5L_info_t link;
  reading(H5Lget_info(handle_, name.c_str(), &link, H5P_DEFAULT), place(name));
  if (link.type != H5L_TYPE_HARD)
    fail("{} is a link, which is not supported; save a copy of its target", place(name));
  return Handle(
      reading_header(H5Oopen(handle_, name.c_str(), H5P_DEFAULT), handle_, name, place(name)));
}

Group Group::group(const std::string& name) const {
  Handle child = open_child(name);
  if (H5Iget_type(child) != H5I_GROUP) fail("{} is not a group", place(name));
  return {std::move(child), file_, path_ + "/" + name};
}

Group Group::create_group(const std::string& name) {
  const Handle creation = timeless(H5P_GROUP_CREATE);
  return {Handle(writing(H5Gcreate2(handle_, name.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT),
                         place(name))),
          file_, path_ + "/" + name};
}

Dataset Group::create_dataset(const std::string& name, const ArraySpec& spec) {
  const std::vector<hsize_t> dims(spec.dims.begin(), spec.dims.end());
  const Handle space(H5Screate_simple(dims.size(), dims.data(), nullptr));
  const Handle creation = timeless(H5P_DATASET_CREATE);
  const Handle type = type_of(spec.type);
  return {Handle(writing(
              H5Dcreate2(handle_, name.c_str(), type, space, H5P_DEFAULT, creation, H5P_DEFAULT),
              file_)),
          spec, file_};
}

bool Group::has_attribute(const std::string& name) const {
  return reading_header(H5Aexists(handle_, name.c_str()), handle_, ".", place()) > 0;
}

Handle Group::open_attribute(const std::string& name) const {
  if (!has_attribute(name)) fail("{} has no attribute '{}'", place(), name);
  Handle attribute(reading(H5Aopen(handle_, name.c_str(), H5P_DEFAULT), place()));
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) {
    fail("{}: attribute '{}' should be a single value", place(), name);
  }
  return attribute;
}

std::string Group::text(const std::string& name) const {
  const Handle attribute = open_attribute(name);
  const Handle type(reading(H5Aget_type(attribute), place()));
  if (H5Tget_class(type) != H5T_STRING || H5Tget_size(type) > kLongestText) {
    fail("{}: attribute '{}' should be a short string", place(), name);
  }
  std::string value(H5Tget_size(type), '\0');
  if (H5Tis_variable_str(type) > 0) {
    char* stored = nullptr;
    reading(H5Aread(attribute, type, &stored), place());
    value = stored != nullptr ? stored : "";
    H5free_memory(stored);
    return value;
  }
  reading(H5Aread(attribute, type, value.data()), place());
  value.resize(std::strlen(value.c_str()));
  return std::string(H5Tget_strpad(type) == H5T_STR_SPACEPAD ? trimmed(value) : value);
}

std::int64_t Group::integer(const std::string& name) const {
  const Handle attribute = open_attribute(name);
  if (H5Tget_class(Handle(H5Aget_type(attribute))) != H5T_INTEGER) {
    fail("{}: attribute '{}' should be an integer", place(), name);
  }
  std::int64_t value = 0;
  reading(H5Aread(attribute, H5T_NATIVE_INT64, &value), place());
  return value;
}

void Group::set_attribute(const std::string& name, std::int64_t type, const void* value) {
  const Handle scalar(H5Screate(H5S_SCALAR));
  const Handle attribute(
      writing(H5Acreate2(handle_, name.c_str(), type, scalar, H5P_DEFAULT, H5P_DEFAULT), file_));
  writing(H5Awrite(attribute, type, value), file_);
}

void Group::set(const std::string& name, const std::string& value) {
  const char* characters = value.c_str();
  set_attribute(name, text_type(), &characters);
}

void Group::set(const std::string& name, std::int64_t value) {
  set_attribute(name, H5T_STD_I64LE, &value);
}

void Group::close_file() {
  writing(H5Fflush(handle_, H5F_SCOPE_LOCAL), file_);
  writing(handle_.close() ? 0 : -1, file_);
}

}  // namespace gemmgate::hdf5
