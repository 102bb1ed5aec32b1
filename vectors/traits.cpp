#include "vectors/traits.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace gemmgate {

VectorTraits traits_of_pattern(std::string_view name) {
  static constexpr std::pair<std::string_view, VectorTraits> kTraits[] = {
      {"dense", {.tests_every_product = true}},
      {"narrowsums", {.tests_every_product = true}},
      {"bf16sums", {.tests_every_product = true}},
      {"f16sums", {.tests_every_product = true}},
      {"codeoffset", {.tests_every_product = true}},
      {"bf16offset", {.tests_every_product = true}},
      {"f16offset", {.tests_every_product = true}},
      {"cancel", {.products_cancel = true}},
      {"order", {.products_cancel = true, .sensitive_to_order = true}},
      {"slotorder",
       {.products_cancel = true, .sensitive_to_order = true, .sensitive_to_slot_order = true}},
      {"normal", {.like_a_model = true}},
      {"imported", {.like_a_model = true}},
      {"large", {.needs_range_of_bf16 = true}},
      {"largebias", {.needs_range_of_bf16 = true}},
      {"scales", {.needs_range_of_bf16 = true}},
      {"nanrows", {.tries_special_codes = true}},
      {"nancolumns", {.tries_special_codes = true}},
      {"minscale", {.tries_special_codes = true}},
      {"maxscale", {.tries_special_codes = true}},
  };
  for (const auto& [pattern, traits] : kTraits) {
    if (pattern == name) return traits;
  }
  constexpr std::string_view kSpread = "spread";  // as in spread14
  if (!name.starts_with(kSpread)) return {};
  const std::int64_t binades = parse_integer(name.substr(kSpread.size())).value_or(0);
  return {.tries_binades = static_cast<int>(std::clamp<std::int64_t>(binades, 0, 255))};
}

}  // namespace gemmgate
