// The sanitizer's checks of vectors, local arrays, and arrays in structs. An index outside one is
// undefined, and the optimizer may drop the access without a trace. So these checks come before it.
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

void guard_vector_index(Instruction* access) {
  Builder builder(access);
  Value* index = builder.CreateZExtOrTrunc(access->getOperand(access->getNumOperands() - 1),
                                           builder.getInt64Ty());
  const auto* vector = cast<FixedVectorType>(access->getOperand(0)->getType());
  fail_if(access, builder.CreateICmpUGE(index, builder.getInt64(vector->getNumElements())),
          "an index lies outside its vector");
}

// Whether `step` indexes an array that is a member of a struct. The last member is left out, as it
// may stand for an array of any length.
bool indexes_member(const GetElementPtrInst& step) {
  const auto* member = dyn_cast<GetElementPtrInst>(step.getPointerOperand());
  const auto* whole =
      member != nullptr ? dyn_cast<StructType>(member->getSourceElementType()) : nullptr;
  return whole != nullptr && member->getNumIndices() == 2 &&
         step.getSourceElementType()->isArrayTy() && step.getNumIndices() == 2 &&
         member->getResultElementType() == step.getSourceElementType() &&
         cast<ConstantInt>(member->getOperand(2))->getZExtValue() + 1 < whole->getNumElements();
}

// Only a whole variable or member counts, because kernels do walk from one row of an array into the
// next. And only the start of an access counts, because they do load several members at once.
void guard_array_index(Instruction* access, Value* address) {
  std::vector<GetElementPtrInst*> steps;
  Type* array = nullptr;
  while (array == nullptr && isa<GetElementPtrInst>(address)) {
    steps.push_back(cast<GetElementPtrInst>(address));
    address = steps.back()->getPointerOperand();
    if (indexes_member(*steps.back())) {
      // An index of 0 that only makes a pointer of the array is no limit on that pointer.
      if (steps.back()->hasAllZeroIndices() && steps.size() > 1 &&
          !steps[steps.size() - 2]->getSourceElementType()->isArrayTy())
        return;
      array = steps.back()->getSourceElementType();
    } else if (const auto* variable = dyn_cast<AllocaInst>(address->stripPointerCasts());
               variable != nullptr && !isa<GetElementPtrInst>(address) &&
               !variable->isArrayAllocation()) {
      array = variable->getAllocatedType();
    }
  }
  const DataLayout& layout = access->getDataLayout();
  if (array == nullptr || layout.getTypeAllocSize(array) == 0) return;
  Builder builder(access);
  Value* offset = builder.getInt64(0);
  for (GetElementPtrInst* step : steps) {
    Value* part = emitGEPOffset(&builder, layout, step, /*NoAssumptions=*/true);
    offset = builder.CreateAdd(offset, builder.CreateSExt(part, builder.getInt64Ty()));
  }
  fail_if(access, builder.CreateICmpUGE(offset, builder.getInt64(layout.getTypeAllocSize(array))),
          "an index lies outside its array");
}

}  // namespace

void guard_own_variables(llvm::Module& module) {
  for (Instruction* instruction : all(module)) {
    if (!instruction->getFunction()->getName().starts_with(kDevicePrefix)) continue;
    if (isa<ExtractElementInst, InsertElementInst>(instruction)) guard_vector_index(instruction);
    if (Value* address = getLoadStorePointerOperand(instruction))
      guard_array_index(instruction, address);
    // A reference must be bound to an element, even if nothing is read through it.
    if (auto* call = dyn_cast<CallInst>(instruction)) {
      for (unsigned index = 0; index < call->arg_size(); ++index) {
        if (call->getParamDereferenceableBytes(index) > 0 &&
            isa<GetElementPtrInst>(call->getArgOperand(index)))
          guard_array_index(call, call->getArgOperand(index));
      }
    }
    // A struct is assigned by a copy.
    if (auto* copy = dyn_cast<MemTransferInst>(instruction);
        copy != nullptr && isa<ConstantInt>(copy->getLength()) &&
        !cast<ConstantInt>(copy->getLength())->isZero()) {
      guard_array_index(copy, copy->getRawDest());
      guard_array_index(copy, copy->getRawSource());
    }
  }
}

}  // namespace hipemu::lower
