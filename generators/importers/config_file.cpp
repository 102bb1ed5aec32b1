#include "generators/importers/config_file.hpp"

#include "base/text.hpp"

namespace gemmgate {

nlohmann::json parse_config(std::string text, const std::string& file_name) {
  // Unlike null, a list is an error where a size is wanted. Strings are changed too, which does no
  // harm, because none that matters here holds these words.
  for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;)
      text.replace(at, word.size(), strfmt("{:{}}", "[]", word.size()));
  }
  return parse_json(text, file_name);
}

nlohmann::json read_config(const Path& file) {
  constexpr std::uint64_t kLargestConfig = 16 << 20;
  return parse_config(read_file(file, kLargestConfig), file.string());
}

}  // namespace gemmgate
