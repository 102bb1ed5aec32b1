// One operand as a user saved it: which forms are taken, and what to say of the others.
#pragma once

#include "vectors/operands.hpp"
#include "vectors/saved_array.hpp"

namespace gemmgate {

/// Whether the format packs codes of under 8 bits along a row, so that users may have them
/// unpacked.
bool may_be_saved_unpacked(const Format& format);

/// What a problem wants of one of its operands.
class SavedOperand {
 public:
  SavedOperand(SavedArray saved, const Problem& problem, Operand operand);

  /// Dimensions of 1 do not count, since they do not change the order of the elements.
  bool has_right_dims() const;
  /// Fails, with the Python that converts the array, unless it has a form that is taken.
  void check() const;
  /// The bytes that a kernel gets.
  Bytes read() const;

 private:
  bool is_codes() const { return operand_ == operands_of(side_of(operand_)).codes; }
  bool is_packed() const {
    return is_codes() && !format_.has_plain_codes() && format_.from == nullptr;
  }
  bool is_unpacked() const;
  bool has_right_bits() const;
  bool can_be_converted() const;
  std::string wanted_type_name() const;
  std::string conversion_advice() const;
  std::string advice() const;
  Bytes read_unpacked() const;

  SavedArray saved_;
  Operand operand_;
  const Format& format_;
  const NumberType* type_;  ///< null for zero points
  ArraySpec spec_;
  std::int64_t k_;
};

}  // namespace gemmgate
