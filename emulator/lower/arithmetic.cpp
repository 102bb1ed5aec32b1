// Where a GPU's arithmetic is not the host's.
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

// A product of two f16 values is exact in f64, which is wide enough that rounding the sum again
// does no harm. The host's own f16 fma goes through f32, which is not.
Value* fused(Builder& builder, Value* left, Value* right, Value* sum) {
  Type* type = left->getType();
  Type* wide =
      type->getScalarType()->isHalfTy() ? type->getWithNewType(builder.getDoubleTy()) : type;
  Value* result =
      builder.CreateIntrinsic(Intrinsic::fma, {wide},
                              {builder.CreateFPExt(left, wide), builder.CreateFPExt(right, wide),
                               builder.CreateFPExt(sum, wide)});
  return builder.CreateFPTrunc(result, type);
}

Instruction* as_fusable_product(Value* value) {
  auto* product = dyn_cast<Instruction>(value);
  const bool fuses = product != nullptr && product->getOpcode() == Instruction::FMul &&
                     product->hasAllowContract();
  return fuses ? product : nullptr;
}

// AMD's GPUs have no bf16 fma, so those products are rounded.
void contract(Instruction* sum) {
  if (!sum->hasAllowContract() || sum->getType()->getScalarType()->isBFloatTy()) return;
  Instruction* first = as_fusable_product(sum->getOperand(0));
  Instruction* second = as_fusable_product(sum->getOperand(1));
  // Of two products, LLVM fuses the one that has fewer uses.
  const bool takes_first =
      first != nullptr && (second == nullptr || first->getNumUses() <= second->getNumUses());
  Instruction* product = takes_first ? first : second;
  if (product == nullptr) return;
  Builder builder(sum);
  Value* factor = product->getOperand(0);
  Value* rest = sum->getOperand(takes_first ? 1 : 0);
  if (sum->getOpcode() == Instruction::FSub) {
    Value*& negative = takes_first ? rest : factor;
    negative = builder.CreateFNeg(negative);
  }
  replace(sum, fused(builder, factor, product->getOperand(1), rest));
}

// The GPU saturates to 32 bits, and a narrower integer takes the low ones. Bytes always go through
// the signed conversion.
void convert_through_word(Instruction* conversion, bool is_signed) {
  Type* type = conversion->getType();
  if (type->getScalarSizeInBits() >= 32) return;
  Builder builder(conversion);
  Value* real = conversion->getOperand(0);
  const bool has_sign = is_signed || type->getScalarSizeInBits() <= 8;
  Value* word = builder.CreateIntrinsic(has_sign ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                        {type->getWithNewBitWidth(32), real->getType()}, {real});
  replace(conversion, builder.CreateTrunc(word, type));
}

// The GPU would give some wrong number, and the host would end the process.
void guard_division(Instruction* division) {
  Builder builder(division);
  Value* is_zero = builder.CreateIsNull(division->getOperand(1));
  if (is_zero->getType()->isVectorTy()) is_zero = builder.CreateOrReduce(is_zero);
  fail_if(division, is_zero, "an integer is divided by zero");
}

}  // namespace

void fix_arithmetic(llvm::Module& module) {
  for (Instruction* instruction : all(module)) {
    const auto* call = dyn_cast<IntrinsicInst>(instruction);
    const Intrinsic::ID id = call != nullptr ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    const unsigned opcode = instruction->getOpcode();
    if (opcode == Instruction::FAdd || opcode == Instruction::FSub) {
      contract(instruction);
    } else if (id == Intrinsic::fma || id == Intrinsic::fmuladd) {
      Builder builder(instruction);
      replace(instruction,
              fused(builder, call->getOperand(0), call->getOperand(1), call->getOperand(2)));
    } else if (id == Intrinsic::fptosi_sat || id == Intrinsic::fptoui_sat) {
      convert_through_word(instruction, id == Intrinsic::fptosi_sat);
    } else if (instruction->isIntDivRem()) {
      guard_division(instruction);
    } else if (id == Intrinsic::canonicalize) {
      replace(instruction, call->getOperand(0));
    }
  }
  for (Instruction* instruction : all(module)) {
    if (isa<FPMathOperator>(instruction)) instruction->copyFastMathFlags(FastMathFlags());
  }
}

}  // namespace hipemu::lower
