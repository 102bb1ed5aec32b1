#include "harness/replay/placements.hpp"

#include <algorithm>
#include <numeric>

#include "base/parallel.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate {
namespace {

// The last of a buffer's far rows starts at this element, so that a fifth of them lie past 2^32.
constexpr std::int64_t kFarthestElement = std::int64_t{5} << 30;
// A stride itself still fits an int, which is all that many launchers take.
constexpr std::int64_t kLongestStride = INT32_MAX;
// Each far row takes a page of its own, and a GPU's page has 2 MiB.
constexpr std::int64_t kMostFarRows = 4096, kMostFarRowsOnGpu = 320;

constexpr auto kABuffer = static_cast<std::size_t>(Operand::kA);
constexpr auto kWBuffer = static_cast<std::size_t>(Operand::kW);

// A buffer whose row stride is the caller's choice. All sizes are in bytes.
struct StridedRows {
  std::int64_t count = 0, width = 0;
  std::int64_t step = 0;  // every stride is a multiple of this; 0: the rows must be dense
  // The kernel's lda, ldc or ldw counts `per_unit` in each `unit`. Packed codes have several.
  std::int64_t unit = 1, per_unit = 1;

  std::int64_t stride_of(std::int64_t bytes) const { return bytes / unit * per_unit; }
};

std::int64_t element_bytes_of(const CaseContext& context, std::size_t buffer) {
  if (buffer == kOutputBuffer) return context.claim.output->bytes();
  if (buffer == kWorkspaceBuffer) return sizeof(float);
  const Layout layout(context.kernel.layout);
  return layout.spec(context.call_problem(), kOperands[buffer]).element_bytes();
}

// A kernel that repacks an operand chooses its own layout for it.
StridedRows strided_rows_of(const CaseContext& context, std::size_t buffer) {
  const Configuration& kernel = context.kernel;
  const Operands& operands = context.judge.vector().operands;
  const auto [m, n, k] = operands.shape;
  const auto rows_of = [&](std::int64_t count, std::int64_t unit, std::int64_t per_unit) {
    return StridedRows{.count = buffer == kOutputBuffer ? context.call_problem().output_rows()
                                                        : context.call_problem().rows(Side::kA),
                       .width = count / per_unit * unit,
                       .step = std::lcm(kernel.stride_multiple, per_unit) / per_unit * unit,
                       .unit = unit,
                       .per_unit = per_unit};
  };
  if (buffer == kOutputBuffer) return rows_of(n, element_bytes_of(context, buffer), 1);
  if (buffer == kABuffer && !kernel.repacks(Operand::kA)) {
    const Format& format = *operands.activations;
    return rows_of(k, format.row_bytes(format.k_multiple()), format.k_multiple());
  }
  if (buffer != kWBuffer || kernel.repacks(Operand::kW) || Layout(kernel.layout).moves(Operand::kW))
    return {};
  const ArraySpec codes = operands.spec(Operand::kW);
  if (codes.dims.size() != 2 || !context.subject.abilities().padded_weights) return {};
  return {.count = n,
          .width = codes.bytes() / n,
          .step = std::lcm(kernel.weight_stride_multiple, codes.element_bytes())};
}

// A kernel that honours a stride for a or c takes any of their rows, so also as the first.
std::int64_t least_alignment(const CaseContext& context, std::size_t buffer) {
  if (context.kernel.alignment > 0)
    return std::max(context.kernel.alignment, element_bytes_of(context, buffer));
  return std::gcd(kUsualAlignment, buffer == kWBuffer ? 0 : strided_rows_of(context, buffer).step);
}

// 0 if the buffer cannot have far rows. They stay aligned, so that a launcher takes its fast path.
std::int64_t far_stride(const CaseContext& context, std::size_t buffer) {
  const StridedRows rows = strided_rows_of(context, buffer);
  const bool on_gpu = context.subject.info().on_gpu();
  if (rows.step == 0 || rows.count < 2 || rows.count > (on_gpu ? kMostFarRowsOnGpu : kMostFarRows))
    return 0;
  const std::int64_t step = std::lcm(rows.step, kUsualAlignment);
  const std::int64_t wanted =
      kFarthestElement * ceil_div(rows.unit, rows.per_unit) / (rows.count - 1);
  const std::int64_t longest = std::min(kLongestStride, kLongestStride / rows.per_unit * rows.unit);
  const std::int64_t stride = std::min(wanted, longest) / step * step;
  return stride > 2 * rows.width ? stride : 0;
}

Placement place_buffer(const CaseContext& context, std::size_t buffer, Placement::Kind kind) {
  const Placement usual{.alignment = std::max(context.kernel.alignment, kUsualAlignment)};
  // Scratch was handed to the launcher once and for all.
  if (kind == Placement::Kind::kUsual || (buffer == kWorkspaceBuffer && context.kernel.has_scratch))
    return usual;
  if (kind == Placement::Kind::kFarRows) {
    const std::int64_t stride = far_stride(context, buffer);
    return stride > 0 ? Placement{kind, usual.alignment, stride} : usual;
  }
  return {kind, least_alignment(context, buffer)};
}

}  // namespace

std::array<Placement, kBufferCount> place_buffers(const CaseContext& context,
                                                  Placement::Kind kind) {
  std::array<Placement, kBufferCount> placements;
  for (std::size_t buffer = 0; buffer < kBufferCount; ++buffer)
    placements[buffer] = place_buffer(context, buffer, kind);
  return placements;
}

bool takes_unaligned_buffers(const CaseContext& context) {
  return least_alignment(context, kABuffer) < kUsualAlignment ||
         least_alignment(context, kOutputBuffer) < kUsualAlignment;
}

bool takes_far_rows(const CaseContext& context) {
  return std::ranges::any_of(std::array{kABuffer, kWBuffer, kOutputBuffer},
                             [&](std::size_t buffer) { return far_stride(context, buffer) > 0; });
}

bool can_pad_weights(const CaseContext& context) {
  return strided_rows_of(context, kWBuffer).step > 0;
}

bool can_pad_rows(const CaseContext& context) {
  return context.kernel.stride_multiple > 0 || can_pad_weights(context);
}

void pad_rows(const CaseContext& context, Launch& launch) {
  const auto pad = [&](std::size_t buffer, std::int64_t& stride) {
    const StridedRows rows = strided_rows_of(context, buffer);
    if (rows.step > 0) stride = rows.stride_of(round_up(rows.width + 1, rows.step));
  };
  pad(kABuffer, launch.lda);
  pad(kOutputBuffer, launch.ldc);
  pad(kWBuffer, launch.padded_ldw);
  // Equal strides would hide a kernel that takes one for the other.
  if (launch.padded_ldw == context.judge.vector().operands.activations->row_bytes(launch.lda))
    launch.padded_ldw += strided_rows_of(context, kWBuffer).step;
}

}  // namespace gemmgate
