#include "workflows/patterns_for.hpp"

namespace gemmgate {

std::vector<const Pattern*> patterns_for(const Configuration& kernel) {
  std::vector<const Pattern*> patterns = default_patterns(find_weight_format(kernel.weights));
  if (kernel.output == kBf16.name) patterns.push_back(&kLarge);
  return patterns;
}

}  // namespace gemmgate
