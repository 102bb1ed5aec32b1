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

Handle half_type() {
  Handle type(H5Tcopy(H5T_IEEE_F32LE));
  H5Tset_fields(type, 15, 10, 5, 0, 10);
  H5Tset_size(type, 2);
  H5Tset_ebias(type, 15);
  return type;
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

std::int64_t writing(std::int64_t result, const std::string& place) {
  if (result < 0) fail("cannot write {}: {}", place, library_error());
  return result;
}

Handle type_of(ElementType type) {
  switch (type) {
    case ElementType::kU8:
      return Handle(H5Tcopy(H5T_STD_U8LE));
    case ElementType::kU16:
      return Handle(H5Tcopy(H5T_STD_U16LE));
    case ElementType::kU32:
      return Handle(H5Tcopy(H5T_STD_U32LE));
    case ElementType::kHalf:
      return half_type();
    case ElementType::kF32:
      return Handle(H5Tcopy(H5T_IEEE_F32LE));
    case ElementType::kF64:
      break;
  }
  return Handle(H5Tcopy(H5T_IEEE_F64LE));
}

}  // namespace gemmgate::hdf5
