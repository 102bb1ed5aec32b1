// Enums whose values have names in files and messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmgate {

template <class Enum>
struct EnumName {
  Enum value;
  std::string_view name;
};

/// An enum gets its names from a function `names_of(Enum)`, which returns its table of EnumName.
template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

/// Empty for a value that the table leaves out, such as kNone.
template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  for (const EnumName<Enum>& entry : names_of(value)) {
    if (entry.value == value) return entry.name;
  }
  return {};
}

template <NamedEnum Enum>
constexpr std::optional<Enum> value_named(std::string_view name) {
  for (const EnumName<Enum>& entry : names_of(Enum{})) {
    if (entry.name == name) return entry.value;
  }
  return std::nullopt;
}

template <NamedEnum Enum>
std::vector<std::string> all_names() {
  std::vector<std::string> names;
  for (const EnumName<Enum>& entry : names_of(Enum{})) names.emplace_back(entry.name);
  return names;
}

}  // namespace gemmgate
