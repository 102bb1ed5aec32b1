// Keeps two processes from working in one place at the same time.
#pragma once

#include "base/files.hpp"

namespace gemmgate {

/// A POSIX record lock on a file that exists while the lock is held. The system drops such a lock
/// when its process dies, and no child process inherits it. It does not keep threads apart.
class FileLock {
 public:
  /// Never waits. Where the file system has no locks, the work goes on without one.
  explicit FileLock(Path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  bool held_elsewhere() const { return held_elsewhere_; }

 private:
  Path path_;
  int descriptor_ = -1;
  bool held_elsewhere_ = false;
};

}  // namespace gemmgate
