#include "reports/markup.hpp"

#include <cstdlib>

#include "base/json.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kReplacementCharacter = "\uFFFD";

std::string without_markdown_syntax(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (std::string_view("\\`*_[]|~#!$").find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return escape_xml(result);
}

}  // namespace

std::string escape_xml(std::string_view text) {
  std::string valid = as_valid_utf8(text);
  // XML forbids these two characters, and the control characters that are replaced below.
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = valid.find(forbidden, at)) != std::string::npos;)
      valid.replace(at, forbidden.size(), kReplacementCharacter);
  }
  std::string result;
  for (const char letter : valid) {
    switch (letter) {
      case '&':
        result += "&amp;";
        break;
      case '<':
        result += "&lt;";
        break;
      case '>':
        result += "&gt;";
        break;
      case '"':
        result += "&quot;";
        break;
      case '\'':
        result += "&#39;";
        break;
      default:
        if (static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t') {
          result += kReplacementCharacter;
        } else {
          result += letter;
        }
    }
  }
  return result;
}

std::string escape_markdown(std::string_view text) {
  std::string result = without_markdown_syntax(text);
  // A space of no width keeps a name from mentioning anyone, or from becoming a link.
  for (const std::string_view start : {"@", "://", "www."}) {
    for (std::size_t at = result.find(start); at != std::string::npos;
         at = result.find(start, at + 1))
      result.insert(at + 1, "&#8203;");
  }
  return result;
}

std::string markdown_code(std::string_view text) {
  return "<code>" + without_markdown_syntax(text) + "</code>";
}

std::string escape_csv(std::string_view text) {
  std::string field = printable(text);
  char* end = nullptr;
  std::strtod(field.c_str(), &end);
  const bool formula = *end != '\0' && std::string_view("=+-@").find(trimmed(field).substr(0, 1)) !=
                                           std::string_view::npos;
  if (formula) field.insert(0, "'");
  return field.find_first_of(",\";") == std::string::npos
             ? field
             : "\"" + join(split(field, '"'), "\"\"") + "\"";
}

}  // namespace gemmgate
