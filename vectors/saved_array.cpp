#include "vectors/saved_array.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace gemmgate {
namespace {

template <class Element>
std::vector<Element> read_elements(const SavedArray& array) {
  std::vector<Element> elements(array.elements());
  array.read(elements.data());
  return elements;
}

[[noreturn]] void refuse_to_round(const SavedArray& array, std::int64_t index, double value,
                                  std::string_view type, std::string_view advice) {
  std::vector<std::int64_t> position(array.dims.size());
  for (std::size_t axis = position.size(); axis-- > 0; index /= array.dims[axis])
    position[axis] = index % array.dims[axis];
  fail("{}, and {} cannot hold its value {}{} exactly; {}", array.describe(), type, value,
       position.empty() ? "" : " at " + as_dims(position), advice);
}

std::vector<double> integer_values(const SavedArray& array) {
  const int size = array.type.bytes;
  std::vector<std::uint8_t> bytes(array.elements() * size);
  array.read(bytes.data());
  std::vector<double> values(array.elements());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_negative = array.type.is_signed && bytes[(i + 1) * size - 1] >= 0x80;
    std::uint64_t word = is_negative ? UINT64_MAX : 0;
    std::memcpy(&word, &bytes[i * size], size);
    values[i] = is_negative ? -static_cast<double>(-word) : static_cast<double>(word);
  }
  return values;
}

template <class Element>
std::vector<std::uint8_t> bytes_of(const std::vector<Element>& elements) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(elements.data());
  return {first, first + elements.size() * sizeof(Element)};
}

// Every type that is wanted in the end fits in f32, and `wanted` is its name for the error.
std::vector<float> read_as_f32(const SavedArray& array, std::string_view wanted,
                               std::string_view advice) {
  require_memory((array.type.bytes + 4.0) * array.elements(), array.place);
  if (array.type.is_wide_float() && array.type.bytes == 4) return read_elements<float>(array);
  std::vector<float> values(array.elements());
  if (array.type.narrow_float != nullptr) {
    std::vector<std::uint8_t> codes(values.size() * array.type.bytes);
    array.read(codes.data());
    decode_row(*array.type.narrow_float, codes.data(), values);
    return values;
  }
  const std::vector<double> doubles =
      array.type.is_integer() ? integer_values(array) : read_elements<double>(array);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(doubles[i]);
    if (values[i] != doubles[i] && !std::isnan(doubles[i]))
      refuse_to_round(array, i, doubles[i], wanted, advice);
  }
  return values;
}

// Widening a NaN keeps its sign and its payload, so this gives back the word that it came from.
std::uint16_t nan_word(const NumberType& type, float nan) {
  const std::uint32_t payload =
      (std::bit_cast<std::uint32_t>(nan) & 0x7FFFFF) >> (23 - type.mantissa_bits);
  return encode(type, std::copysign(INFINITY, nan)) | (payload != 0 ? payload : 1);
}

}  // namespace

SavedType SavedType::integer(int bytes, bool is_signed) {
  return {.kind = Kind::kInteger,
          .bytes = bytes,
          .is_signed = is_signed,
          .name = strfmt("{}{}", is_signed ? 'i' : 'u', 8 * bytes)};
}

SavedType SavedType::opaque(int bytes) {
  return {.kind = Kind::kOpaque,
          .bytes = bytes,
          .narrow_float = bytes == 2 ? &kBf16 : nullptr,
          .name = bytes == 2 ? "opaque bf16" : strfmt("opaque {}-byte", bytes)};
}

SavedType SavedType::of(const NumberType& type) {
  return {.kind = Kind::kFloat,
          .bytes = type.bytes(),
          .narrow_float = &type,
          .name = std::string(type.name)};
}

SavedType SavedType::wide_float(int bytes) {
  return {.kind = Kind::kFloat, .bytes = bytes, .name = strfmt("f{}", 8 * bytes)};
}

std::int64_t SavedArray::elements() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : dims) count *= extent;
  return count;
}

std::string SavedArray::describe() const {
  return strfmt("{} is {} {}", place, type.name, as_dims(dims));
}

std::string as_dims(std::span<const std::int64_t> dims) {
  std::string text;
  for (const std::int64_t extent : dims) text += strfmt("[{}]", extent);
  return dims.empty() ? "scalar" : text;
}

std::string_view numpy_name(const NumberType& type) {
  constexpr std::pair<const NumberType*, std::string_view> kNames[] = {
      {&kE2M1, "ml_dtypes.float4_e2m1fn"},
      {&kE2M3, "ml_dtypes.float6_e2m3fn"},
      {&kE3M2, "ml_dtypes.float6_e3m2fn"},
      {&kE4M3, "ml_dtypes.float8_e4m3fn"},
      {&kE4M3Fnuz, "ml_dtypes.float8_e4m3fnuz"},
      {&kE5M2, "ml_dtypes.float8_e5m2"},
      {&kE5M2Fnuz, "ml_dtypes.float8_e5m2fnuz"},
      {&kE8M0, "ml_dtypes.float8_e8m0fnu"},
      {&kBf16, "ml_dtypes.bfloat16"},
      {&kF16, "np.float16"},
      {&kF32, "np.float32"},
      {&kI8, "np.int8"}};
  for (const auto& [known, name] : kNames) {
    if (known == &type) return name;
  }
  return "np.uint8";
}

std::vector<float> read_floats(const SavedArray& array, std::string_view advice) {
  return read_as_f32(array, "f32", advice);
}

std::vector<std::uint16_t> read_words(const SavedArray& array, const NumberType& type,
                                      std::string_view advice) {
  const std::vector<float> values = read_as_f32(array, type.name, advice);
  std::vector<std::uint16_t> words(values.size());
  encode_row(type, values, reinterpret_cast<std::uint8_t*>(words.data()));
  const std::span<const float> value_of = code_values(type);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) {
      words[i] = nan_word(type, values[i]);
    } else if (std::isinf(values[i])) {
      words[i] = encode(type, values[i]);  // encode_row saturates
    } else if (value_of[words[i]] != values[i]) {
      refuse_to_round(array, i, values[i], type.name, advice);
    }
  }
  return words;
}

std::vector<std::uint8_t> read_codes(const SavedArray& array, const NumberType& type,
                                     std::string_view advice) {
  if (type.bytes() == 4) return bytes_of(read_floats(array, advice));
  if (type.bytes() == 2) return bytes_of(read_words(array, type, advice));
  const std::vector<float> values = read_as_f32(array, type.name, advice);
  const std::span<const float> value_of = code_values(type);
  std::vector<std::uint8_t> codes(values.size());
  encode_row(type, values, codes.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float stored = value_of[codes[i]];
    if (stored != values[i] && !(std::isnan(stored) && std::isnan(values[i])))
      refuse_to_round(array, i, values[i], type.name, advice);
  }
  return codes;
}

std::vector<std::int32_t> read_integers(const SavedArray& array, std::string_view advice) {
  const std::vector<float> values = read_as_f32(array, "a zero point", advice);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::trunc(values[i]) != values[i] || std::abs(values[i]) >= 0x1p31)
      refuse_to_round(array, i, values[i], "i32", advice);
  }
  return {values.begin(), values.end()};
}

std::vector<std::uint8_t> pack_codes(std::span<const std::uint8_t> codes, int bits) {
  std::vector<std::uint8_t> bytes((codes.size() * bits + 7) / 8);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const std::size_t first = i * bits / 8;
    const unsigned placed = codes[i] << (i * bits % 8);
    bytes[first] |= placed;
    if (first + 1 < bytes.size()) bytes[first + 1] |= placed >> 8;
  }
  return bytes;
}

std::vector<std::uint8_t> unpack_codes(std::span<const std::uint8_t> bytes, int bits) {
  std::vector<std::uint8_t> codes(bytes.size() * 8 / bits);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const std::size_t first = i * bits / 8;
    const unsigned pair = bytes[first] | (first + 1 < bytes.size() ? bytes[first + 1] << 8 : 0);
    codes[i] = pair >> (i * bits % 8) & ((1U << bits) - 1);
  }
  return codes;
}

}  // namespace gemmgate
