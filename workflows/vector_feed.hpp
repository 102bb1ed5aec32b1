// Gives a replay its vectors, which another thread reads or makes ahead of it.
#pragma once

#include "harness/verdict/judge.hpp"
#include "workflows/vector_source.hpp"

namespace gemmgate {

/// Visits the vectors in order. Several threads may do this at once, each for a subject of its own.
void for_each_vector(const SubjectInfo& subject, const VectorSource& source,
                     const std::vector<const VectorInfo*>& vectors,
                     const std::function<void(std::size_t, const Judge&)>& visit);

}  // namespace gemmgate
