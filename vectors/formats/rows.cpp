// Codes that follow each other along k. Those under 8 bits share bytes, with the low bits first.
#include <algorithm>

#include "base/parallel.hpp"
#include "vectors/formats/packings.hpp"

namespace gemmgate {
namespace {

GEMMGATE_VECTORIZED void unpack(int bits, const std::uint8_t* __restrict bytes,
                                std::uint8_t* __restrict codes, std::size_t count) {
  if (bits == 4) {
    for (std::size_t i = 0; i < count / 2; ++i) {
      codes[2 * i] = bytes[i] & 15;
      codes[2 * i + 1] = bytes[i] >> 4;
    }
    return;
  }
  for (std::size_t i = 0; i < count / 4; ++i) {  // four codes of six bits in three bytes
    const std::uint32_t word = bytes[3 * i] | bytes[3 * i + 1] << 8 | bytes[3 * i + 2] << 16;
    for (int code = 0; code < 4; ++code) codes[4 * i + code] = word >> (6 * code) & 63;
  }
}

GEMMGATE_VECTORIZED void pack(int bits, const std::uint8_t* __restrict codes,
                              std::uint8_t* __restrict bytes, std::size_t count) {
  if (bits == 4) {
    for (std::size_t i = 0; i < count / 2; ++i) bytes[i] = codes[2 * i] | codes[2 * i + 1] << 4;
    return;
  }
  for (std::size_t i = 0; i < count / 4; ++i) {
    std::uint32_t word = 0;
    for (int code = 0; code < 4; ++code) word |= codes[4 * i + code] << (6 * code);
    for (int byte = 0; byte < 3; ++byte) bytes[3 * i + byte] = word >> (8 * byte);
  }
}

// Words are little-endian, so these are the same bytes.
ArraySpec in_words(const Format& /*format*/, std::int64_t rows, std::int64_t k) {
  return {ElementType::kUint32, {rows, k / 8}};
}

}  // namespace

ArraySpec row_codes_spec(const Format& format, std::int64_t rows, std::int64_t k) {
  const NumberType& type = *format.element;
  return {storage_of(type), {rows, type.bits < 8 ? k * type.bits / 8 : k}};
}

void decode_row_codes(const Operands& operands, Side side, std::int64_t row, std::int64_t first_k,
                      std::span<float> codes) {
  const NumberType& type = *operands.format(side).element;
  const std::uint8_t* bytes =
      &operands[operands_of(side).codes][(row * operands.shape.k + first_k) * type.bits / 8];
  if (type.bits >= 8) return decode_row(type, bytes, codes);
  std::array<std::uint8_t, 1024> unpacked;
  for (std::size_t first = 0; first < codes.size(); first += unpacked.size()) {
    const std::size_t count = std::min(unpacked.size(), codes.size() - first);
    unpack(type.bits, bytes + first * type.bits / 8, unpacked.data(), count);
    decode_row(type, unpacked.data(), codes.subspan(first, count));
  }
}

void encode_row_codes(Operands& operands, Side side, std::int64_t row, std::span<const float> codes,
                      const Line& /*line*/) {
  const NumberType& type = *operands.format(side).element;
  std::uint8_t* bytes = &operands[operands_of(side).codes][row * operands.shape.k * type.bits / 8];
  if (type.bits >= 8) return encode_row(type, codes, bytes);
  Bytes unpacked(codes.size());
  encode_row(type, codes, unpacked.data());
  pack(type.bits, unpacked.data(), bytes, unpacked.size());
}

constinit const Packing kRowPacking{
    .codes_spec = row_codes_spec, .decode = decode_row_codes, .encode = encode_row_codes};

constinit const Packing kInt4Packing{.k_multiple = 128,
                                     .scales_by_group = true,
                                     .codes_spec = in_words,
                                     .decode = decode_row_codes,
                                     .encode = encode_row_codes};

}  // namespace gemmgate
