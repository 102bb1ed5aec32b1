// On the GPU, a pointer into LDS or the stack has 32 bits, and a buffer descriptor has 128. On the
// host all pointers have 64.
//
// A pointer into LDS stays a whole address. Its low half is its offset, so only the ways back from
// 32 bits need the block's LDS added. A descriptor becomes an integer.
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>

#include "emulator/lower/lds.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

bool has_odd_pointer(const DataLayout& layout, Type* type) {
  if (type->isPointerTy()) return layout.getPointerTypeSizeInBits(type) != 64;
  return any_of(type->subtypes(), [&](Type* part) { return has_odd_pointer(layout, part); });
}

// An offset may be negative until an index is added.
Value* lds_pointer(Builder& builder, Value* offset) {
  Value* low_half = builder.CreateZExtOrTrunc(offset, builder.getInt32Ty());
  return builder.CreatePtrAdd(lds_base(builder),
                              builder.CreateSExt(low_half, builder.getInt64Ty()));
}

// An offset that the source gives as a constant is an operand, and no instruction yet.
void expand_constant_offsets(llvm::Module& module) {
  std::vector<Constant*> casts, pending;
  for (Instruction* instruction : all(module)) {
    for (Value* operand : instruction->operands()) {
      if (auto* expression = dyn_cast<ConstantExpr>(operand)) pending.push_back(expression);
    }
  }
  while (!pending.empty()) {
    auto* expression = dyn_cast<ConstantExpr>(pending.back());
    pending.pop_back();
    if (expression == nullptr) continue;
    if (has_odd_pointer(module.getDataLayout(), expression->getType())) casts.push_back(expression);
    for (Value* operand : expression->operands()) pending.push_back(cast<Constant>(operand));
  }
  convertUsersOfConstantsToInstructions(casts, nullptr, true, true);
}

void widen_lds_pointers(Instruction* instruction) {
  Builder builder(instruction);
  const bool gives_pointer = instruction->getType() == builder.getPtrTy(kLdsSpace);
  // In LDS, offset 0 is an address like any other, and the null pointer is -1.
  for (Use& operand : instruction->operands()) {
    if (operand.get() != Constant::getNullValue(builder.getPtrTy(kLdsSpace))) continue;
    if (auto* join = dyn_cast<PHINode>(instruction)) {
      Builder before(join->getIncomingBlock(operand)->getTerminator());
      join->setIncomingValueForBlock(join->getIncomingBlock(operand), lds_base(before));
    } else {
      operand.set(lds_base(builder));
    }
  }
  if (gives_pointer && isa<IntToPtrInst>(instruction)) {
    replace(instruction, lds_pointer(builder, instruction->getOperand(0)));
  } else if (auto* load = dyn_cast<LoadInst>(instruction); load != nullptr && gives_pointer) {
    Value* offset = builder.CreateLoad(builder.getInt32Ty(), load->getPointerOperand());
    replace(load, lds_pointer(builder, offset));
  } else if (isa<PtrToIntInst, StoreInst>(instruction) &&
             instruction->getOperand(0)->getType() == builder.getPtrTy(kLdsSpace)) {
    Value* offset = builder.CreatePtrToInt(instruction->getOperand(0), builder.getInt32Ty());
    if (isa<StoreInst>(instruction)) return instruction->setOperand(0, offset);
    replace(instruction, builder.CreateZExtOrTrunc(offset, instruction->getType()));
  }
}

// Sizes and offsets are fixed in bytes while the GPU's layout still holds.
void fix_layout(Instruction* instruction) {
  const DataLayout& layout = instruction->getDataLayout();
  Builder builder(instruction);
  if (auto* variable = dyn_cast<AllocaInst>(instruction)) {
    Type* type = variable->getAllocatedType();
    if (!has_odd_pointer(layout, type)) return;
    variable->setAllocatedType(ArrayType::get(builder.getInt8Ty(), layout.getTypeAllocSize(type)));
  } else if (auto* element = dyn_cast<GetElementPtrInst>(instruction)) {
    // Offsets in LDS wrap at 32 bits, which kernels use for negative ones.
    if (!has_odd_pointer(layout, element->getSourceElementType()) &&
        !is_in_space(element->getType(), kLdsSpace)) {
      return;
    }
    Value* offset = emitGEPOffset(&builder, layout, element, true);
    replace(element, builder.CreatePtrAdd(element->getPointerOperand(), offset));
  }
}

void descriptors_to_integers(Function& function) {
  Type* integer = Type::getInt128Ty(function.getContext());
  Type* descriptor = PointerType::get(function.getContext(), kResourceSpace);
  std::vector<Instruction*> casts;
  for (Instruction* instruction : all(function)) {
    for (Use& operand : instruction->operands()) {
      if (isa<ConstantData>(operand) && operand->getType() == descriptor) {
        operand.set(ConstantInt::get(integer, 0));
      }
    }
    if (isa<IntToPtrInst, PtrToIntInst>(instruction) &&
        (instruction->getType() == descriptor ||
         instruction->getOperand(0)->getType() == descriptor)) {
      casts.push_back(instruction);
    }
  }
  for (Instruction* instruction : all(function)) {
    if (instruction->getType() == descriptor) instruction->mutateType(integer);
  }
  for (Instruction* instruction : casts) {
    Builder builder(instruction);
    replace(instruction,
            builder.CreateZExtOrTrunc(instruction->getOperand(0), instruction->getType()));
  }
}

// What the steps above have left would be cut to 64 bits, or written with too many.
bool is_beyond_repair(const Instruction& instruction) {
  const DataLayout& layout = instruction.getDataLayout();
  if (const auto* store = dyn_cast<StoreInst>(&instruction)) {
    return has_odd_pointer(layout, store->getValueOperand()->getType());
  }
  Type* type = instruction.getType();
  if (isa<LoadInst, IntToPtrInst>(instruction)) return has_odd_pointer(layout, type);
  return type->isPointerTy() && layout.getPointerTypeSizeInBits(type) > 64 &&
         !isa<PHINode>(instruction);
}

// The host's stack is in the generic address space.
void move_to_host_stack(AllocaInst* variable) {
  Builder builder(variable);
  AllocaInst* moved =
      builder.CreateAlloca(variable->getAllocatedType(), 0, variable->getArraySize());
  moved->setAlignment(variable->getAlign());
  for (User* user : make_early_inc_range(variable->users())) {
    auto* marker = dyn_cast<IntrinsicInst>(user);
    if (marker == nullptr || !marker->isLifetimeStartOrEnd()) continue;
    Builder there(marker);
    marker->getIntrinsicID() == Intrinsic::lifetime_start ? there.CreateLifetimeStart(moved)
                                                          : there.CreateLifetimeEnd(moved);
    marker->eraseFromParent();
  }
  replace(variable, builder.CreateAddrSpaceCast(moved, variable->getType()));
}

}  // namespace

void widen_pointers(llvm::Module& module) {
  expand_constant_offsets(module);
  for (Instruction* instruction : all(module)) fix_layout(instruction);
  for (Instruction* instruction : all(module)) widen_lds_pointers(instruction);
  for (Function& function : module) descriptors_to_integers(function);
  for (Instruction* instruction : all(module)) {
    if (is_beyond_repair(*instruction)) refuse(instruction, "this use of an address space");
  }
  for (AllocaInst* variable : all<AllocaInst>(module)) move_to_host_stack(variable);
}

}  // namespace hipemu::lower
