#include "base/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <system_error>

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
  static const double limit = cgroup_memory_limit();
  if (bytes > limit)
    fail("{} needs {} of memory, and this job's limit is {}", what, as_size(bytes), as_size(limit));
}

double cgroup_memory_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& mount) {
  double lowest = INFINITY;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // Version 2 has the line "0::/group", and version 1 has one like "4:memory:/group".
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3 || !(fields[1].empty() || fields[1] == "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = mount / fields[1];
    for (const std::string& group : split(fields[2], '/')) {
      folder /= group;
      if (double limit = 0; std::ifstream(folder / file) >> limit) lowest = std::min(lowest, limit);
    }
  }
  return lowest;
}

std::string explain_exception(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory";
  // This is what std::thread throws when there is no room for another stack.
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system != nullptr && system->code() == std::errc::resource_unavailable_try_again)
    return "out of memory, or of threads";
  return error.what();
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
