#include "vectors/output_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace gemmgate {
namespace {

std::int64_t checked_rows(const hdf5::Dataset& output, const VectorInfo& vector) {
  const std::vector<std::int64_t> dims = output.spec().dims;
  const std::int64_t n = vector.problem.shape.n;
  if (dims.size() != 2 || dims[0] < 1 || dims[0] > vector.rows() || dims[1] != n) {
    fail("{} should have 1 to {} rows of {} columns", output.place(), vector.rows(), n);
  }
  const bool halves = output.spec().type == ElementType::kHalf;
  output.require({halves ? ElementType::kHalf : ElementType::kU16, dims});
  return dims[0];
}

}  // namespace

OutputReader::OutputReader(const Path& path, const std::vector<VectorInfo>& vectors)
    : outputs_(hdf5::Group::open_file(path).group("outputs")) {
  for (const VectorInfo& vector : vectors) checked_rows(outputs_.dataset(vector.id), vector);
  for (const std::string& name : outputs_.children()) {
    if (std::ranges::find(vectors, name, &VectorInfo::id) == vectors.end()) {
      fail("{} belongs to no vector in the vector file", outputs_.place(name));
    }
  }
}

std::vector<std::uint16_t> OutputReader::load(const VectorInfo& vector) const {
  const hdf5::Dataset output = outputs_.dataset(vector.id);
  const std::int64_t count = checked_rows(output, vector) * vector.problem.shape.n;
  require_memory(2.0 * count, output.place());
  std::vector<std::uint16_t> words(count);
  output.read(words.data());
  return words;
}

}  // namespace gemmgate
