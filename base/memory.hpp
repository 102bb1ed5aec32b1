// The limits on memory, and large arrays. Filling fresh memory is mostly page faults, so these take
// few, on all threads.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gemmgate {

/// Fails if `bytes` more would not fit this machine's memory, or the limit of our control group.
void require_memory(double bytes, std::string_view what);

/// The lowest memory limit, in bytes, on the control groups that `membership` lists and on those
/// above them. Containers and job schedulers set such limits, and the system enforces them by
/// killing a process. Infinite if there is none.
double cgroup_memory_limit(const std::filesystem::path& membership = "/proc/self/cgroup",
                           const std::filesystem::path& mount = "/sys/fs/cgroup");

/// What to tell the user about an exception: its own text, unless that is the standard library's
/// way of saying that memory has run out.
std::string explain_exception(const std::exception& error);

/// Maps the pages of memory that is about to be filled.
void map_pages(void* memory, std::int64_t bytes);

template <class Element>
void resize_on_all_cores(std::vector<Element>& elements, std::int64_t size) {
  elements.reserve(size);
  map_pages(elements.data(), size * sizeof(Element));
  elements.resize(size);
}

/// Numbers that start on a cache line. They are left unset, so that each page is first touched by
/// the thread that fills it.
class UnsetArray {
 public:
  UnsetArray() = default;
  explicit UnsetArray(std::int64_t size);

  double* data() const { return numbers_.get(); }
  double& operator[](std::int64_t index) const { return numbers_.get()[index]; }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  std::unique_ptr<double, Free> numbers_;
};

}  // namespace gemmgate
