// Parses JSON from users' files. This header is slow to compile: include it only in sources.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace gemmgate {

/// Fails with the file's name and the line. It refuses nesting deep enough to overflow the stack.
///
/// `callback` sees each part as it is parsed, and returns false to leave it out of the result. It
/// should drop the objects of any long list, because the library searches all that it has kept of a
/// list after each object. An exception of the JSON library that it lets out counts as bad JSON.
nlohmann::json parse_json(std::string_view text, const std::string& file_name,
                          const nlohmann::json::parser_callback_t& callback = nullptr);

/// A message of the JSON library, without the "[json.exception...]" in front.
std::string without_json_tag(std::string_view message);

/// Replaces bytes that are not UTF-8 with U+FFFD, the replacement character.
std::string as_valid_utf8(std::string_view text);

}  // namespace gemmgate
