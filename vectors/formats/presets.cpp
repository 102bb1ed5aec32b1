// The formats that have a name, and what usually goes with each format.
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "vectors/formats/packings.hpp"
#include "vectors/formats/text.hpp"

namespace gemmgate {
namespace {

struct Preset {
  std::string_view name, text;
  const Packing* packing = &kRowPacking;
  std::optional<Side> only;             // for this side
  std::string_view activations;         // empty: they follow from the text
  const NumberType* element = nullptr;  // in place of the text's, which cannot name it
  bool is_alias = false;                // the format goes by its text
};

constexpr std::string_view kMxfp4 = "e2m1:scale=e8m0:block=1x32";

constexpr Preset kPresets[] = {
    {"mxfp4", kMxfp4, &kMxfp4Packing, Side::kW, "e4m3"},
    {"mxfp4", kMxfp4, &kRowPacking, Side::kA},
    {"mxfp4-folded", kMxfp4, &kFoldedPacking, Side::kW, "e4m3"},
    {"int4", "u4:scale=f16:block=1x128", &kInt4Packing, Side::kW, "e4m3", &kExcess8},
    {"trellis2", "e4m3:scale=none", &kTrellis2Packing, Side::kW, "e4m3"},
    {"trellis3", "e4m3:scale=none", &kTrellis3Packing, Side::kW, "e4m3"},
    {"mxfp8", "e4m3:scale=e8m0:block=1x32"},
    {"mxfp8-e5m2", "e5m2:scale=e8m0:block=1x32"},
    {"mxfp6", "e2m3:scale=e8m0:block=1x32"},
    {"mxfp6-e3m2", "e3m2:scale=e8m0:block=1x32"},
    {"nvfp4", "e2m1:scale=e4m3:block=1x16:global"},
    {"q4_0", "u4:scale=f16:block=1x32:zero=8", &kQ40Packing, Side::kW, "q8_1"},
    {"q8_0", "i8:scale=f16:block=1x32", &kQ80Packing, {}, "q8_1"},
    {"q4_k", "u4:scale=f16:block=1x32:offset=f16", &kQ4KPacking, Side::kW, "q8_1"},
    {"q8_1", "i8:scale=f16:block=1x32", &kQ81Packing, Side::kA},
    {.name = "int8", .text = "i8", .is_alias = true},
    {.name = "fp8-tensor", .text = "e4m3:block=tensor", .is_alias = true},
    {.name = "fp8-block", .text = "e4m3:block=128x128", .only = Side::kW, .is_alias = true},
    {.name = "fp8-block", .text = "e4m3:block=1x128", .only = Side::kA, .is_alias = true},
};

bool suits(const Preset& preset, Side side) { return preset.only.value_or(side) == side; }

std::vector<std::string> preset_names(Side side) {
  std::vector<std::string> names;
  for (const Preset& preset : kPresets) {
    if (suits(preset, side)) names.emplace_back(preset.name);
  }
  return names;
}

template <class Condition>
const Preset* preset_that(Condition condition) {
  const auto found = std::ranges::find_if(kPresets, condition);
  return found == std::end(kPresets) ? nullptr : found;
}

// Null for the packing that any text has.
const Preset* preset_with_packing_of(const Format& format) {
  if (format.packing == &kRowPacking) return nullptr;
  return preset_that([&](const Preset& each) { return each.packing == format.packing; });
}

std::string name_for(const Format& format, Side side) {
  if (const Preset* preset = preset_with_packing_of(format)) {
    return std::string(preset->name) +
           (format.round != nullptr ? strfmt(":round={}", format.round->name) : "");
  }
  const std::string text = spelled_out(format);
  const Preset* preset = preset_that([&](const Preset& each) {
    return each.text == text && each.packing == &kRowPacking && suits(each, side) && !each.is_alias;
  });
  return preset != nullptr ? std::string(preset->name) : text;
}

const Format& intern(Format format, Side side) {
  static std::mutex mutex;
  static std::map<std::pair<Side, std::string>, Format> formats;
  format.name = name_for(format, side);
  const std::scoped_lock lock(mutex);
  return formats.try_emplace({side, format.name}, format).first->second;
}

Format parse(std::string_view text, Side side) {
  const std::vector<std::string> parts = split(normalized(text), ':');
  const std::string head(parts.empty() ? "" : trimmed(parts.front()));
  const auto settings = std::span(parts).subspan(parts.empty() ? 0 : 1);
  const Preset* preset =
      preset_that([&](const Preset& each) { return each.name == head && suits(each, side); });
  if (preset == nullptr) {
    if (const Preset* other = preset_that([&](const Preset& each) { return each.name == head; })) {
      fail("{} is for {} only; the presets for this side are {}", head,
           other->only == Side::kW ? "weights" : "activations", join(preset_names(side)));
    }
  }
  Format format =
      preset != nullptr ? parse(preset->text, side) : format_of_element(head, preset_names(side));
  const Format before = format;
  apply_settings(format, settings);
  if (format.from != nullptr && side == Side::kW) fail("from= is for activations only");
  if (preset == nullptr || preset->packing == &kRowPacking) return format;

  Format unrounded = format;
  unrounded.round = nullptr;
  if (spelled_out(unrounded) != spelled_out(before)) {
    fail("{} has a layout of its own, so only round= can be added; spell a format out, as in {}",
         head, preset->element != nullptr ? strfmt("{}:zero=8", preset->text) : preset->text);
  }
  format.packing = preset->packing;
  if (preset->element != nullptr) format.element = preset->element;
  return format;
}

}  // namespace

const Format& find_format(std::string_view text, Side side) {
  // The planner asks for a configuration's formats at every shape that it weighs.
  thread_local std::map<std::pair<Side, std::string>, const Format*> known;
  const Format*& format = known[{side, std::string(text)}];
  try {
    if (format == nullptr) format = &intern(parse(text, side), side);
  } catch (const Error& error) {
    fail("unknown {} format '{}': {}", side == Side::kW ? "weight" : "activation", text,
         error.what());
  }
  return *format;
}

const Format& with_rounding(const Format& format, Side side, const NumberType* round) {
  Format rounded = format;
  rounded.round = round;
  return intern(rounded, side);
}

std::vector<std::string> format_names(Side side) {
  std::vector<std::string> names = element_names();
  std::ranges::copy(preset_names(side), std::back_inserter(names));
  return names;
}

const Format& usual_activations(const Format& weights) {
  if (weights.round != nullptr) return find_activation_format(weights.round->name);
  if (const Preset* preset = preset_with_packing_of(weights))
    return find_activation_format(preset->activations);
  // Unsigned codes and offsets are for quantizing the weights alone.
  if (weights.element->encoding == Encoding::kUnsigned || weights.has_zero_point() ||
      weights.offset != nullptr)
    return find_activation_format(weights.scale == &kBf16 ? "bf16" : "f16");
  Format activations = weights;
  if (activations.is_grouped()) activations.block.rows = 1;  // tokens are quantized one by one
  return intern(activations, Side::kA);
}

const NumberType& usual_output(const Format& activations) {
  if (activations.from != nullptr) return *activations.from;
  if (activations.scales_lie_among_codes()) return kF32;  // as all of llama.cpp's kernels write
  return activations.element == &kF16 ? kF16 : kBf16;
}

std::int64_t k_multiple_of_standard(std::string_view text) {
  const std::string name = normalized(text.substr(0, text.find(':')));
  const Preset* preset =
      preset_that([&](const Preset& each) { return each.name == name && !each.is_alias; });
  return preset != nullptr ? parse(preset->text, Side::kW).group_size(1) : 1;
}

bool fits_first_file_version(const Format& weights, const Format& activations) {
  constexpr std::array<std::string_view, 7> kWithFp8{"e4m3", "e4m3fnuz", "mxfp4",   "mxfp4-folded",
                                                     "int4", "trellis2", "trellis3"};
  if (weights.name == "f16") return activations.name == "f16";
  return std::ranges::count(kWithFp8, weights.name) > 0 &&
         (activations.name == "e4m3" || activations.name == "e4m3fnuz");
}

}  // namespace gemmgate
