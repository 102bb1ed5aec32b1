#include "emulator/lower/assembly_registers.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>

namespace hipemu::lower {

Registers::Registers(Builder& builder, CallInst& statement, const Options& options)
    : builder_(builder),
      options_(options),
      result_type_(statement.getType()),
      active_(builder.getTrue()) {
  unsigned next_input = 0;
  for (const auto& constraint : cast<InlineAsm>(statement.getCalledOperand())->ParseConstraints()) {
    if (constraint.Type == InlineAsm::isClobber) continue;
    const StringRef code = constraint.Codes.empty() ? "" : StringRef(constraint.Codes[0]);
    if (code.starts_with("{"))
      throw Unsupported("an operand is bound to the register " + code.str());
    std::size_t place = operands_.size();
    if (constraint.isIndirect) {
      // The text cannot use memory operands, but a statement without text may have them.
      ++next_input;
      operands_.emplace_back();
    } else if (constraint.Type == InlineAsm::isOutput) {
      Type* type = result_type_->isStructTy() ? result_type_->getStructElementType(output_count_)
                                              : result_type_;
      ++output_count_;
      operands_.push_back({.type = type, .value = Constant::getNullValue(type)});
    } else if (Value* input = statement.getArgOperand(next_input++); to_integer(code, place)) {
      Register& output = operands_[places_[place]];
      output.value = reinterpret(builder, input, output.type);
    } else {
      operands_.push_back({.type = input->getType(), .value = input});
    }
    places_.push_back(place);
  }
}

Registers::Register& Registers::find(StringRef operand) {
  // $1, ${1}, or ${1:c} for a constant.
  if (StringRef number = operand; number.consume_front("$")) {
    std::size_t index = 0;
    if (number.consume_front("{") && number.consume_back("}")) number.consume_back(":c");
    if (to_integer(number, index) && index < places_.size() &&
        operands_[places_[index]].type != nullptr) {
      return operands_[places_[index]];
    }
  }
  const bool is_single = operand.size() > 1 && StringRef("vsa").contains(operand[0]) &&
                         all_of(operand.drop_front(), isDigit);
  if (operand == "vcc_lo" && options_.wave_size == 32) operand = "vcc";
  if (!is_single && operand != "vcc") throw Unsupported("it has the operand " + operand.str());
  return named_[operand];
}

Value* Registers::literal(StringRef operand, Type* type) {
  std::int64_t whole = 0;
  double real = 0;
  Value* value = nullptr;
  if (to_integer(operand, whole)) {
    value = builder_.getInt64(whole);
  } else if (isDigit(operand.ltrim('-').front()) && to_float(operand, real)) {
    value = ConstantFP::get(builder_.getFloatTy(), real);
  }
  if (value == nullptr || type == nullptr) return value;
  // Which halves of a packed operand a constant fills depends on its encoding.
  if ((type->isVectorTy() || type->is16bitFPTy()) && !cast<Constant>(value)->isNullValue()) {
    throw Unsupported("it has a constant as a packed or 16-bit operand");
  }
  return reinterpret(builder_, value, type);
}

Value* Registers::read(StringRef operand, Type* type) {
  if (operand.ltrim('-').empty()) throw Unsupported("an operand is missing");
  if (Value* constant = literal(operand, type)) return constant;
  if (type != nullptr && type->isFloatTy()) {
    if (operand.consume_front("-")) return builder_.CreateFNeg(read(operand, type));
    if ((operand.consume_front("|") && operand.consume_back("|")) ||
        (operand.consume_front("abs(") && operand.consume_back(")"))) {
      return builder_.CreateUnaryIntrinsic(Intrinsic::fabs, read(operand, type));
    }
  }
  Value* value = nullptr;
  if (operand == "exec" || operand == "exec_lo") {
    value = call_library(builder_, "llvm_amdgcn_ballot", {active_});
  } else if (operand == "m0") {
    value = call_library(builder_, "read_m0", {});
  } else {
    const Register& found = find(operand);
    if (found.value == nullptr) throw Unsupported("it reads " + operand.str() + " of other code");
    if (found.ticket != nullptr && options_.sanitize) {
      call_runtime(builder_, "hipemu_use", builder_.getVoidTy(), {found.ticket});
    }
    value = found.value;
  }
  return type != nullptr ? reinterpret(builder_, value, type) : value;
}

Value* Registers::old_value(StringRef operand, Type* type) {
  Value* value = find(operand).value;
  return value != nullptr ? reinterpret(builder_, value, type) : Constant::getNullValue(type);
}

void Registers::write(StringRef operand, Value* value, Value* enabled, Value* ticket) {
  if (operand == "exec" || (operand == "exec_lo" && options_.wave_size == 32)) {
    active_ = call_library(builder_, "own_bit", {value});
  } else if (operand == "m0") {
    call_library(builder_, "write_m0", {value});
  } else {
    Register& found = find(operand);
    if (found.type != nullptr) value = reinterpret(builder_, value, found.type);
    if (enabled != nullptr && enabled != builder_.getTrue()) {
      value = builder_.CreateSelect(enabled, value, old_value(operand, value->getType()));
    }
    found.value = value;
    found.ticket = ticket;
  }
}

Value* Registers::evaluate(StringRef expression) {
  Value* sum = builder_.getInt32(0);
  for (const StringRef term : split(expression, '+')) {
    Value* product = builder_.getInt32(1);
    for (const StringRef factor : split(term, '*')) {
      product = builder_.CreateMul(product, read(factor.trim(), builder_.getInt32Ty()));
    }
    sum = builder_.CreateAdd(sum, product);
  }
  return sum;
}

Value* Registers::results() {
  if (output_count_ == 0) return nullptr;
  Value* all = PoisonValue::get(result_type_);
  unsigned index = 0;
  for (const Register& output : operands_) {
    if (output.type == nullptr || index == output_count_) continue;
    Value* value = output.value;
    if (output.ticket != nullptr && options_.sanitize) {
      // See arrivals.cpp. Each type needs a function of its own.
      std::string name = "hipemu.arrives.";
      raw_string_ostream(name) << *output.type;
      value = call_runtime(builder_, name, output.type, {value, output.ticket});
    }
    all = result_type_->isStructTy() ? builder_.CreateInsertValue(all, value, index) : value;
    ++index;
  }
  return all;
}

}  // namespace hipemu::lower
