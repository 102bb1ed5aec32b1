// Vectors from a file, or made when they are needed.
#pragma once

#include <functional>

#include "generators/generate.hpp"

namespace gemmgate {

struct VectorSource {
  Path file;  ///< empty for vectors that are made
  std::vector<VectorInfo> vectors;
  /// Fails on damaged data. One call at a time, from any thread.
  std::function<Vector(const VectorInfo&)> load;

  /// Keeps the vectors whose id matches one of the globs, if there are any. Each must match.
  void select(const std::vector<std::string>& globs);
};

enum class Checked {
  kFirstIfSmall,  ///< so that damage shows before any work starts
  kAsLoaded,
};

VectorSource vectors_in(const Path& file, Checked checked = Checked::kFirstIfSmall);
VectorSource vectors_from(const std::vector<VectorRequest>& requests);
VectorSource single_vector(Vector vector);

}  // namespace gemmgate
