// From a request for a vector to the vector, in memory or in a file.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/pattern.hpp"
#include "generators/routings.hpp"
#include "vectors/vector_file.hpp"

namespace gemmgate {

struct VectorRequest {
  Problem problem;
  const Pattern* pattern = &kDense;
  std::uint64_t seed = 0;
  std::int64_t repeat_to = 0;
  std::string label;  ///< goes in front of the id, such as a layer's name
  /// The companion of a `dense` vector that had to be thinned: all activations, at 24 bits.
  bool full = false;
  const Routing* routing = &kEvenRouting;  ///< for a problem with experts
};

/// Such as "int4-dense-5x256x1280". It depends on the request alone.
std::string id_of(const VectorRequest& request);
/// The request that has this id, if there is one without a label.
std::optional<VectorRequest> request_with_id(const std::string& id);
/// With experts, exact_bits is what the pattern aims at. The vector itself has what was proved.
VectorInfo describe(const VectorRequest& request);

/// Adds the request once for each routing. If none is named, `dense` gets the hostile ones that any
/// grouped kernel must take, and other patterns the even one. Without experts it is added once.
void add_with_routings(VectorRequest request, std::vector<const Routing*> routings,
                       std::vector<VectorRequest>& requests);

/// Checks the requests, drops repeats, and adds the companions that `dense` needs.
std::vector<VectorRequest> complete_requests(const std::vector<VectorRequest>& requests);

Vector generate_vector(const VectorRequest& request);
/// Streams the reference to the file. `advance` gets the share of the vector that each panel did.
void write_vector(VectorWriter& writer, const VectorRequest& request,
                  const std::function<void(double)>& advance);

/// Completes operands that came from elsewhere: checks them, and proves what exactness they have.
VectorInfo describe_operands(const Operands& operands, std::string id, std::string pattern,
                             std::string purpose);
Vector vector_of(VectorInfo info, Operands operands);

/// Fails unless a vector's expected values and its claim of exactness follow from its operands.
void verify_by_recomputing(const Vector& vector);

}  // namespace gemmgate
