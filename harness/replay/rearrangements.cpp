#include "harness/replay/rearrangements.hpp"

#include <algorithm>
#include <atomic>

#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

GEMMGATE_VECTORIZED void flip_signs(const NumberType& type, std::span<std::uint8_t> bytes) {
  if (type.bits == 8) {
    const int keep = type.specials == Specials::kNegativeZeroIsNan ? 0 : -1;  // fnuz has no -0
    for (std::uint8_t& code : bytes) code ^= (code & 0x7F) == keep ? 0 : 0x80;
    return;
  }
  for (std::size_t bit = type.bits - 1; bit < 8 * bytes.size(); bit += type.bits)
    bytes.data()[bit / 8] ^= 1 << (bit % 8);
}

void negate_floats(Operands& operands, Operand operand) {
  constexpr std::int64_t kPiece = 3 << 12;  // bytes that hold whole codes of any width
  const std::span<std::uint8_t> bytes = operands[operand];
  parallel_for(ceil_div(std::ssize(bytes), kPiece), kPiece / 8, [&](std::int64_t piece) {
    const auto rest = bytes.subspan(piece * kPiece);
    flip_signs(*operands.type_of(operand), rest.first(std::min(kPiece, std::ssize(rest))));
  });
}

// A zero point of a block's own is mirrored with its codes, which then always fit. Around a fixed
// one, a code may have no opposite, and a packing may move codes as it stores them. Nothing is
// changed then.
bool negate_integers(Operands& operands) {
  const Format& format = *operands.activations;
  const double ends = format.element->lowest() + format.element->largest;
  Operands negated = operands;
  std::atomic<bool> fits = true;
  // The first row of a block stores its zero points, so one thread takes the whole block.
  const std::int64_t block = std::max<std::int64_t>(format.block_rows(operands.rows(Side::kA)), 1);
  const auto negate_row = [&](std::int64_t m) {
    Line row = operands.load(Side::kA, m);
    for (float& value : row.values) value = -value;
    for (double& zero : row.zeros) zero = format.has_zeros ? ends - zero : zero;
    negated.store(Side::kA, m, row);
    if (negated.load(Side::kA, m).values != row.values) fits = false;
  };
  parallel_for(ceil_div(operands.rows(Side::kA), block), 4 * block * operands.shape.k,
               [&](std::int64_t index) {
                 for (std::int64_t m = index * block;
                      m < std::min((index + 1) * block, operands.rows(Side::kA)); ++m)
                   negate_row(m);
               });
  if (fits) operands = std::move(negated);
  return fits;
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

}  // namespace

std::int64_t reversed_row(const Format& format, std::int64_t rows, std::int64_t row) {
  const std::int64_t tile = format.row_multiple();
  if (tile > 1) return rows - tile - row / tile * tile + row % tile;
  const std::int64_t whole = rows / format.block_rows(rows) * format.block_rows(rows);
  return row < whole ? whole - 1 - row : whole + rows - 1 - row;
}

bool negate_call(Operands& operands) {
  const Format& format = *operands.activations;
  if (operands.type_of(Operand::kA)->is_float()) {
    negate_floats(operands, Operand::kA);
  } else if (!negate_integers(operands)) {
    if (!format.has_signed_scales() || format.scales_lie_among_codes()) return false;
    negate_floats(operands, Operand::kAScale);
  }
  negate_floats(operands, Operand::kAOffset);
  negate_floats(operands, Operand::kBias);
  return true;
}

void negate_output(MutableOutputView output) {
  const std::uint32_t poison = poison_word(output.type());
  for (std::int64_t i = 0; i < output.size(); ++i) {
    if (output.word(i) != poison) output.set_word(i, output.word(i) ^ output.type().sign_bit());
  }
}

CallOperands arrange_call(const Operands& stored, std::int64_t m, bool mirrored) {
  CallOperands call{{stored.with_shape(with_size(stored.shape, &Shape::m, m))}};
  const auto source = [&](std::int64_t row) {
    return (mirrored ? reversed_row(*stored.activations, m, row) : row) % stored.shape.m;
  };
  copy_rows(stored, Side::kA, source, call.operands);
  call.operands[Operand::kBias] = stored[Operand::kBias];
  call.negated = mirrored && negate_call(call.operands);
  return call;
}

Bytes padded_activations(const Operands& operands, std::int64_t lda) {
  const Format& format = *operands.activations;
  const std::int64_t width = format.row_bytes(operands.shape.k);
  const std::int64_t pitch = format.row_bytes(lda);
  Bytes padded(operands.rows(Side::kA) * pitch, guard_word(operands.type_of(Operand::kA)) & 0xFF);
  parallel_for(operands.rows(Side::kA), width / 4, [&](std::int64_t m) {
    std::copy_n(&operands[Operand::kA][m * width], width, &padded[m * pitch]);
  });
  return padded;
}

void mirror_output(MutableOutputView output, const CallOperands& call) {
  const Shape shape = call.operands.shape;
  const std::uint32_t sign = call.negated ? output.type().sign_bit() : 0;
  parallel_for(shape.m, shape.n / 8, [&](std::int64_t row) {
    const std::int64_t other = reversed_row(*call.operands.activations, shape.m, row);
    if (other < row) return;
    output.visit([&]<class Word>(Word* words) {
      swap_negated<Word>(words + row * shape.n, words + other * shape.n, shape.n, sign,
                         poison_word(output.type()));
    });
  });
}

Operands with_reversed_columns(const Operands& operands) {
  Operands reversed = operands;
  for (std::int64_t expert = 0; expert < operands.experts.count; ++expert)
    store_expert(with_reversed_columns(weights_of_expert(operands, expert)), expert, reversed);
  if (operands.experts.any()) return reversed;
  const auto source = [&](std::int64_t n) {
    return reversed_row(*operands.weights, operands.shape.n, n);
  };
  copy_rows(operands, Side::kW, source, reversed);
  return reversed;
}

void reverse_columns(MutableOutputView output, const Problem& problem) {
  const std::int64_t columns = problem.shape.n;
  std::vector<std::int64_t> others(columns);
  for (std::int64_t n = 0; n < columns; ++n) others[n] = reversed_row(*problem.weights, columns, n);
  parallel_for(output.size() / columns, columns / 2, [&](std::int64_t m) {
    output.subspan(m * columns, columns).visit([&](auto* words) {
      for (std::int64_t n = 0; n < columns; ++n) {
        if (n < others[n]) std::swap(words[n], words[others[n]]);
      }
    });
  });
}

}  // namespace gemmgate
