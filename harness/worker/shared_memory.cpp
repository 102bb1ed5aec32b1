// In both the parent and the worker.
#include "harness/worker/shared_memory.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/memory.hpp"
#include "base/parallel.hpp"

namespace gemmgate::worker {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail("cannot share memory with the worker process: {}", std::strerror(errno));
}

}  // namespace

SharedMemory::SharedMemory() : descriptor_(memfd_create("gemmgate", MFD_CLOEXEC)) {
  check(descriptor_ >= 0);
}

SharedMemory::~SharedMemory() {
  if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
  close(descriptor_);
}

std::uint8_t* SharedMemory::reserve(std::uint64_t bytes) {
  if (bytes > mapped_.size()) {
    require_memory(bytes, "this launch");
    const std::uint64_t size = round_up(bytes + bytes / 8, 1 << 20);
    check(ftruncate(descriptor_, size) == 0);
    map(size);
  }
  return mapped_.data();
}

void SharedMemory::follow() {
  struct stat status = {};
  check(fstat(descriptor_, &status) == 0);
  map(status.st_size);
}

void SharedMemory::map(std::uint64_t bytes) {
  if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
  mapped_ = {};
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  check(memory != MAP_FAILED);
  mapped_ = {static_cast<std::uint8_t*>(memory), bytes};
}

}  // namespace gemmgate::worker
