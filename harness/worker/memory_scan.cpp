// In the worker.
#include "harness/worker/memory_scan.hpp"

#include <malloc.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/linked_libraries.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::size_t kMostGuesses = 12'000;
constexpr std::size_t kMostWindows = 4 << 20;  // so many that they get a mapping of their own
constexpr std::size_t kLargestMapping = 256 << 20;

struct Mappings {
  /// The heap, and what is mapped from the user's files and is not code.
  std::vector<std::span<const std::int32_t>> user_data;
  std::vector<std::uint32_t> upper_halves;  ///< of the addresses of all mappings
};

Mappings read_mappings() {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  Mappings mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    void* begin = nullptr;
    void* end = nullptr;
    char dash = 0;
    std::string access, ignored, name;
    fields >> begin >> dash >> end >> access >> ignored >> ignored >> ignored >> std::ws;
    std::getline(fields, name);
    const bool is_users =
        name.find(".so") != std::string::npos && name != program && !is_system_library(name);
    const std::span words(static_cast<const std::int32_t*>(begin),
                          static_cast<const std::int32_t*>(end));
    if ((name == "[heap]" || is_users) && (access == "r--p" || access == "rw-p") &&
        words.size_bytes() <= kLargestMapping)
      mappings.user_data.push_back(words);
    mappings.upper_halves.push_back(reinterpret_cast<std::uintptr_t>(begin) >> 32);
  }
  return mappings;
}

bool is_like_a_layer(std::int64_t size) {
  return size >= 32 && size <= kLargestExtent / 2 && size % 8 == 0;
}

// Addresses change from run to run, and the plan must not. The upper half of one looks like a size,
// and may be left in a struct's padding when the lower half has been overwritten.
bool is_address(const Mappings& mappings, std::uint32_t low, std::uint32_t high) {
  return high != 0 &&
         (low > kLargestExtent || std::ranges::binary_search(mappings.upper_halves, high));
}

}  // namespace

std::set<MemoryScan::Window> MemoryScan::scan() {
  mallopt(M_TRIM_THRESHOLD, -1);  // The heap must not shrink under the scan.
  std::vector<Window> windows;
  windows.reserve(kMostWindows);
  const Mappings mappings = read_mappings();
  for (const std::span<const std::int32_t> words : mappings.user_data) {
    Window last{};  // without zeros, which are the upper halves of 64-bit sizes
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::int32_t word = is_address(mappings, words[i & ~1UL], words[i | 1]) ? -1 : words[i];
      if (word == 0) continue;
      last = {last[1], last[2], last[3], word > 0 && word <= kLargestExtent ? word : 0};
      if (is_like_a_layer(last[1]) && is_like_a_layer(last[2]) &&
          windows.size() < windows.capacity())
        windows.push_back({-last[0], -last[1], -last[2], -last[3]});
    }
  }
  return {windows.begin(), windows.end()};
}

MemoryScan::MemoryScan() : at_load_(scan()) {}

void MemoryScan::ignore_new_data() { ignored_ = scan(); }

std::vector<Shape> MemoryScan::find_shapes(const Configuration& kernel) const {
  std::set<Window> windows = at_load_;
  std::ranges::set_difference(scan(), ignored_, std::inserter(windows, windows.end()));
  std::set<Shape> shapes;
  for (const auto& [before, first, second, after] : windows) {
    for (const std::int64_t m : {0, -before, -after}) {
      for (const Shape shape : {Shape{m, -first, -second}, Shape{m, -second, -first}}) {
        if ((m == 0 || (kernel.m.accepts(m) && m <= 1 << 16)) && kernel.n.accepts(shape.n) &&
            kernel.k.accepts(shape.k))
          shapes.insert(shape);
      }
    }
  }
  // Of too many, the best aligned are kept.
  std::vector<Shape> guesses(shapes.begin(), shapes.end());
  std::ranges::stable_sort(guesses, std::greater<>(), [](Shape shape) {
    return std::countr_zero(static_cast<std::uint64_t>(shape.n | shape.k | 64));
  });
  guesses.resize(std::min(guesses.size(), kMostGuesses));
  return guesses;
}

}  // namespace gemmgate::worker
