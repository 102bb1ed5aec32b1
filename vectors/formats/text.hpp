// A format as text: ELEMENT[:key[=value]]...
#pragma once

#include "vectors/format.hpp"

namespace gemmgate {

std::vector<std::string> element_names();
/// The element of this name with the defaults of all keys, or else an error that lists `presets`.
Format format_of_element(const std::string& name, const std::vector<std::string>& presets);
/// Applies settings such as "block=1x32", and fails unless the result makes sense.
void apply_settings(Format& format, std::span<const std::string> settings);
/// The shortest text for a format, with its keys in a fixed order. It leaves the packing out.
std::string spelled_out(const Format& format);

}  // namespace gemmgate
