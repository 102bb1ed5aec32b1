// A file of outputs that were made elsewhere, in HDF5 or safetensors. docs/files.md describes it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "vectors/hdf5.hpp"
#include "vectors/output_words.hpp"
#include "vectors/safetensors.hpp"
#include "vectors/vector.hpp"

namespace gemmgate {

/// What a kernel wrote for one vector.
struct SavedOutput {
  OutputWords words;  ///< [m][N]
  /// The words come from an HDF5 dataset of type f16, and the user has not confirmed that type.
  bool may_be_other_type = false;
};

class OutputReader {
 public:
  /// Fails unless the file has exactly one usable output for each of these vectors. `stated` is the
  /// type that the user gives them, or null.
  OutputReader(const Path& path, const std::vector<VectorInfo>& vectors, const NumberType* stated);

  SavedOutput load(const VectorInfo& vector) const;

 private:
  SavedArray array_of(const std::string& id) const;
  const NumberType& type_of(const SavedArray& output, const VectorInfo& vector) const;

  Path path_;
  const NumberType* stated_;
  std::optional<hdf5::Group> group_;       ///< of an HDF5 file
  std::map<std::string, Tensor> tensors_;  ///< of a safetensors file, by vector id
};

}  // namespace gemmgate
