#pragma once

#include <array>
#include <ctime>
#include <string>

namespace gemmgate {

/// ISO 8601, such as "2027-01-31T02:00:00Z".
inline std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace gemmgate
