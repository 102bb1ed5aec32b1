// In the worker.
#include "harness/worker/memory_scan.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/linked_libraries.hpp"
#include "harness/worker/allocation_log.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::size_t kMostGuesses = 12'000;
constexpr std::size_t kLargestMapping = 256 << 20;

using Words = std::span<const std::int32_t>;

struct Mappings {
  std::vector<Words> user_code, user_data;  ///< mapped from the user's files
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
    if (is_users && access == "r-xp") mappings.user_code.push_back(words);
    if (is_users && (access == "r--p" || access == "rw-p")) mappings.user_data.push_back(words);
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

void add_windows(Words words, const Mappings& mappings, std::set<MemoryScan::Window>& windows) {
  if (words.size_bytes() > kLargestMapping) return;
  MemoryScan::Window last{};  // without zeros, which are the upper halves of 64-bit sizes
  for (std::size_t i = 0; i <= words.size(); ++i) {
    const bool is_number = i < words.size() && !is_address(mappings, words[i & ~1UL], words[i | 1]);
    const std::int32_t word = is_number ? words[i] : -1;
    if (word == 0) continue;
    last = {last[1], last[2], last[3], word > 0 && word <= kLargestExtent ? word : 0};
    if (is_like_a_layer(last[1]) && is_like_a_layer(last[2])) windows.insert(last);
  }
}

}  // namespace

std::set<MemoryScan::Window> MemoryScan::scan() {
  const Mappings mappings = read_mappings();
  std::set<Window> windows;
  for (const Words words : mappings.user_data) add_windows(words, mappings, windows);
  visit_allocations([&](std::span<const std::byte> block, const void* caller) {
    const auto has_caller = [&](Words code) {
      return caller >= code.data() && caller < code.data() + code.size();
    };
    const Words words(reinterpret_cast<const std::int32_t*>(block.data()), block.size() / 4);
    if (std::ranges::any_of(mappings.user_code, has_caller)) add_windows(words, mappings, windows);
  });
  return windows;
}

MemoryScan::MemoryScan() : at_load_(scan()) {}

void MemoryScan::ignore_new_data() { ignored_ = scan(); }

std::vector<Shape> MemoryScan::find_shapes(const Configuration& kernel) const {
  std::set<Window> windows = at_load_;
  std::ranges::set_difference(scan(), ignored_, std::inserter(windows, windows.end()));
  std::set<Shape> shapes;
  for (const auto& [before, first, second, after] : windows) {
    for (const std::int64_t m : {0, before, after}) {
      for (const Shape shape : {Shape{m, first, second}, Shape{m, second, first}}) {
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
