// In the worker.
#include "harness/worker/far_rows.hpp"

namespace gemmgate::worker {
namespace {

// A signed 32-bit offset of 32-bit elements can wrap this far back. Nothing is mapped there, so
// such an access faults, and cannot reach another buffer.
constexpr std::uint64_t kWrapBytes = std::uint64_t{1} << 33;
// A kernel may read into the padding after a row, and select the values away.
constexpr std::uint64_t kPaddingBytes = 16 << 10;

}  // namespace

FarRows::FarRows(const Plugin& plugin, const FarLayout& layout)
    : plugin_(&plugin),
      layout_(layout),
      memory_(plugin, kWrapBytes + layout.rows * layout.stride + kPaddingBytes),
      first_row_(memory_.data() + kWrapBytes) {
  const auto [rows, row_bytes, stride, maps_between] = layout;
  for (std::uint64_t row = 0; row < rows; ++row) {
    const std::uint64_t start = kWrapBytes + row * stride;
    const std::uint64_t end = maps_between ? kWrapBytes + rows * stride : start + row_bytes;
    const std::span<std::uint8_t> pages = memory_.map(start, end + kPaddingBytes);
    if (!pages.empty()) pages_.push_back(pages);
  }
}

void FarRows::stand_in_for(std::uint8_t* dense, std::uint16_t word) {
  dense_ = dense;
  for (const std::span<std::uint8_t> pages : pages_)
    plugin_->check(plugin_->device().fill(pages.data(), word, pages.size(), plugin_->stream()));
}

// Row by row, because a driver may refuse a two-dimensional copy that spans unmapped pages.
void FarRows::spread(void* stream) const {
  for (std::uint64_t row = 0; row < layout_.rows; ++row) {
    plugin_->check(plugin_->device().copy(first_row_ + row * layout_.stride,
                                          dense_ + row * layout_.row_bytes, layout_.row_bytes,
                                          stream));
  }
}

void FarRows::gather(void* stream) const {
  for (std::uint64_t row = 0; row < layout_.rows; ++row) {
    plugin_->check(plugin_->device().copy(dense_ + row * layout_.row_bytes,
                                          first_row_ + row * layout_.stride, layout_.row_bytes,
                                          stream));
  }
}

std::uint64_t FarRows::mapped_bytes() const {
  std::uint64_t bytes = 0;
  for (const std::span<std::uint8_t> pages : pages_) bytes += pages.size();
  return bytes;
}

}  // namespace gemmgate::worker
