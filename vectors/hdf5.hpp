// The little of HDF5 that gemmgate needs, with owned handles and one-line errors.
// The library is not thread-safe: only one thread at a time may use these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "vectors/array_spec.hpp"
#include "vectors/saved_array.hpp"
#include "vectors/shape.hpp"

namespace gemmgate::hdf5 {

/// Owns one HDF5 identifier.
class Handle {
 public:
  explicit Handle(std::int64_t id = -1) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator std::int64_t() const { return id_; }
  /// Closes it now. False if buffered data could not be written.
  bool close();

 private:
  std::int64_t id_;
};

/// A dataset that is being written.
class Dataset {
 public:
  Dataset(Handle handle, ArraySpec spec, std::string file)
      : handle_(std::move(handle)), spec_(std::move(spec)), file_(std::move(file)) {}

  void write_rows(std::int64_t first, std::int64_t count, const void* data);
  /// Writes what is buffered, and fails if that is not possible.
  void close();

 private:
  Handle handle_;
  ArraySpec spec_;
  std::string file_;
};

class Group {
 public:
  /// The root group of a file.
  static Group open_file(const Path& path);
  /// `shown_as` is the file's name in messages.
  static Group create_file(const Path& path, const Path& shown_as);

  bool has(const std::string& name) const;
  /// Sorted by name.
  std::vector<std::string> children() const;
  Group group(const std::string& name) const;
  /// A dataset to read. Fails unless the file really holds its data.
  SavedArray array(const std::string& name) const;
  Group create_group(const std::string& name);
  Dataset create_dataset(const std::string& name, const ArraySpec& spec);

  bool has_attribute(const std::string& name) const;
  /// Reads a string of fixed or variable length, alone or in an array of one.
  std::string text(const std::string& name) const;
  std::int64_t integer(const std::string& name) const;
  void set(const std::string& name, const std::string& value);
  void set(const std::string& name, std::int64_t value);

  /// On a root group, once all else in the file is closed: writes what is buffered, or fails.
  void close_file();

  std::string place(const std::string& child = "") const;

 private:
  Group(Handle handle, std::string file, std::string path)
      : handle_(std::move(handle)), file_(std::move(file)), path_(std::move(path)) {}
  Handle open_child(const std::string& name) const;
  Handle open_attribute(const std::string& name) const;
  void set_attribute(const std::string& name, std::int64_t type, const void* value);

  Handle handle_;
  std::string file_, path_;
};

bool is_hdf5_file(const Path& path);

/// Fails if walking the file's structure crashes, loops or exhausts memory, as damage to its
/// unchecksummed parts can make the library do. The walk runs in a child process.
void probe_structure(const Path& path);

}  // namespace gemmgate::hdf5
