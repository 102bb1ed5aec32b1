#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <future>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace gemmgate {
namespace {

[[noreturn]] void fail_to_write(const Path& path) {
  fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace

std::uint64_t require_readable(const Path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    fail("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) {
    fail("cannot read {}: it is {}", path.string(),
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  return status.st_size;
}

bool file_starts_with(const Path& path, std::string_view magic) {
  std::error_code absent;
  std::string start(magic.size(), '\0');
  if (std::filesystem::is_regular_file(path, absent))
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return start == magic;
}

std::string read_file(const Path& path, std::uint64_t limit) {
  const std::uint64_t size = require_readable(path);
  if (size > limit)
    fail("{} is {}, and the limit is {}", path.string(), as_size(size), as_size(limit));
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), size)) {
    fail("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return content;
}

std::uint64_t hash_file(const Path& path) {
  require_readable(path);
  std::ifstream file(path, std::ios::binary);
  std::string block(std::size_t{1} << 20, '\0');
  Hasher hasher;
  while (file.read(block.data(), block.size()).gcount() > 0)
    hasher.add(block.data(), file.gcount());
  if (file.bad()) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  return hasher.value();
}

void require_distinct(const Path& input, const Path& output) {
  std::error_code absent;
  if (std::filesystem::equivalent(input, output, absent))
    fail("{} is both the input and the output; write to another place", input.string());
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail("cannot make the folder {}: {}", path.string(), error.message());
  if (access(path.c_str(), W_OK) != 0) fail_to_write(path);
}

class PendingFile::Flusher {
 public:
  explicit Flusher(int descriptor) : descriptor_(descriptor) {}

  void request() {
    wanted_ = true;
    if (work_.valid() && work_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return;
    work_ = std::async(std::launch::async, [this] {
      while (wanted_.exchange(false)) {
        if (fdatasync(descriptor_) != 0) error_ = errno;
      }
    });
  }

  /// The errno of any flush that failed. The system reports a lost write only once.
  int finish() {
    wanted_ = false;
    work_.wait();
    return error_;
  }

 private:
  int descriptor_;
  int error_ = 0;
  std::atomic<bool> wanted_ = false;
  std::future<void> work_;  // last, because its destructor waits for the thread
};

PendingFile::PendingFile(const Path& destination) : destination_(destination) {
  if (destination.empty()) fail("the output file's name is empty");
  struct stat existing = {};
  const bool replaces = stat(destination.c_str(), &existing) == 0;
  if (replaces) {
    if (!S_ISREG(existing.st_mode))
      fail("cannot write {}: it is not a regular file", destination.string());
    destination_ = std::filesystem::canonical(destination);  // a link stays a link
  }
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    temporary_ =
        destination_.parent_path() /
        strfmt(".{:.100}.{}-{}.partial", destination_.filename().string(), getpid(), attempt);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_to_write(destination);
  }
  if (replaces) fchmod(descriptor_, (existing.st_mode & 0777) | S_IWUSR);
}

PendingFile::~PendingFile() {
  flusher_.reset();
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::start_flush() {
  if (!flusher_) flusher_ = std::make_unique<Flusher>(descriptor_);
  flusher_->request();
}

void PendingFile::commit() {
  errno = flusher_ ? flusher_->finish() : 0;
  if (errno != 0 || fsync(descriptor_) != 0 ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_to_write(destination_);
  }
  temporary_.clear();
}

void write_file(const Path& path, std::string_view content) {
  PendingFile pending(path);
  std::ofstream file(pending.temporary(), std::ios::binary);
  file.write(content.data(), content.size());
  file.close();
  if (!file) fail_to_write(path);
  pending.commit();
}

}  // namespace gemmgate
