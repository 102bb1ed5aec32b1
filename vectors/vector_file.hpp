// Vector files. docs/files.md describes them.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "vectors/hdf5.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

inline constexpr std::string_view kVectorFileFormat = "gemmgate.vectors";
/// A file has the lowest version that can hold its vectors, so that older programs still read it.
inline constexpr int kVectorFileVersion = 2;

/// Takes the next whole rows of `expected`.
using RowSink = std::function<void(std::span<const double>)>;

/// Nothing appears at the path, and a file that is there stays untouched, until commit().
class VectorWriter {
 public:
  explicit VectorWriter(const Path& path);

  /// `produce` passes all rows of the expected values to its sink, in order.
  void add(const VectorInfo& info, const Operands& operands,
           const std::function<void(const RowSink&)>& produce);
  void add(const Vector& vector);
  void commit();

 private:
  PendingFile pending_;
  hdf5::Group root_;
  std::int64_t count_ = 0;
  int version_ = 1;
};

/// Opening checks the structure and the attributes of every vector; loading checks its data.
class VectorReader {
 public:
  explicit VectorReader(const Path& path);

  /// Sorted by id. One without a hash has no checksums, so nothing vouches for its data.
  const std::vector<VectorInfo>& vectors() const { return infos_; }
  Vector load(const VectorInfo& info) const;

 private:
  hdf5::Group root_;
  std::vector<VectorInfo> infos_;
};

}  // namespace gemmgate
