#include "base/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kCacheLine = 64;
constexpr std::int64_t kHugePage = 2 << 20;

// The huge pages that lie wholly inside some memory. Advice is a hint, so its errors do not matter.
struct HugePages {
  HugePages(void* memory, std::int64_t bytes) {
    const auto start = reinterpret_cast<std::intptr_t>(memory);
    first = round_up(start, kHugePage);
    count = (start + bytes - first) / kHugePage;
    if (count > 0) advise(0, count, MADV_HUGEPAGE);
  }

  void advise(std::int64_t begin, std::int64_t end, int advice) const {
    madvise(reinterpret_cast<void*>(first + begin * kHugePage), (end - begin) * kHugePage, advice);
  }

  std::intptr_t first = 0;
  std::int64_t count = 0;
};

}  // namespace

void require_memory(double bytes, std::string_view what) {
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (bytes > memory)
    fail("{} needs {} of memory, and this machine has {}", what, as_size(bytes), as_size(memory));
}

void map_pages(void* memory, std::int64_t bytes) {
  const HugePages pages(memory, bytes);
  if (pages.count <= 0) return;
  parallel_ranges(pages.count, kHugePage, [&](std::int64_t begin, std::int64_t end) {
    pages.advise(begin, end, MADV_POPULATE_WRITE);
  });
}

UnsetArray::UnsetArray(std::int64_t size) {
  const std::int64_t bytes = round_up(size * sizeof(double), kCacheLine);
  numbers_.reset(static_cast<double*>(std::aligned_alloc(kCacheLine, bytes)));
  if (!numbers_) throw std::bad_alloc();
  [[maybe_unused]] const HugePages pages(data(), bytes);
}

}  // namespace gemmgate
