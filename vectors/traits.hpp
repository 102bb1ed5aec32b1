// What a vector is good for. The gate asks these traits, and never the name of a pattern.
#pragma once

#include <string_view>

namespace gemmgate {

struct VectorTraits {
  /// Every product counts in the result, so one that is dropped or doubled shows at any shape.
  bool tests_every_product = false;
  /// Huge terms cancel, so an output is far smaller than its products.
  bool products_cancel = false;
  /// They also round, so the result's bits depend on the order of the sum. That shows a
  /// reordered sum, and makes the size of the error meaningless.
  bool sensitive_to_order = false;
  /// The same for the order in which a token's slots are added up.
  bool sensitive_to_slot_order = false;
  /// The values are those of a model: the ones to quote an error for, and to time a kernel on.
  bool like_a_model = false;
  /// Its outputs are too large for f16, and a kernel that writes f16 need not handle that.
  bool needs_range_of_bf16 = false;
  /// It holds NaN codes, or E8M0 0 or 255, and is judged strictly only if they were promised.
  bool tries_special_codes = false;
  /// How many binades apart the MXFP4 scales of a column lie, on a vector that tries that alone.
  int tries_binades = 0;
};

/// Vector files and results record only the name of a vector's pattern. A pattern that this
/// release does not know has no traits.
VectorTraits traits_of_pattern(std::string_view name);

}  // namespace gemmgate
