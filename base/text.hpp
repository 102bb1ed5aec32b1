// Formatting and small string helpers.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmgate {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with fmt itself compiled once, in text.cpp.
template <class... Args>
std::string strfmt(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

/// A name as people type it: without surrounding space, and in lower case.
std::string normalized(std::string_view name);
std::string_view trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// A whole number with nothing but space around it. One that int64 cannot hold becomes its nearest
/// limit, for the caller's check of the range to refuse.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Shell-style matching in which `*` also crosses slashes.
bool matches_glob(const std::string& pattern, const std::string& name);
/// Quotes a word for a POSIX shell, if it needs that.
std::string shell_quoted(const std::string& word);
/// An option with its value, such as "--filter 'a b'". A value that starts with a dash follows "=".
std::string shell_option(std::string_view option, const std::string& value);
/// Replaces control characters, so that text from a user's file stays on one harmless line.
std::string printable(std::string_view text);

/// "1 case", "2 cases".
std::string counted(std::int64_t count, std::string_view noun);
/// "1..4, 9, 11..12" for sorted numbers, cut off after `most` runs.
std::string as_ranges(const std::vector<std::int64_t>& sorted, std::size_t most = 4);
/// "1.5 GB".
std::string as_size(double bytes);

}  // namespace gemmgate
