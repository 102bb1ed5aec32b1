#define FMT_HEADER_ONLY
#include "base/text.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace gemmgate {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string normalized(std::string_view name) {
  std::string result(trimmed(name));
  for (char& letter : result) letter = std::tolower(static_cast<unsigned char>(letter));
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  text = trimmed(text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (text.empty() || end != text.data() + text.size()) return std::nullopt;
  if (error == std::errc::result_out_of_range) return text[0] == '-' ? INT64_MIN : INT64_MAX;
  return value;
}

bool matches_glob(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string shell_quoted(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-+=,:@").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

std::string shell_option(std::string_view option, const std::string& value) {
  return strfmt("{}{}{}", option, value.starts_with('-') ? '=' : ' ', shell_quoted(value));
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char letter) { return letter < 0x20 || letter == 0x7f; }, ' ');
  return result;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return strfmt("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string as_ranges(const std::vector<std::int64_t>& sorted, std::size_t most) {
  std::vector<std::string> runs;
  for (std::size_t first = 0; first < sorted.size();) {
    if (runs.size() == most) return strfmt("{} and {} more", join(runs), sorted.size() - first);
    std::size_t last = first;
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(sorted[first])
                                 : strfmt("{}..{}", sorted[first], sorted[last]));
    first = last + 1;
  }
  return join(runs);
}

std::string as_size(double bytes) {
  if (bytes < 1e3) return strfmt("{:.0f} B", bytes);
  if (bytes < 1e6) return strfmt("{:.1f} kB", bytes / 1e3);
  if (bytes < 1e9) return strfmt("{:.1f} MB", bytes / 1e6);
  return strfmt("{:.1f} GB", bytes / 1e9);
}

}  // namespace gemmgate
