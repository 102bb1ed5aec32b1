#include "vectors/saved_operand.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate {
namespace {

using Dims = std::vector<std::int64_t>;

Dims without_ones(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

Bytes bits_of(const SavedArray& array) {
  Bytes bytes;
  resize_on_all_cores(bytes, array.elements() * array.type.bytes);
  array.read(bytes.data());
  return bytes;
}

// Wide integers could be the words of a float as well as whole numbers. Small ones would be the
// words of subnormals, which nobody saves.
void require_small(const SavedArray& integers, const NumberType& type, const std::string& advice) {
  for (const float value : read_floats(integers, advice)) {
    if (std::abs(value) >= 1 << type.mantissa_bits) {
      fail("{}, and {} may be a value or the bits of one; {}, or x.view(TYPE) for bits",
           integers.describe(), value, advice);
    }
  }
}

// For 16-bit words where no 16-bit type is wanted.
std::string advice_on_words(Operand operand) {
  const SideOperands side = operands_of(side_of(operand));
  const std::string_view key = operand == Operand::kBias ? "--bias "
                               : operand == side.scale   ? "scale="
                               : operand == side.offset  ? "offset="
                                                         : "";
  return strfmt("raw words may be f16 or bf16, so {}save x.view(TYPE)",
                key.empty() ? "" : strfmt("name {0}f16 or {0}bf16, or ", key));
}

}  // namespace

bool may_be_saved_unpacked(const Format& format) {
  return format.element->bits < 8 && !format.scales_lie_among_codes();
}

SavedOperand::SavedOperand(SavedArray saved, const Problem& problem, Operand operand)
    : saved_(std::move(saved)),
      operand_(operand),
      format_(problem.format(side_of(operand))),
      type_(problem.type_of(operand)),
      // Weights that do not store a reference may still bring their own.
      spec_(Layout("").spec(problem, operand)),
      k_(problem.shape.k) {}

bool SavedOperand::is_unpacked() const {
  if (!is_codes() || !may_be_saved_unpacked(format_)) return false;
  Dims unpacked = spec_.dims;
  unpacked.back() = k_;
  return without_ones(saved_.dims) == without_ones(unpacked);
}

bool SavedOperand::has_right_dims() const {
  return without_ones(saved_.dims) == without_ones(spec_.dims) || is_unpacked();
}

bool SavedOperand::has_right_bits() const {
  const SavedType& saved = saved_.type;
  // Opaque 4-bit integers may be ml_dtypes' int4 as well as its uint4.
  if (is_unpacked())
    return saved.bytes == 1 && (type_->is_float() ? saved.is_raw() : saved.is_integer());
  if (saved.bytes != spec_.element_bytes()) return false;
  if (is_packed()) return saved.is_raw();
  if (type_ == nullptr) return saved.is_integer() && saved.is_signed;
  if (type_->is_integer()) return saved.is_integer() && saved.is_signed == (type_->lowest() < 0);
  if (type_->bytes() == 4) return saved.is_wide_float();
  return saved.is_raw() || saved.narrow_float == type_;
}

bool SavedOperand::can_be_converted() const {
  const SavedType& saved = saved_.type;
  if (is_codes()) return !is_packed() && type_->is_integer() && saved.is_integer();
  if (saved.has_values()) return true;
  if (!saved.is_integer()) return false;
  if (type_ == nullptr) return true;
  // Single bytes may be E8M0 or fp8 codes, pairs the words of f16 or of bf16, and u32 those of f32.
  return type_->bytes() > 1 && (saved.bytes == 8 || (saved.bytes == 4 && saved.is_signed));
}

std::string SavedOperand::wanted_type_name() const {
  if (type_ == nullptr) return "i32";
  return is_packed() ? strfmt("u{}", 8 * spec_.element_bytes()) : std::string(type_->name);
}

std::string SavedOperand::conversion_advice() const {
  if (type_ == nullptr && is_routing(operand_)) return "a routing holds whole numbers";
  if (type_ == nullptr) return "zero points are whole numbers, and offset= takes floats";
  if (!type_->is_integer())
    return strfmt("save the values that the kernel gets, x.astype({})", numpy_name(*type_));
  return strfmt("save x.view({}) if these are its bits, or else name a format with {} codes",
                numpy_name(*type_), type_->lowest() < 0 ? "u8" : "i8");
}

// How to turn the saved array x into the wanted one. It mends one fault at a time.
std::string SavedOperand::advice() const {
  const Dims dims = without_ones(saved_.dims);
  const Dims wanted = without_ones(spec_.dims);
  const int word_bytes = spec_.element_bytes();
  if (is_unpacked()) {
    return type_->is_float()
               ? strfmt("save x.astype({})", numpy_name(*type_))
               : "save each code from 0 to 15, with its zero point added, as x.astype(np.uint8)";
  }
  if (has_right_dims() && !is_codes() && saved_.type.is_integer() && saved_.type.bytes == 2)
    return advice_on_words(operand_);
  if (has_right_dims() && !is_packed())
    return type_ == nullptr || type_->is_integer()
               ? strfmt("save x.astype({})", type_ == nullptr ? "np.int32" : numpy_name(*type_))
               : conversion_advice();
  if (is_packed() && saved_.type.is_raw() && !dims.empty() &&
      saved_.elements() * saved_.type.bytes == spec_.bytes() &&
      dims.back() * saved_.type.bytes == spec_.dims.back() * word_bytes)
    return strfmt("save x.view(np.uint{})", 8 * word_bytes);
  if (has_right_dims()) return strfmt("save x.astype(np.uint{})", 8 * word_bytes);
  if (is_routing(operand_)) return "docs/experts.md has the datasets of a routing";
  // The number of rows was taken from the codes, so only their other dimension can tell.
  if (dims.size() == 2 && wanted.size() == 2 &&
      (is_codes() ? dims[0] == wanted[1] || dims[0] == k_ : dims == Dims{wanted[1], wanted[0]}))
    return "if it is transposed, save x.T";
  if (!is_codes() && operand_ != Operand::kBias && dims.empty() && spec_.dims.size() == 1) {
    return strfmt("repeat the one value with np.full({}, x), or name a format with block=tensor",
                  spec_.dims[0]);
  }
  if (operand_ == Operand::kBias) return "a bias has one value for each row of w";
  return strfmt("docs/formats.md has the layout of {}", format_.name);
}

void SavedOperand::check() const {
  if (has_right_dims() && (has_right_bits() || can_be_converted())) return;
  fail("{}, and should be {} {}; {}", saved_.describe(), wanted_type_name(), as_dims(spec_.dims),
       advice());
}

Bytes SavedOperand::read_unpacked() const {
  const Bytes codes = bits_of(saved_);
  const int limit = 1 << type_->bits;
  if (const int largest = std::ranges::max(codes); largest >= limit) {
    const int value = saved_.type.is_signed ? static_cast<std::int8_t>(largest) : largest;
    fail("{}, with a byte for each k, and its {} is no {} code from 0 to {}; {}", saved_.describe(),
         value, type_->name, limit - 1,
         value < 0 ? "add the zero point to signed codes"
                   : strfmt("packed codes would be {}", as_dims(spec_.dims)));
  }
  return pack_codes(codes, type_->bits);
}

Bytes SavedOperand::read() const {
  check();
  if (is_unpacked()) return read_unpacked();
  if (has_right_bits()) return bits_of(saved_);
  const std::string advice = conversion_advice();
  if (type_ == nullptr) {
    const std::vector<std::int32_t> zeros = read_integers(saved_, advice);
    Bytes bytes(spec_.bytes());
    std::memcpy(bytes.data(), zeros.data(), bytes.size());
    return bytes;
  }
  if (!type_->is_integer() && saved_.type.is_integer()) require_small(saved_, *type_, advice);
  return read_codes(saved_, *type_, advice);
}

}  // namespace gemmgate
