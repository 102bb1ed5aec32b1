// The scales of either side in other orders. A format's zero points and offsets go the same way.
#include "base/parallel.hpp"
#include "vectors/layouts/arrangement.hpp"

namespace gemmgate {
namespace {

// The scales as a matrix, with a row for each block of rows and a column for each group.
struct Matrix {
  std::int64_t rows, columns;
};

struct ScaleOrder {
  Matrix padded_to{1, 1};
  /// What the makers' library puts in the padding. NaN stands for memory that it does not write.
  double padding = NAN;
  bool transposes = false;
  /// Where scale (r, c) goes in the padded matrix.
  std::int64_t (*place)(std::int64_t r, std::int64_t c, Matrix padded) = nullptr;
};

std::int64_t by_columns(std::int64_t r, std::int64_t c, Matrix padded) {
  return c * padded.rows + r;
}

// [r / 32][c / 8][c mod 4][r mod 16][c / 4 mod 2][r / 16 mod 2]: a word for each of 64 lanes.
std::int64_t by_mfma_lanes(std::int64_t r, std::int64_t c, Matrix padded) {
  const std::int64_t tile = r / 32 * (padded.columns / 8) + c / 8;
  return tile * 256 + c % 4 * 64 + r % 16 * 4 + c / 4 % 2 * 2 + r / 16 % 2;
}

// [r / 128][c / 4][r mod 32][r / 32 mod 4][c mod 4], as Blackwell's tensor cores read them.
std::int64_t by_tiles_of_128x4(std::int64_t r, std::int64_t c, Matrix padded) {
  const std::int64_t tile = r / 128 * (padded.columns / 4) + c / 4;
  return tile * 512 + r % 32 * 16 + r / 32 % 4 * 4 + c % 4;
}

constexpr ScaleOrder kByColumns{.transposes = true, .place = by_columns};
// TMA needs strides of 16 bytes.
constexpr ScaleOrder kByAlignedColumns{
    .padded_to = {4, 1}, .transposes = true, .place = by_columns};
constexpr ScaleOrder kByLanes{.padded_to = {256, 8}, .place = by_mfma_lanes};
constexpr ScaleOrder kByLanesWithOnes{.padded_to = {256, 8}, .padding = 1, .place = by_mfma_lanes};
constexpr ScaleOrder kByTiles{.padded_to = {128, 4}, .padding = 0, .place = by_tiles_of_128x4};

Matrix matrix_of(const Problem& problem, Side side, Matrix padded_to = {1, 1}) {
  const Format& format = problem.format(side);
  return {round_up(ceil_div(problem.rows(side), format.block.rows), padded_to.rows),
          round_up(format.group_count(problem.shape.k), padded_to.columns)};
}

template <const ScaleOrder& kOrder>
ArraySpec spec_in(const Problem& problem, Operand operand) {
  const ArraySpec stored = problem.spec(operand);
  if (!stored.present()) return {};
  const auto [rows, columns] = matrix_of(problem, side_of(operand), kOrder.padded_to);
  return {stored.type, kOrder.transposes ? std::vector{columns, rows} : std::vector{rows, columns}};
}

// All ones are a NaN in every type of scale. Zeros are zero bytes, even in E8M0, which has no 0.
std::uint8_t padding_byte(const NumberType* type, double padding) {
  if (std::isnan(padding)) return 0xFF;
  return padding == 0 || type == nullptr ? 0 : encode(*type, padding);
}

template <const ScaleOrder& kOrder>
void fill_in(const Operands& operands, Operand operand, Bytes& bytes) {
  const Side side = side_of(operand);
  const Matrix matrix = matrix_of(operands, side);
  const Matrix padded = matrix_of(operands, side, kOrder.padded_to);
  const std::int64_t size = operands.spec(operand).element_bytes();
  const std::int64_t block_rows = operands.format(side).block.rows;
  std::ranges::fill(bytes, padding_byte(operands.type_of(operand), kOrder.padding));
  parallel_for(matrix.rows, 16 * matrix.columns, [&](std::int64_t r) {
    for (std::int64_t c = 0; c < matrix.columns; ++c) {
      std::copy_n(&operands[operand][operands.block_index(side, r * block_rows, c) * size], size,
                  &bytes[kOrder.place(r, c, padded) * size]);
    }
  });
}

template <const ScaleOrder& kOrder>
constexpr Arrangement scales_in(std::string_view name, std::string_view needs,
                                bool (*suits)(const Format&)) {
  return {.name = name,
          .moves_scales = true,
          .needs = needs,
          .suits = suits,
          .spec = spec_in<kOrder>,
          .fill = fill_in<kOrder>};
}

bool has_matrix_of_scales(const Format& format) {
  return format.is_grouped() && !format.scales_lie_among_codes();
}

template <int kBits>
bool has_only_scales_of(const Format& format) {
  return has_matrix_of_scales(format) && format.scale->bits == kBits && !format.has_zeros &&
         format.offset == nullptr;
}

constexpr std::string_view kByteScales = "8-bit scales for blocks along k, as mxfp4 and nvfp4 have";

}  // namespace

constinit const Arrangement kColumnMajorScales = scales_in<kByColumns>(
    "column-major-scales", "an array of scales for blocks along k, as with block=1x128",
    has_matrix_of_scales);
constinit const Arrangement kTmaScales = scales_in<kByAlignedColumns>(
    "tma-scales", "f32 scales for blocks along k, as fp8-block has", has_only_scales_of<32>);
constinit const Arrangement kAiterScales =
    scales_in<kByLanes>("aiter-scales", kByteScales, has_only_scales_of<8>);
constinit const Arrangement kAiterFilledScales =
    scales_in<kByLanesWithOnes>("aiter-filled-scales", kByteScales, has_only_scales_of<8>);
constinit const Arrangement kNvfp4Swizzle =
    scales_in<kByTiles>("nvfp4-swizzle", kByteScales, has_only_scales_of<8>);

}  // namespace gemmgate
