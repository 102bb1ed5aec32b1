// The codes of the weights in the order in which a wave's lanes load them. The array keeps its type
// and its dimensions.
#include "base/parallel.hpp"
#include "vectors/layouts/arrangement.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kTileRows = 16;

ArraySpec same_spec(const Problem& problem, Operand operand) { return problem.spec(operand); }

// A lane loads kPiece bytes. They become [n / 16][byte / kPiece][n mod 16][byte mod kPiece].
template <std::int64_t kPiece>
void fill_tiles(const Operands& operands, Operand operand, Bytes& tiles) {
  const std::int64_t pieces = operands.weights->row_bytes(operands.shape.k) / kPiece;
  parallel_for(operands.shape.n, pieces * kPiece, [&](std::int64_t n) {
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      const std::int64_t place = (n / kTileRows * pieces + piece) * kTileRows + n % kTileRows;
      std::copy_n(&operands[operand][(n * pieces + piece) * kPiece], kPiece,
                  &tiles[place * kPiece]);
    }
  });
}

bool has_rows_of_codes(const Format& format) {
  return format.codes_can_be_chosen() && !format.scales_lie_among_codes();
}

// aiter takes rows in steps of 16 bytes for fp4, and of 32 elements otherwise.
Shape aiter_multiples(const Format& /*format*/) { return {1, kTileRows, 32}; }

}  // namespace

constinit const Arrangement kFragment{
    .name = "fragment",
    .moves_codes = true,
    .needs = "4-bit codes in rows, as mxfp4 has",
    .suits =
        [](const Format& format) { return has_rows_of_codes(format) && format.element->bits == 4; },
    .multiples = [](const Format&) { return Shape{1, kTileRows, 16}; },
    .spec = same_spec,
    .fill = fill_tiles<4>};

constinit const Arrangement kAiterShuffle{.name = "aiter-shuffle",
                                          .moves_codes = true,
                                          .needs = "codes of 4, 8 or 16 bits in rows",
                                          .suits =
                                              [](const Format& format) {
                                                return has_rows_of_codes(format) &&
                                                       16 % format.element->bits == 0;
                                              },
                                          .multiples = aiter_multiples,
                                          .spec = same_spec,
                                          .fill = fill_tiles<16>};

}  // namespace gemmgate
