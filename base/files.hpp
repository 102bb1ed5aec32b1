// Reading files with clear errors, and writing them so that no half-written one is ever seen.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace gemmgate {

using Path = std::filesystem::path;

/// Fails, with the reason, unless `path` is a regular file that can be read. Returns its size.
std::uint64_t require_readable(const Path& path);
/// False for anything but a readable regular file.
bool file_starts_with(const Path& path, std::string_view magic);
/// Refuses a file larger than `limit` bytes.
std::string read_file(const Path& path, std::uint64_t limit);
std::uint64_t hash_file(const Path& path);
/// Fails if writing `output` would replace `input`.
void require_distinct(const Path& input, const Path& output);
void make_folder(const Path& path);

/// A file under construction, beside its destination. Unless committed, it is removed, and an
/// existing file at the destination stays as it was.
class PendingFile {
 public:
  explicit PendingFile(const Path& destination);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  const Path& temporary() const { return temporary_; }
  /// Has another thread write to disk what is there so far, so that commit waits less.
  void start_flush();
  void commit();

 private:
  class Flusher;

  Path destination_, temporary_;
  int descriptor_ = -1;
  std::unique_ptr<Flusher> flusher_;
};

void write_file(const Path& path, std::string_view content);

}  // namespace gemmgate
