#include <numeric>

#include "base/json.hpp"
#include "tests/core/helpers.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate::test {
namespace {

nlohmann::json known_answers(const std::string& name) {
  return parse_json(read_file(GEMMGATE_TEST_DATA "/" + name, 1 << 20), name);
}

bool same_number(double value, const nlohmann::json& known) {
  return known.is_null() ? std::isnan(value)
                         : value == known.get<double>() &&
                               std::signbit(value) == std::signbit(known.get<double>());
}

TEST_CASE("codecs match ml_dtypes on every code and every tie") {
  const nlohmann::json formats = known_answers("number_formats.json");
  for (const NumberType* type : {&kE4M3, &kE4M3Fnuz, &kE2M1}) {
    const nlohmann::json& known = formats.at(std::string(type->name));
    REQUIRE(known.at("values").size() == code_values(*type).size());
    Bytes codes(code_values(*type).size());
    std::iota(codes.begin(), codes.end(), 0);
    std::vector<float> row(codes.size());
    decode_row(*type, codes.data(), row);
    for (const std::uint8_t code : codes) {
      CHECK(same_number(decode(*type, code), known["values"][code]));
      CHECK(same_number(row[code], known["values"][code]));
    }
    REQUIRE(known.at("encode").size() > 20);
    for (const nlohmann::json& pair : known["encode"]) {
      const auto value = std::bit_cast<float>(pair[0].get<std::uint32_t>());
      std::uint8_t code = 0;
      encode_row(*type, {&value, 1}, &code);
      CHECK(code == pair[1].get<int>());
      CHECK(encode(*type, value) == code);
    }
  }
  for (int code = 0; code < 256; ++code)
    CHECK(same_number(decode_e8m0(code), formats["e8m0"]["values"][code]));
}

TEST_CASE("16-bit types round to even at every tie, in one step") {
  for (const NumberType* type : {&kF16, &kBf16}) {
    int mistakes = 0;
    for (std::uint32_t code = 0; decode(*type, code) < type->largest; ++code) {
      const double tie = (static_cast<double>(decode(*type, code)) + decode(*type, code + 1)) / 2;
      const bool right = encode(*type, tie) == code + code % 2 &&
                         encode(*type, std::nextafter(tie, 0)) == code &&
                         encode(*type, -std::nextafter(tie, HUGE_VAL)) == ((code + 1) | 0x8000);
      mistakes += right ? 0 : 1;
    }
    CHECK(mistakes == 0);
  }
  CHECK(encode(kF16, 65519.9) == 0x7BFF);
  CHECK(encode(kF16, 65520) == 0x7C00);
  CHECK(encode(kE4M3, 1e9) == 0x7E);
  CHECK(encode(kE4M3Fnuz, -0.0) == 0);
}

TEST_CASE("trellis tiles decode to their known answers") {
  const nlohmann::json tiles = known_answers("trellis_tiles.json").at("tiles");
  REQUIRE(tiles.size() == 4);
  for (const nlohmann::json& tile : tiles) {
    // The last of four tiles, so that the order of tiles counts too.
    Operands operands = allocate_operands(
        {{1, 32, 32},
         tile["K"] == 2 ? &find_weight_format("trellis2") : &find_weight_format("trellis3")});
    const auto words = tile["words_u32"].get<std::vector<std::uint32_t>>();
    for (std::size_t i = 0; i < words.size(); ++i)
      set_element(operands[Operand::kW], 3 * words.size() + i, words[i]);
    std::vector<float> values(16);
    for (int n = 0; n < 16; ++n) {
      operands.weights->packing->decode(operands, Side::kW, 16 + n, 16, values);
      for (int k = 0; k < 16; ++k)
        CHECK(encode(kE4M3, values[k]) == tile["e4m3_codes"][k][n].get<std::uint32_t>());
    }
  }
}

TEST_CASE("the fold is lossless to 8 binades, rounds ties toward zero, and is zero from 13") {
  for (const float value : code_values(kE2M1)) {
    CHECK(folded_value(value, 8) == value);
    CHECK(folded_value(value, 13) == 0);
    CHECK(folded_value(value, 40) == 0);
  }
  CHECK(folded_value(0.5, 9) == 0);
  CHECK(folded_value(1.5, 9) == 1);
  CHECK(folded_value(-6, 12) == -8);
}

TEST_CASE("fragment order puts each byte where its formula says") {
  const Vector vector = make(find_weight_format("mxfp4"), kWide, {1, 32, 64});
  const Bytes arranged = Layout("fragment").arrange(vector.operands, Operand::kW);
  for (int n = 0; n < 32; ++n) {
    for (int k = 0; k < 64; k += 2) {
      REQUIRE(arranged[(n / 16 * 4 + k / 16) * 128 + k / 8 % 2 * 64 + n % 16 * 4 + k % 8 / 2] ==
              vector.operands[Operand::kW][(n * 64 + k) / 2]);
    }
  }
}

}  // namespace
}  // namespace gemmgate::test
