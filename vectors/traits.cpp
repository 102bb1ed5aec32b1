#include "vectors/traits.hpp"

#include <utility>

namespace gemmgate {

VectorTraits traits_of_pattern(std::string_view name) {
  static constexpr std::pair<std::string_view, VectorTraits> kTraits[] = {
      {"dense", {.tests_every_product = true}},
      {"cancel", {.products_cancel = true}},
      {"order", {.products_cancel = true, .sensitive_to_order = true}},
      {"normal", {.like_a_model = true}},
      {"imported", {.like_a_model = true}},
      {"large", {.needs_range_of_bf16 = true}},
  };
  for (const auto& [pattern, traits] : kTraits) {
    if (pattern == name) return traits;
  }
  return {};
}

}  // namespace gemmgate
