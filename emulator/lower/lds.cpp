// Each __shared__ variable gets an offset in each kernel that uses it, and becomes the running
// block's LDS plus that offset.
#include <llvm/ADT/SetVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/ReplaceConstant.h>

#include "emulator/lower/lds.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

using Arrays = SetVector<GlobalVariable*>;
using Offsets = std::map<const GlobalVariable*, std::uint64_t>;

// An `extern __shared__` array has no size of its own.
bool is_dynamic(const GlobalVariable* array) { return array->isDeclaration(); }

// "tile" from the symbol of "gemm<2>(int*)::tile".
std::string source_name(const GlobalVariable& array) {
  const std::string whole = demangle(array.getName().drop_front(kDevicePrefix.size()));
  return whole.substr(whole.rfind(':') + 1);
}

Arrays arrays_of(Function& function) {
  Arrays arrays;
  for (Instruction& instruction : instructions(function)) {
    for (Value* operand : instruction.operands()) {
      auto* variable = dyn_cast<GlobalVariable>(operand);
      if (variable != nullptr && variable->getAddressSpace() == kLdsSpace) arrays.insert(variable);
    }
  }
  return arrays;
}

LdsLayout lay_out(const Arrays& arrays, const Options& options, Offsets& offsets) {
  LdsLayout layout;
  Align dynamic_alignment(16);
  std::uint64_t end = 0;
  for (const GlobalVariable* array : arrays) {
    const DataLayout& sizes = array->getDataLayout();
    const Align alignment =
        sizes.getValueOrABITypeAlignment(array->getAlign(), array->getValueType());
    if (is_dynamic(array)) {
      dynamic_alignment = std::max(dynamic_alignment, alignment);
      continue;
    }
    const std::uint64_t bytes = sizes.getTypeAllocSize(array->getValueType());
    offsets[array] = alignTo(end, alignment);
    layout.arrays.push_back({source_name(*array), offsets[array], bytes});
    end = alignTo(offsets[array] + bytes, options.sanitize ? kLdsSpacing : 1);
    layout.static_bytes += bytes;
  }
  layout.dynamic_offset = alignTo(end, dynamic_alignment);
  if (layout.dynamic_offset + kLdsSpacing > kLdsAddresses) {
    throw std::runtime_error(
        "a kernel has more __shared__ variables than the emulator has room for");
  }
  for (const GlobalVariable* array : arrays) {
    if (is_dynamic(array)) offsets[array] = layout.dynamic_offset;
  }
  return layout;
}

void use_offsets(Function& function, const Offsets& offsets) {
  const Arrays arrays = arrays_of(function);
  if (arrays.empty()) return;
  Builder builder(&function.getEntryBlock(), function.getEntryBlock().begin());
  Value* base = lds_base(builder);
  for (GlobalVariable* array : arrays) {
    Value* address = builder.CreateConstGEP1_64(builder.getInt8Ty(), base, offsets.at(array));
    array->replaceUsesWithIf(address, [&](Use& use) {
      const auto* user = dyn_cast<Instruction>(use.getUser());
      return user != nullptr && user->getFunction() == &function;
    });
  }
}

}  // namespace

Value* lds_base(Builder& builder) {
  Type* constant = builder.getPtrTy(kConstantSpace);
  Value* lane = call_runtime(builder, "hipemu_lane", builder.getPtrTy(), {});
  Value* field = builder.CreateConstGEP1_64(
      builder.getInt8Ty(), builder.CreateAddrSpaceCast(lane, constant), offsetof(LaneView, block));
  static_assert(offsetof(BlockView, lds) == 0);
  Value* base = builder.CreateLoad(builder.getPtrTy(), builder.CreateLoad(constant, field));
  return builder.CreateAddrSpaceCast(base, builder.getPtrTy(kLdsSpace));
}

LdsLayouts place_lds(llvm::Module& module, const Options& options) {
  std::vector<Constant*> variables;
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == kLdsSpace) variables.push_back(&variable);
  }
  convertUsersOfConstantsToInstructions(variables);

  // A function that was not inlined finds its arrays at the same offsets under every kernel.
  Arrays common;
  for (Function& function : module) {
    if (is_kernel(function)) continue;
    const Arrays own = arrays_of(function);
    if ((options.relocatable && !own.empty()) || any_of(own, is_dynamic)) {
      Builder builder(&function.getEntryBlock(), function.getEntryBlock().begin());
      call_runtime(
          builder, "hipemu_unsupported", builder.getVoidTy(),
          {text_constant(module, "this __shared__ variable in a function that is not inlined")});
    }
    common.insert(own.begin(), own.end());
  }
  LdsLayouts layouts;
  for (Function& function : module) {
    Arrays arrays = common;
    if (is_kernel(function)) arrays.set_union(arrays_of(function));
    Offsets offsets;
    layouts[&function] = lay_out(arrays, options, offsets);
    use_offsets(function, offsets);
  }
  for (Constant* variable : variables) {
    variable->removeDeadConstantUsers();
    if (!variable->use_empty()) throw std::runtime_error("a constant holds an address in LDS");
    cast<GlobalVariable>(variable)->eraseFromParent();
  }
  return layouts;
}

}  // namespace hipemu::lower
