// The registers of one assembly statement, as values of the IR.
#pragma once

#include <map>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {

/// All functions throw Unsupported for an operand that they cannot follow.
class Registers {
 public:
  Registers(Builder& builder, CallInst& statement, const Options& options);

  /// A register or a literal as `type`, or as whatever it holds.
  Value* read(StringRef operand, Type* type = nullptr);
  /// Null for a register that the text names.
  Type* type_of(StringRef operand) { return find(operand).type; }
  /// Only where `enabled`, if there is such a condition. A load gives its `ticket`.
  void write(StringRef operand, Value* value, Value* enabled = nullptr, Value* ticket = nullptr);

  /// A sum of products of numbers and operands, as an i32.
  Value* evaluate(StringRef expression);

  /// Whether this lane's bit of the exec mask is set.
  Value* active() const { return active_; }
  void set_active(Value* active) { active_ = active; }

  /// The statement's outputs, in the type that it returns.
  Value* results();

 private:
  struct Register {
    Type* type = nullptr;  ///< Null for a register that the text names, such as vcc.
    Value* value = nullptr;
    Value* ticket = nullptr;  ///< Of the load that wrote it last.
  };

  Register& find(StringRef operand);
  /// What a destination holds before the instruction, or zeros.
  Value* old_value(StringRef operand, Type* type);
  Value* literal(StringRef operand, Type* type);

  Builder& builder_;
  const Options& options_;
  Type* result_type_;
  std::vector<Register> operands_;
  std::vector<std::size_t> places_;  ///< An input that is tied to an output has its place.
  std::size_t output_count_ = 0;
  std::map<StringRef, Register> named_;
  Value* active_;
};

}  // namespace hipemu::lower
