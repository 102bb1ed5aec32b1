#include "vectors/hdf5/library.hpp"

#include <hdf5.h>

#include "base/error.hpp"

namespace gemmgate::hdf5 {
namespace {

// The innermost entry of the error stack is the one that names the cause.
std::string library_error() {
  std::string message = "unknown HDF5 error";
  const auto first_only = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, first_only, &message);
  constexpr std::string_view kSystemError = "error message = '";
  if (const std::size_t at = message.find(kSystemError); at != std::string::npos) {
    message.erase(0, at + kSystemError.size());
    return message.substr(0, message.find('\''));
  }
  return printable(message);
}

// Whether the last call failed on one of the "messages" that make up an object's header.
bool failed_to_decode_message() {
  bool found = false;
  const auto look = [](unsigned /*depth*/, const H5E_error2_t* error, void* result) -> herr_t {
    if (error->maj_num == H5E_OHDR && error->min_num == H5E_CANTDECODE)
      *static_cast<bool*>(result) = true;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, look, &found);
  return found;
}

// From version 2 on a header has a checksum, which the library verifies when it loads the header.
bool header_passes_checksum(hid_t group, const std::string& name) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_native_info_t info;
  const herr_t status =
      H5Oget_native_info_by_name(group, name.c_str(), &info, H5O_NATIVE_INFO_HDR, H5P_DEFAULT);
#else
  H5O_info_t info;
  const herr_t status = H5Oget_info_by_name2(group, name.c_str(), &info, H5O_INFO_HDR, H5P_DEFAULT);
#endif
  return status >= 0 && info.hdr.version >= 2;
}

}  // namespace

Handle::~Handle() { close(); }

bool Handle::close() { return id_ < 0 || H5Idec_ref(std::exchange(id_, -1)) >= 0; }

void start_library() {
  // The library's exit handler crashes on a file that could not be closed, as on a full disk.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::int64_t reading(std::int64_t result, const std::string& place) {
  if (result < 0) fail("{} is damaged: {}", place, library_error());
  return result;
}

std::int64_t reading_header(std::int64_t result, std::int64_t group, const std::string& name,
                            const std::string& place) {
  if (result >= 0) return result;
  const std::string cause = library_error();  // the next call to the library clears it
  // A header that is intact and still cannot be decoded is in a format that the library lacks.
  if (failed_to_decode_message() && header_passes_checksum(group, name)) {
    fail(
        "{} was written in the format of a newer HDF5 than this gemmgate's {}.{} ({}); save it "
        "with h5py.File(name, \"w\", libver=(\"v110\", \"v110\"))",
        place, H5_VERS_MAJOR, H5_VERS_MINOR, cause);
  }
  fail("{} is damaged: {}", place, cause);
}

std::int64_t writing(std::int64_t result, const std::string& place) {
  if (result < 0) fail("cannot write {}: {}", place, library_error());
  return result;
}

Handle type_of(ElementType type) {
  switch (type) {
    case ElementType::kUint8:
      return Handle(H5Tcopy(H5T_STD_U8LE));
    case ElementType::kInt8:
      return Handle(H5Tcopy(H5T_STD_I8LE));
    case ElementType::kInt32:
      return Handle(H5Tcopy(H5T_STD_I32LE));
    case ElementType::kUint16:
      return Handle(H5Tcopy(H5T_STD_U16LE));
    case ElementType::kUint32:
      return Handle(H5Tcopy(H5T_STD_U32LE));
    case ElementType::kHalf:
      return type_of(kF16);
    case ElementType::kFloat:
      return Handle(H5Tcopy(H5T_IEEE_F32LE));
    case ElementType::kDouble:
      break;
  }
  return Handle(H5Tcopy(H5T_IEEE_F64LE));
}

Handle type_of(const NumberType& type) {
  Handle result(H5Tcopy(H5T_IEEE_F32LE));
  const int sign = type.bits - 1;
  H5Tset_fields(result, sign, type.mantissa_bits, sign - type.mantissa_bits, 0, type.mantissa_bits);
  H5Tset_size(result, type.bytes());
  H5Tset_ebias(result, type.bias);
  return result;
}

}  // namespace gemmgate::hdf5
