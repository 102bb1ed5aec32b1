// The sanitizer's checks of a thread's own vectors and arrays. An index outside one is undefined,
// and the optimizer drops such an access without a trace. So these checks come before it.
#include <llvm/Analysis/Utils/Local.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

void guard_vector_index(Instruction* access) {
  Builder builder(access);
  Value* index = access->getOperand(access->getNumOperands() - 1);
  const auto* vector = cast<FixedVectorType>(access->getOperand(0)->getType());
  fail_if(
      access,
      builder.CreateICmpUGE(index, ConstantInt::get(index->getType(), vector->getNumElements())),
      "an index lies outside its vector");
}

// Only the whole variable counts, because kernels do walk from one row of an array into the next.
void guard_own_array(Instruction* access) {
  std::vector<GetElementPtrInst*> steps;
  Value* base = getLoadStorePointerOperand(access);
  for (; isa<GetElementPtrInst>(base); base = steps.back()->getPointerOperand())
    steps.push_back(cast<GetElementPtrInst>(base));
  const auto* variable = dyn_cast<AllocaInst>(base->stripPointerCasts());
  if (variable == nullptr || steps.empty()) return;
  const DataLayout& layout = access->getDataLayout();
  const std::optional<TypeSize> bytes = variable->getAllocationSize(layout);
  const std::uint64_t accessed = layout.getTypeStoreSize(getLoadStoreType(access));
  if (!bytes || bytes->getFixedValue() < accessed) return;
  Builder builder(access);
  Value* offset = builder.getInt64(0);
  for (GetElementPtrInst* step : steps) {
    Value* part = emitGEPOffset(&builder, layout, step, /*NoAssumptions=*/true);
    offset = builder.CreateAdd(offset, builder.CreateSExt(part, builder.getInt64Ty()));
  }
  fail_if(access,
          builder.CreateICmpUGT(offset, builder.getInt64(bytes->getFixedValue() - accessed)),
          "an index lies outside the thread's own array");
}

}  // namespace

void guard_own_variables(llvm::Module& module) {
  for (Instruction* instruction : all(module)) {
    if (!instruction->getFunction()->getName().starts_with(kDevicePrefix)) continue;
    if (isa<ExtractElementInst, InsertElementInst>(instruction)) guard_vector_index(instruction);
    if (isa<LoadInst, StoreInst>(instruction)) guard_own_array(instruction);
  }
}

}  // namespace hipemu::lower
