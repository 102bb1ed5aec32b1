#include "harness/replay/rearrangements.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"

namespace gemmgate {
namespace {

GEMMGATE_VECTORIZED void negate_codes(const NumberType& type, std::uint8_t* codes,
                                      std::int64_t count) {
  if (type.bits == 16) {
    for (std::int64_t i = 0; i < count; ++i) codes[2 * i + 1] ^= 0x80;
    return;
  }
  const int keep = type.specials == Specials::kNegativeZeroIsNan ? 0 : -1;  // fnuz has no -0
  for (std::int64_t i = 0; i < count; ++i) codes[i] ^= (codes[i] & 0x7F) == keep ? 0 : 0x80;
}

template <class Word>
GEMMGATE_VECTORIZED void swap_negated(Word* left, Word* right, std::int64_t count, Word sign,
                                      Word poison) {
  for (std::int64_t i = 0; i < count; ++i) {
    const Word from_left = left[i];
    const Word from_right = right[i];
    left[i] = from_right == poison ? poison : from_right ^ sign;
    right[i] = from_left == poison ? poison : from_left ^ sign;
  }
}

// `items` is a series of lines, each of `count` pieces of `size` items. Reverses each line's
// pieces.
template <class Item>
void reverse_pieces(std::span<Item> items, std::int64_t count, std::int64_t size) {
  parallel_for(std::ssize(items) / (count * size), count * size / 4, [&](std::int64_t line) {
    Item* first = &items[line * count * size];
    for (Item* last = first + (count - 1) * size; first < last; first += size, last -= size)
      std::swap_ranges(first, first + size, last);
  });
}

}  // namespace

std::pair<Bytes, Bytes> arrange_activations(const Operands& operands, const Launch& launch,
                                            bool mirrored) {
  const NumberType& type = *operands.activations;
  const std::int64_t width = operands.shape.k * type.bytes();
  const std::int64_t pitch = launch.lda * type.bytes();
  Bytes a(launch.m * pitch, static_cast<std::uint8_t>(guard_word(&type)));
  Bytes scales(operands[Operand::kAScale].empty() ? 0 : launch.m * sizeof(float));
  parallel_for(launch.m, width / 4, [&](std::int64_t row) {
    const std::int64_t source = (mirrored ? launch.m - 1 - row : row) % operands.shape.m;
    std::copy_n(&operands[Operand::kA][source * width], width, &a[row * pitch]);
    if (mirrored) negate_codes(type, &a[row * pitch], operands.shape.k);
    if (!scales.empty()) set_element<float>(scales, row, operands.token_scale(source));
  });
  return {std::move(a), std::move(scales)};
}

void mirror_output(MutableOutputView output, std::int64_t rows) {
  const std::int64_t columns = output.size() / rows;
  parallel_for((rows + 1) / 2, columns / 4, [&](std::int64_t row) {
    output.visit([&]<class Word>(Word* words) {
      swap_negated<Word>(words + row * columns, words + (rows - 1 - row) * columns, columns,
                         output.type().sign_bit(), poison_word(output.type()));
    });
  });
}

Operands with_reversed_columns(Operands operands) {
  const std::int64_t block = operands.weights->n_multiple;
  const std::int64_t blocks = operands.shape.n / block;
  // In every format, the last axis of w lies within one block of columns.
  const ArraySpec codes = operands.spec(Operand::kW);
  reverse_pieces(std::span(operands[Operand::kW]), blocks,
                 codes.dims.back() * codes.element_bytes());
  reverse_pieces(std::span(operands[Operand::kWScale]), blocks,
                 block * operands.spec(Operand::kWScale).element_bytes());
  reverse_pieces(std::span(operands[Operand::kWRef]), blocks, block);
  return operands;
}

void reverse_columns(MutableOutputView output, const Problem& problem) {
  const std::int64_t block = problem.weights->n_multiple;
  output.visit([&](auto* words) {
    reverse_pieces(std::span(words, output.size()), problem.shape.n / block, block);
  });
}

}  // namespace gemmgate
