// From here on the module is ordinary code for this machine.
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <set>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"
#include "emulator/lower/probes.hpp"
#include "emulator/runtime/source_lines.hpp"

namespace hipemu::lower {
namespace {

// Values never depend on this choice. With these instructions f16 and fma need no calls.
const char* host_processor() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("x86-64-v3") ? "x86-64-v3" : "x86-64";
#else
  return "generic";
#endif
}

LLVMTargetMachineRef host_machine(const char* processor) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  const std::string triple = sys::getProcessTriple();
  LLVMTargetRef target = nullptr;
  char* error = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &target, &error) != 0)
    throw std::runtime_error(error);
  return LLVMCreateTargetMachine(target, triple.c_str(), processor, "", LLVMCodeGenLevelDefault,
                                 LLVMRelocPIC, LLVMCodeModelDefault);
}

// A GPU needs no alignment, and the host's nontemporal instructions are not ordered by fences.
void relax_access(Instruction& instruction) {
  instruction.dropUnknownNonDebugMetadata({LLVMContext::MD_loop, LLVMContext::MD_prof});
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    load->setAlignment(Align(1));
    if (load->getPointerAddressSpace() == kConstantSpace) {
      load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(load->getContext(), {}));
    }
  } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    store->setAlignment(Align(1));
  } else if (isa<AssumeInst>(instruction)) {
    instruction.eraseFromParent();
  }
}

void retarget(Function& function) {
  LLVMContext& context = function.getContext();
  function.setAttributes(function.getAttributes().removeFnAttributes(context));
  function.setDoesNotThrow();
  if (function.isDeclaration()) {
    const StringRef name = function.getName();
    // The runtime finds a call's source line from its return address.
    if (name.starts_with("hipemu_")) function.addFnAttr(Attribute::NoMerge);
    if (name.starts_with("hipemu_fail") || name == "hipemu_unsupported")
      function.setDoesNotReturn();
    function.setVisibility(name.starts_with("hipemu_") ? GlobalValue::HiddenVisibility
                                                       : GlobalValue::DefaultVisibility);
    function.setDSOLocal(name.starts_with("hipemu_"));
    return;
  }
  function.addFnAttr("disable-tail-calls", "true");
  // A frame larger than the guard page must not step over it.
  function.addFnAttr("probe-stack", "inline-asm");
  Value* lane = nullptr;
  for (Instruction* instruction : all(function)) {
    if (callee_name(instruction) != "hipemu_lane") {
      if (auto* call = dyn_cast<CallInst>(instruction)) call->removeFnAttr(Attribute::Convergent);
      relax_access(*instruction);
      continue;
    }
    if (lane == nullptr) {
      Builder builder(&function.getEntryBlock(),
                      function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      lane = builder.CreateCall(cast<CallInst>(instruction)->getCalledFunction());
    }
    replace(instruction, lane);
  }
}

// The innermost place that is not in HIP's or the compiler's headers.
std::string place_of(const Instruction& instruction) {
  const DILocation* place = instruction.getDebugLoc().get();
  while (place != nullptr && place->getInlinedAt() != nullptr &&
         is_system_header(place->getFilename())) {
    place = place->getInlinedAt();
  }
  if (place == nullptr) return instruction.getModule()->getSourceFileName();
  return place->getFilename().str() + ":" + std::to_string(place->getLine());
}

void warn_of_refusals(llvm::Module& module) {
  std::set<std::string> warnings;
  for (const CallInst* call : all<CallInst>(module)) {
    StringRef what;
    if (callee_name(call) != "hipemu_unsupported" ||
        !getConstantStringInfo(call->getArgOperand(0), what)) {
      continue;
    }
    warnings.insert(place_of(*call) + ": warning: the emulator cannot run " + what.str() +
                    ", and fails any launch that reaches it\n");
  }
  for (const std::string& warning : warnings) errs() << warning;
}

void write_object(llvm::Module& module, LLVMTargetMachineRef machine, const std::string& object) {
  char* error = nullptr;
  if (LLVMTargetMachineEmitToFile(machine, wrap(&module), object.c_str(), LLVMObjectFile, &error) !=
      0) {
    throw std::runtime_error(error);
  }
}

}  // namespace

void compile_for_host(llvm::Module& module, const Options& options, const std::string& object) {
  LLVMTargetMachineRef machine = host_machine(host_processor());
  LLVMSetTarget(wrap(&module), sys::getProcessTriple().c_str());
  LLVMSetModuleDataLayout(wrap(&module), LLVMCreateTargetDataLayout(machine));
  module.setModuleInlineAsm("");
  for (Function& function : module) {
    if (!function.isIntrinsic()) retarget(function);
  }
  if (verifyModule(module, &errs()))
    throw std::runtime_error("the emulator cannot translate this code");
  // Sites are numbered by now, so the optimizer is free.
  run_passes(module, "default<O2>", machine);
  if (!options.quiet) warn_of_refusals(module);
  write_object(module, machine, object);
}

// The hooks come before the probes' code, so that a dry run sees only the user's branches.
void compile_host_pass(llvm::Module& module, Probes& probes, const std::string& object) {
  LLVMTargetMachineRef machine = host_machine("generic");  // Each function names its own.
  // Only GNU ld would still run constructors from the old section, .ctors.
  reinterpret_cast<TargetMachine*>(machine)->Options.UseInitArray = true;
  run_passes(module, "default<O2>,sancov-module", machine);
  probes.finish();
  write_object(module, machine, object);
}

}  // namespace hipemu::lower
