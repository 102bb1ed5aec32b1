#include "base/file_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace gemmgate {
namespace {

bool was_removed(int descriptor, const Path& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(descriptor, &opened) == 0 &&
         (stat(path.c_str(), &named) != 0 || named.st_ino != opened.st_ino);
}

}  // namespace

FileLock::FileLock(Path path) : path_(std::move(path)) {
  while (true) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    struct flock whole_file = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (descriptor_ < 0) return;
    if (fcntl(descriptor_, F_SETLK, &whole_file) != 0) {
      held_elsewhere_ = errno == EAGAIN || errno == EACCES;
      return;
    }
    // The last holder may have removed the file between our open and our lock.
    if (!was_removed(descriptor_, path_)) return;
    close(descriptor_);
  }
}

FileLock::~FileLock() {
  if (descriptor_ < 0) return;
  if (!held_elsewhere_) unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace gemmgate
