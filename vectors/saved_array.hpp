// An array as another program saved it, in HDF5 or in safetensors, and its exact conversions.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "vectors/number.hpp"

namespace gemmgate {

/// What a file says about the elements of an array.
struct SavedType {
  enum class Kind {
    kInteger,  ///< raw words, or whole numbers
    kFloat,
    /// Bytes without a type. h5py stores every ml_dtypes array so: bf16 is the only such type of
    /// two bytes, and nothing tells the types of one byte apart.
    kOpaque,
    kUnsupported,
  };

  Kind kind = Kind::kUnsupported;
  int bytes = 0;
  bool is_signed = false;  ///< of an integer
  /// The type of a float that is narrower than f32. Two opaque bytes count as bf16.
  const NumberType* narrow_float = nullptr;
  std::string name;  ///< for messages

  static SavedType integer(int bytes, bool is_signed = false);
  static SavedType opaque(int bytes);
  static SavedType of(const NumberType& type);
  static SavedType wide_float(int bytes);

  bool is_integer() const { return kind == Kind::kInteger; }
  /// Whether the elements are known to be values, and cannot be the bits of another type.
  bool has_values() const { return kind == Kind::kFloat || narrow_float != nullptr; }
  bool is_wide_float() const { return kind == Kind::kFloat && narrow_float == nullptr; }
  /// Whether the elements are bits that only the format can give a meaning.
  bool is_raw() const { return kind != Kind::kUnsupported && !has_values(); }
};

/// The file is known to hold all of its data, which is read on demand.
struct SavedArray {
  std::string place;  ///< "file.h5: /group/name", for messages
  SavedType type;
  std::vector<std::int64_t> dims;
  /// Copies out all elements, unconverted, row-major and little-endian.
  std::function<void(void*)> read;

  std::int64_t elements() const;
  /// "file.h5: /w is f16 [8][64]".
  std::string describe() const;
};

/// "[8][64]", or "scalar".
std::string as_dims(std::span<const std::int64_t> dims);
/// The Python for a type, such as "ml_dtypes.bfloat16", for advice on converting an array.
std::string_view numpy_name(const NumberType& type);

/// The values of an array of floats or integers: as f32, as the words of a 16-bit type, as the
/// codes of any type, or as i32. Nothing is ever rounded: the first value that would be is an
/// error, which ends with `advice`.
std::vector<float> read_floats(const SavedArray& array, std::string_view advice);
std::vector<std::uint16_t> read_words(const SavedArray& array, const NumberType& type,
                                      std::string_view advice);
std::vector<std::uint8_t> read_codes(const SavedArray& array, const NumberType& type,
                                     std::string_view advice);
std::vector<std::int32_t> read_integers(const SavedArray& array, std::string_view advice);

/// Codes of up to 8 bits, from one in each byte to a stream with the low bits first, and back.
std::vector<std::uint8_t> pack_codes(std::span<const std::uint8_t> codes, int bits);
std::vector<std::uint8_t> unpack_codes(std::span<const std::uint8_t> bytes, int bits);

}  // namespace gemmgate
