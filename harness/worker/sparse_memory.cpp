// In the worker.
#include "harness/worker/sparse_memory.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate::worker {

SparseMemory::SparseMemory(const Plugin& plugin, std::uint64_t bytes) : plugin_(&plugin) {
  void* range = nullptr;
  plugin.check(plugin.device().reserve(bytes, &range, &page_bytes_));
  range_.reset(static_cast<std::uint8_t*>(range), plugin.device().unreserve);
}

std::span<std::uint8_t> SparseMemory::map(std::uint64_t begin, std::uint64_t end) {
  begin = std::max(begin / page_bytes_ * page_bytes_, mapped_end_);
  end = round_up(end, page_bytes_);
  if (end <= begin) return {};
  plugin_->check(plugin_->device().map(data() + begin, end - begin));
  mapped_end_ = end;
  return {data() + begin, end - begin};
}

}  // namespace gemmgate::worker
