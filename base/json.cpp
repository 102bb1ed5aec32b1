#include "base/json.hpp"

#include "base/error.hpp"

namespace gemmgate {

using nlohmann::json;

json parse_json(std::string_view text, const std::string& file_name,
                const json::parser_callback_t& callback) {
  constexpr int kDeepestNesting = 64;
  const auto limit_nesting = [&](int depth, json::parse_event_t event, json& value) {
    const bool opens =
        event == json::parse_event_t::object_start || event == json::parse_event_t::array_start;
    if (opens && depth >= kDeepestNesting)
      fail("{} is nested more than {} deep", file_name, kDeepestNesting);
    return callback && callback(depth, event, value);
  };
  try {
    json kept = json::parse(text, limit_nesting);
    if (callback) return kept;
    // That pass kept nothing. With a callback, keeping a long list takes quadratic time.
    return json::parse(text);
  } catch (const json::parse_error& error) {
    fail("{} is not valid JSON: {}{}", file_name, without_json_tag(error.what()),
         error.byte <= 2 ? " (the text must be UTF-8, not UTF-16)" : "");
  } catch (const json::exception& error) {
    fail("{} is not valid JSON: {}", file_name, without_json_tag(error.what()));
  }
}

std::string without_json_tag(std::string_view message) {
  if (message.starts_with("[json.")) message.remove_prefix(message.find("] ") + 2);
  return as_valid_utf8(printable(message.substr(0, 300)));
}

std::string as_valid_utf8(std::string_view text) {
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace gemmgate
