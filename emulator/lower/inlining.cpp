#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

// A GPU needs no alignment, and other lanes write through pointers that one thread thinks are its
// own. So the host's optimizer must not count on any promise about a parameter.
AttributeList without_promises(LLVMContext& context, AttributeList attributes) {
  AttributeMask promises;
  for (const auto kind :
       {Attribute::Alignment, Attribute::NoAlias, Attribute::NoUndef, Attribute::Dereferenceable,
        Attribute::DereferenceableOrNull, Attribute::NonNull, Attribute::NoFPClass}) {
    promises.addAttribute(kind);
  }
  for (const unsigned index : attributes.indexes()) {
    if (index == AttributeList::FunctionIndex) continue;
    // The alignment of a copied argument is part of the call's layout.
    const AttributeSet set = attributes.getAttributes(index);
    if (set.hasAttribute(Attribute::ByRef) || set.hasAttribute(Attribute::ByVal)) continue;
    attributes = attributes.removeAttributesAtIndex(context, index, promises);
  }
  return attributes;
}

// A function's attributes go too, because those of two targets, or `noinline`, stop the inliner.
void prepare(Function& function) {
  const Attribute bounds = function.getFnAttribute("amdgpu-flat-work-group-size");
  LLVMContext& context = function.getContext();
  function.setAttributes(
      without_promises(context, function.getAttributes()).removeFnAttributes(context));
  function.setConvergent();
  function.setDoesNotThrow();
  if (is_kernel(function) && bounds.isValid()) function.addFnAttr(bounds);
  if (!is_kernel(function) && !function.isDeclaration())
    function.addFnAttr(Attribute::AlwaysInline);
  for (CallInst* call : all<CallInst>(function)) {
    call->setAttributes(
        without_promises(context, call->getAttributes()).removeFnAttributes(context));
  }
}

// The host reaches kernels and variables through a table, so only other device code needs a symbol.
void set_linkage(GlobalValue& symbol, const Options& options) {
  if (symbol.isDeclaration() || symbol.hasLocalLinkage()) return;
  const auto* function = dyn_cast<Function>(&symbol);
  const bool is_source = symbol.getName().starts_with(kDevicePrefix);
  const bool host_may_use = is_source && (function == nullptr || is_kernel(*function));
  const bool is_exported = is_source && options.relocatable && symbol.hasExternalLinkage();
  if (is_exported) return;
  // add_tables() makes these local, once nothing can discard them or take them for constants.
  symbol.setLinkage(host_may_use ? GlobalValue::WeakODRLinkage : GlobalValue::InternalLinkage);
}

}  // namespace

void inline_everything(llvm::Module& module, const Options& options) {
  for (const char* name : {"llvm.used", "llvm.compiler.used"}) {
    GlobalVariable* list = module.getNamedGlobal(name);
    if (list == nullptr) continue;
    // A static variable is on this list if the host uses it.
    for (Value* entry : list->getInitializer()->operands()) {
      auto* variable = dyn_cast<GlobalVariable>(entry->stripPointerCasts());
      if (variable != nullptr && variable->hasLocalLinkage()) {
        variable->setLinkage(GlobalValue::WeakODRLinkage);
      }
    }
    list->eraseFromParent();
  }
  for (Function& function : module) {
    if (!function.isIntrinsic()) prepare(function);
    if (is_kernel(function) && function.hasLocalLinkage()) {
      function.setLinkage(GlobalValue::WeakODRLinkage);
    }
  }
  for (GlobalValue& symbol : module.global_values()) set_linkage(symbol, options);
  // None of these passes moves an access to memory that other threads can see, or removes a store.
  // Small loops are unrolled so that local arrays dissolve. Libraries such as Composable Kernel
  // compute their indices in those, and would otherwise grow to millions of instructions.
  run_passes(module,
             "globaldce,cgscc(devirt<4>(inline<only-mandatory>,function(lower-expect,"
             "sroa<modify-cfg>,sccp,instsimplify,simplifycfg<no-speculate-blocks>,"
             "loop(loop-unroll-full),instsimplify,simplifycfg<no-speculate-blocks>,"
             "sroa<modify-cfg>,instsimplify,adce))),function(lower-constant-intrinsics,"
             "simplifycfg<no-speculate-blocks>,adce),globaldce");
}

}  // namespace hipemu::lower
