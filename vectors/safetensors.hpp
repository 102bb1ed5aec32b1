// Reads parts of tensors from a safetensors or GGUF file, or from a checkpoint that is sharded over
// many.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "vectors/operands.hpp"
#include "vectors/saved_array.hpp"

namespace gemmgate {

/// From `first` up to, but without, `end`.
struct Range {
  std::int64_t first = 0, end = 0;

  std::int64_t size() const { return end - first; }
  /// The runs of `length` that it touches, such as the words or the blocks that hold it.
  Range in_runs_of(std::int64_t length) const {
    return {first / length, (end + length - 1) / length};
  }
};

struct Tensor {
  std::string name, dtype;
  std::vector<std::int64_t> dims;
  Path file;
  std::uint64_t offset = 0, bytes = 0;
  bool is_transposed = false;  ///< the file has the two `dims` the other way round

  /// "weight is F16 [4096][4096]".
  std::string describe() const;
  std::int64_t elements() const;
  /// Whether it is F32, F16 or BF16, as weights are before they are quantized.
  bool holds_floats() const;
  /// Null unless its elements are floats of 8 to 32 bits.
  const NumberType* float_type() const;
  /// The same data as U8, with a row for each index of its first dimension.
  Tensor as_bytes() const;
  /// The part with this index in the first dimension.
  Tensor at(std::int64_t index) const;
  /// A matrix whose elements are whole bytes, with its rows as columns.
  Tensor transposed() const;

  /// A block of the tensor, seen as rows of its last dimension.
  Bytes read(Range rows, Range columns) const;
  Bytes read() const;
  /// The same for F32, F16 and BF16, as values.
  std::vector<float> read_floats(Range rows, Range columns) const;
  std::vector<float> read_floats() const;
  /// The whole tensor, for code that takes HDF5 datasets too.
  SavedArray array() const;
};

/// Whether the file starts as safetensors does, with a length and then a JSON object.
bool is_safetensors_file(const Path& path);

/// The tensors that a header lists, checked against the size of the data that follows it.
std::map<std::string, Tensor> parse_safetensors_header(std::string_view header,
                                                       std::uint64_t data_bytes, const Path& file);

class Checkpoint {
 public:
  /// A .safetensors file, a .safetensors.index.json, or a folder with either; or a GGUF file.
  explicit Checkpoint(const Path& path);

  const Path& path() const { return path_; }
  std::vector<std::string> names() const { return names_from(""); }
  /// Those that start with `prefix`.
  std::vector<std::string> names_from(const std::string& prefix) const;
  /// The file itself, and every shard that an index lists.
  std::vector<Path> files() const;
  /// Opens only the shard that holds it.
  std::optional<Tensor> find(const std::string& name);

 private:
  const std::map<std::string, Tensor>& tensors_in(const Path& file);

  Path path_;
  std::map<std::string, Path> files_;  ///< for each tensor
  std::map<Path, std::map<std::string, Tensor>> headers_;
};

}  // namespace gemmgate
