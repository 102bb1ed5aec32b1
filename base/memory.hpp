// Large arrays. Filling fresh memory is mostly page faults, so these take few, on all threads.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

namespace gemmgate {

/// Fails if `bytes` more would not fit this machine's memory.
void require_memory(double bytes, std::string_view what);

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
