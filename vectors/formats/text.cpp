#include "vectors/formats/text.hpp"

#include <set>

#include "base/error.hpp"
#include "vectors/formats/packings.hpp"

namespace gemmgate {
namespace {

constexpr std::array kElements{&kE4M3, &kE4M3Fnuz, &kE5M2, &kE5M2Fnuz, &kE2M1, &kE2M3,
                               &kE3M2, &kI8,       &kU8,   &kU4,       &kF16,  &kBf16};

// What libraries call their formats.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"fp8", "e4m3"},
    {"e4m3fn", "e4m3"},
    {"fp16", "f16"},
    {"i4", "u4:zero=8, with its scale= and block="},
    {"awq", "u4:scale=f16:block=1x128:zero=block, and declare the layout awq"},
    {"gptq", "u4:scale=f16:block=1x128:zero=block, and declare the layout gptq"}};

const NumberType* default_scale(const NumberType& element) {
  return element.bits == 16 ? nullptr : &kF32;
}

const NumberType* type_or_none(const std::string& key, const std::string& value,
                               std::initializer_list<const NumberType*> types) {
  std::vector<std::string> names;
  for (const NumberType* type : types) {
    if (type->name == value) return type;
    names.emplace_back(type->name);
  }
  if (value != "none") fail("{}= takes {} or none, not '{}'", key, join(names), value);
  return nullptr;
}

Block parse_block(const std::string& value) {
  if (value == "tensor") return {.rows = 0, .k = 0};
  if (value == "row") return {};
  const std::vector<std::string> parts = split(value, 'x');
  const auto size = [&](const std::string& part) {
    const std::int64_t number = parse_integer(part).value_or(0);
    if (parts.size() != 2 || number < 1 || number > kLargestExtent) {
      fail("block= takes tensor, row, or rows by k such as 1x128, each from 1 to {}, not '{}'",
           kLargestExtent, value);
    }
    return number;
  };
  return {.rows = size(parts.empty() ? value : parts.front()), .k = size(parts.back())};
}

void set_zero(Format& format, const std::string& value) {
  format.has_zeros = value == "block";
  const std::optional<std::int64_t> zero = format.has_zeros ? 0 : parse_integer(value);
  if (!zero) fail("zero= takes a whole number or block, not '{}'", value);
  const NumberType& element = *format.element;
  if (!element.is_integer() && (format.has_zeros || *zero != 0))
    fail("a zero point is for integer codes, and {} is a float; use u4, u8 or i8, or offset=",
         element.name);
  if (*zero < element.lowest() || *zero > element.largest) {
    fail("zero={} is no {} code; give one from {} to {}", value, element.name, element.lowest(),
         element.largest);
  }
  format.zero = *zero;
}

void apply_setting(Format& format, const std::string& key,
                   const std::optional<std::string>& given) {
  const std::string value = given.value_or("");
  if (key == "scale") {
    format.scale = type_or_none(key, value, {&kF32, &kF16, &kBf16, &kE8M0, &kE4M3});
  } else if (key == "block") {
    format.block = parse_block(value);
  } else if (key == "zero") {
    set_zero(format, value);
  } else if (key == "offset") {
    format.offset = type_or_none(key, value, {&kF32, &kF16, &kBf16});
  } else if (key == "round") {
    format.round = type_or_none(key, value, {&kF16, &kBf16});
  } else if (key == "from") {
    format.from = type_or_none(key, value, {&kF16, &kBf16});
  } else if (key == "max") {
    format.largest_code = std::clamp<std::int64_t>(parse_integer(value).value_or(0), 0, INT32_MAX);
    if (format.largest_code == 0 ||
        round_to(*format.element, format.largest_code) != format.largest_code)
      fail("max= takes a whole number that is a value of {}, not '{}'", format.element->name,
           value);
    if (format.largest_code == format.element->largest) format.largest_code = 0;
  } else if (key == "global") {
    if (given) fail("global takes no value, as it is always one f32; write :global");
    format.has_global = true;
  } else {
    fail("unknown key '{}' (known: scale, block, zero, offset, round, global, from, max)", key);
  }
}

// The first key that speaks of the scales, or nothing.
std::string_view key_that_needs_scales(const Format& format) {
  if (format.is_grouped() || format.scales_span_rows()) return "block=";
  if (format.has_zeros) return "zero=block";
  if (format.offset != nullptr) return "offset=";
  return format.round != nullptr ? "round=" : "";
}

// No 16-bit numbers exist on which the quantizers of other formats agree.
void check_own_quantizer(const Format& format) {
  if (format.largest_code > 0 && (format.from == nullptr || format.scale != &kF32))
    fail("max= is for a kernel that makes f32 scales itself, which from= declares");
  if (format.from == nullptr) return;
  const bool is_symmetric =
      format.element->lowest() < 0 && !format.has_zero_point() && format.offset == nullptr;
  if (format.element->bits > 8 || !is_symmetric || format.scales_span_rows() ||
      (format.scale != &kF32 && format.scale != &kE8M0) || format.round != nullptr ||
      format.has_global) {
    fail(
        "from= needs signed codes of up to 8 bits, with an f32 or e8m0 scale for each row or for 1 "
        "x K, and nothing more");
  }
}

}  // namespace

std::vector<std::string> element_names() {
  std::vector<std::string> names;
  names.reserve(kElements.size());
  for (const NumberType* element : kElements) names.emplace_back(element->name);
  return names;
}

Format format_of_element(const std::string& name, const std::vector<std::string>& presets) {
  for (const NumberType* element : kElements) {
    if (element->name == name)
      return {.element = element, .scale = default_scale(*element), .packing = &kRowPacking};
  }
  for (const auto& [other, meant] : kOtherNames) {
    if (other == name) fail("for {}, write {}", name, meant);
  }
  fail("'{}' is neither an element ({}) nor a preset ({})", name, join(element_names()),
       join(presets));
}

void apply_settings(Format& format, std::span<const std::string> settings) {
  std::set<std::string> keys;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    const std::string key(trimmed(setting.substr(0, equals)));
    if (!keys.insert(key).second) fail("it has the key {} twice; keep one", key);
    std::optional<std::string> value;
    if (equals != std::string::npos) value = trimmed(setting.substr(equals + 1));
    apply_setting(format, key, value);
  }
  const std::string_view key = key_that_needs_scales(format);
  if (format.scale == nullptr && !key.empty())
    fail("{} is about scales, and it has none; drop that, or add scale=f32", key);
  check_own_quantizer(format);
  if (format.from != nullptr) format.packing = &kUnquantizedPacking;
}

std::string spelled_out(const Format& format) {
  std::string text(format.element->name);
  const auto add_type = [&](std::string_view key, const NumberType* type, const NumberType* usual) {
    if (type != usual) text += strfmt(":{}={}", key, type != nullptr ? type->name : "none");
  };
  add_type("scale", format.scale, default_scale(*format.element));
  if (format.is_grouped()) {
    text += strfmt(":block={}x{}", format.block.rows, format.block.k);
  } else if (format.scales_span_rows()) {
    text += ":block=tensor";
  }
  if (format.has_zero_point())
    text += ":zero=" + (format.has_zeros ? "block" : std::to_string(format.zero));
  add_type("offset", format.offset, nullptr);
  add_type("round", format.round, nullptr);
  add_type("from", format.from, nullptr);
  if (format.largest_code > 0) text += strfmt(":max={}", format.largest_code);
  return format.has_global ? text + ":global" : text;
}

}  // namespace gemmgate
