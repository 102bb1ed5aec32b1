// Unsigned weights as GPTQ, AWQ and compressed-tensors store them: the codes and the zero points in
// 32-bit words, with the first field in the low bits.
#include "base/parallel.hpp"
#include "vectors/layouts/arrangement.hpp"

namespace gemmgate {
namespace {

struct WordOrder {
  bool n_last = true;          ///< every array has n as its last dimension, and not as its first
  bool codes_along_n = false;  ///< a word of codes holds several n, as one of zero points does
  bool evens_first = false;    ///< the fields of a word hold 0, 2, 4, 6, 1, 3, 5, 7
  bool omits_middle = false;   ///< there are no zero points if all are the middle code
  int zero_less = 0;           ///< what is taken off a zero point before it is stored
};

constexpr WordOrder kGptqOrder{.zero_less = 1};
constexpr WordOrder kGptqV2Order{};
constexpr WordOrder kAwqOrder{.codes_along_n = true, .evens_first = true};
constexpr WordOrder kCompressedOrder{.n_last = false, .omits_middle = true};

int fields_of(const Format& format) { return 32 / format.element->bits; }
int top_code(const Format& format) { return (1 << format.element->bits) - 1; }
// The int4 preset has its zero point in its element.
int fixed_zero(const Format& format) { return format.element->bias + format.zero; }

bool has_zero_words(const WordOrder& order, const Format& format) {
  return !order.omits_middle || format.has_zeros || 2 * fixed_zero(format) != top_code(format) + 1;
}

// One group of one column, as it is to be stored.
//
// GPTQ v1 cannot store a zero point of 0. Such a group gets other codes for the same weights: all
// one higher, or if there is no room for that, (top - code - top) * -scale. profile.cpp allows for
// the larger sums that a kernel then makes.
class Group {
 public:
  Group(const WordOrder& order, const Operands& operands, std::int64_t n, std::int64_t index)
      : bits_(operands.weights->element->bits),
        top_(top_code(*operands.weights)),
        row_(&operands[Operand::kW][n * (operands.shape.k * bits_ / 8)]),
        first_(index * operands.weights->group_size(operands.shape.k)),
        end_(std::min(first_ + operands.weights->group_size(operands.shape.k), operands.shape.k)),
        zero_(operands.weights->element->bias +
              static_cast<int>(operands.scaling(Side::kW, n, index).zero)) {
    if (zero_ >= order.zero_less) return;
    bool has_top_code = false;
    for (std::int64_t k = first_; k < end_; ++k) has_top_code = has_top_code || code(k) == top_;
    mirrored_ = has_top_code;
    zero_ = added_ = mirrored_ ? top_ : 1;
  }

  std::int64_t first_k() const { return first_; }
  std::int64_t end_k() const { return end_; }
  int zero() const { return zero_; }
  bool negates_scale() const { return mirrored_; }
  int code(std::int64_t k) const {
    const int stored = row_[k * bits_ / 8] >> (k * bits_ % 8) & top_;
    return added_ + (mirrored_ ? -stored : stored);
  }

 private:
  int bits_, top_;
  const std::uint8_t* row_;
  std::int64_t first_, end_;
  int zero_, added_ = 0;
  bool mirrored_ = false;
};

template <const WordOrder& kOrder>
ArraySpec spec_in(const Problem& problem, Operand operand) {
  const Format& format = *problem.weights;
  const auto [m, n, k] = problem.shape;
  const std::int64_t fields = fields_of(format);
  const auto array = [](ElementType type, std::int64_t along_n, std::int64_t along_k) {
    return ArraySpec{type,
                     kOrder.n_last ? std::vector{along_k, along_n} : std::vector{along_n, along_k}};
  };
  if (operand == Operand::kW) {
    return kOrder.codes_along_n ? array(ElementType::kUint32, n / fields, k)
                                : array(ElementType::kUint32, n, k / fields);
  }
  if (operand == Operand::kWScale)
    return array(storage_of(*format.scale), n, format.group_count(k));
  if (operand == Operand::kWZero && has_zero_words(kOrder, format))
    return array(ElementType::kUint32, n / fields, format.group_count(k));
  return {};
}

template <const WordOrder& kOrder>
void fill_in(const Operands& operands, Operand operand, Bytes& bytes) {
  const Format& format = *operands.weights;
  const int bits = format.element->bits;
  const int fields = fields_of(format);
  const int shift = std::countr_zero(static_cast<unsigned>(fields));
  const std::int64_t width = spec_in<kOrder>(operands, operand).dims[1];
  const auto place = [&](std::int64_t along_n, std::int64_t along_k) {
    return kOrder.n_last ? along_k * width + along_n : along_n * width + along_k;
  };
  // `position` is the n or the k that the word's fields run along.
  const auto put = [&](std::int64_t word, std::int64_t position, int value) {
    const int index = position & (fields - 1);
    const int field = kOrder.evens_first ? index % 2 * fields / 2 + index / 2 : index;
    bytes[4 * word + field * bits / 8] |= value << (field * bits % 8);
  };
  const auto store = [&](std::int64_t n, std::int64_t index) {
    const Group group(kOrder, operands, n, index);
    if (operand == Operand::kWZero) {
      put(place(n >> shift, index), n, group.zero() - kOrder.zero_less);
    } else if (operand == Operand::kWScale) {
      const int size = format.scale->bytes();
      std::uint8_t* scale = &bytes[place(n, index) * size];
      std::copy_n(&operands[operand][operands.block_index(Side::kW, n, index) * size], size, scale);
      if (group.negates_scale()) scale[size - 1] ^= 0x80;
    } else {
      for (std::int64_t k = group.first_k(); k < group.end_k(); ++k) {
        put(kOrder.codes_along_n ? place(n >> shift, k) : place(n, k >> shift),
            kOrder.codes_along_n ? n : k, group.code(k));
      }
    }
  };
  // Columns that share words stay on one thread, and a group's words in its cache.
  constexpr std::int64_t kColumns = 128;
  const Shape shape = operands.shape;
  parallel_for(ceil_div(shape.n, kColumns), kColumns * shape.k, [&](std::int64_t panel) {
    const std::int64_t end = std::min((panel + 1) * kColumns, shape.n);
    for (std::int64_t index = 0; index < format.group_count(shape.k); ++index) {
      for (std::int64_t n = panel * kColumns; n < end; ++n) store(n, index);
    }
  });
}

template <const WordOrder& kOrder>
bool suits(const Format& format) {
  return format.element->encoding == Encoding::kUnsigned && format.has_signed_scales() &&
         !format.scales_span_rows() && !format.scales_lie_among_codes() &&
         format.offset == nullptr && (format.has_zeros || fixed_zero(format) >= kOrder.zero_less);
}

template <const WordOrder& kOrder>
Shape multiples_in(const Format& format) {
  return {1, has_zero_words(kOrder, format) ? fields_of(format) : 1,
          kOrder.codes_along_n ? 1 : fields_of(format)};
}

template <const WordOrder& kOrder>
constexpr Arrangement words_in(std::string_view name) {
  return {.name = name,
          .moves_codes = true,
          .moves_scales = true,
          .needs = kOrder.zero_less > 0
                       ? "u4 or u8 codes, f16, bf16 or f32 scales for each row or 1xK block, no "
                         "offsets, and zero=block or a zero above 0"
                       : "u4 or u8 codes, f16, bf16 or f32 scales for each row or 1xK block, and "
                         "no offsets",
          .suits = suits<kOrder>,
          .multiples = multiples_in<kOrder>,
          .spec = spec_in<kOrder>,
          .fill = fill_in<kOrder>};
}

}  // namespace

constinit const Arrangement kGptq = words_in<kGptqOrder>("gptq");
constinit const Arrangement kGptqV2 = words_in<kGptqV2Order>("gptq-v2");
constinit const Arrangement kAwq = words_in<kAwqOrder>("awq");
constinit const Arrangement kCompressedTensors = words_in<kCompressedOrder>("compressed-tensors");

}  // namespace gemmgate
