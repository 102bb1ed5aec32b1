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

FarRows::FarRows(const Plugin& plugin, std::span<std::uint8_t> dense, std::uint64_t row_bytes,
                 std::uint64_t stride, std::uint16_t word, bool maps_between)
    : plugin_(&plugin),
      dense_(dense),
      row_bytes_(row_bytes),
      rows_(dense.size() / row_bytes),
      stride_(stride),
      memory_(plugin, kWrapBytes + rows_ * stride + kPaddingBytes),
      first_row_(memory_.data() + kWrapBytes) {
  for (std::uint64_t row = 0; row < rows_; ++row) {
    const std::uint64_t start = kWrapBytes + row * stride;
    const std::uint64_t end = maps_between ? kWrapBytes + rows_ * stride : start + row_bytes;
    const std::span<std::uint8_t> pages = memory_.map(start, end + kPaddingBytes);
    if (!pages.empty())
      plugin.check(plugin.device().fill(pages.data(), word, pages.size(), plugin.stream()));
  }
}

// Row by row, because a driver may refuse a two-dimensional copy that spans unmapped pages.
void FarRows::spread(void* stream) const {
  for (std::uint64_t row = 0; row < rows_; ++row) {
    plugin_->check(plugin_->device().copy(first_row_ + row * stride_, &dense_[row * row_bytes_],
                                          row_bytes_, stream));
  }
}

// A kernel's fault shows at the next wait, so these statuses add nothing.
void FarRows::gather(void* stream) const {
  for (std::uint64_t row = 0; row < rows_; ++row) {
    plugin_->device().copy(&dense_[row * row_bytes_], first_row_ + row * stride_, row_bytes_,
                           stream);
  }
}

}  // namespace gemmgate::worker
