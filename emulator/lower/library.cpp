// An intrinsic such as llvm.amdgcn.perm is the function llvm_amdgcn_perm of emulator/library. So is
// a function of AMD's device libraries, such as __ockl_fdot2. An intrinsic that takes many types
// has one definition, whose suffix says how to call it:
//
//   _by_word   It moves 32 bits, and is called for each word of the value.
//   _any_size  It takes the value's address and size first. The value is the intrinsic's result, or
//              its first operand if it has none.
#include <llvm/Demangle/Demangle.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

void add_prefix(GlobalValue& symbol, StringRef prefix) {
  if (auto* object = dyn_cast<GlobalObject>(&symbol)) object->setComdat(nullptr);
  if (!symbol.getName().starts_with("llvm.")) symbol.setName(prefix + symbol.getName());
}

std::string name_in_library(StringRef symbol) {
  symbol.consume_front(kDevicePrefix);
  std::string name = symbol.str();
  // Buffer intrinsics take their descriptor as a vector or as a pointer, and are otherwise alike.
  if (const std::size_t at = name.find(".ptr.buffer"); at != name.npos) name.erase(at, 4);
  std::ranges::replace(name, '.', '_');
  return name;
}

Value* call_by_word(Builder& builder, Function* definition, CallInst* call) {
  Type* type = call->getType();
  const unsigned count = divideCeil(call->getModule()->getDataLayout().getTypeSizeInBits(type), 32);
  Type* words = FixedVectorType::get(builder.getInt32Ty(), count);
  Value* result = PoisonValue::get(words);
  for (unsigned i = 0; i < count; ++i) {
    std::vector<Value*> arguments;
    for (Value* argument : call->args()) {
      const bool is_moved = argument->getType() == type;
      arguments.push_back(
          is_moved ? builder.CreateExtractElement(reinterpret(builder, argument, words), i)
                   : argument);
    }
    result = builder.CreateInsertElement(result, call_with(builder, definition, arguments), i);
  }
  return result;
}

Value* call_any_size(Builder& builder, Function* definition, CallInst* call) {
  const bool has_result = !call->getType()->isVoidTy();
  Type* type = has_result ? call->getType() : call->getArgOperand(0)->getType();
  Value* address = temporary(builder, type);
  if (!has_result) builder.CreateStore(call->getArgOperand(0), address);
  std::vector<Value*> arguments = {
      address, builder.getInt32(call->getModule()->getDataLayout().getTypeStoreSize(type))};
  append_range(arguments, drop_begin(call->args(), has_result ? 0 : 1));
  call_with(builder, definition, arguments);
  return has_result ? builder.CreateLoad(type, address) : nullptr;
}

Value* call_as_it_is(Builder& builder, Function* definition, CallInst* call) {
  return call_with(builder, definition, std::vector<Value*>(call->arg_begin(), call->arg_end()));
}

void redirect(Function& function) {
  llvm::Module& module = *function.getParent();
  const std::string whole = name_in_library(function.getName());
  const Intrinsic::ID id = function.getIntrinsicID();
  const std::string base = id != 0 ? name_in_library(Intrinsic::getBaseName(id)) : whole;
  const std::pair<std::string, decltype(&call_as_it_is)> forms[] = {
      {whole, call_as_it_is},
      {base, call_as_it_is},
      {base + "_by_word", call_by_word},
      {base + "_any_size", call_any_size}};
  for (const auto& [name, translate] : forms) {
    Function* definition = library_function(module, name);
    if (definition == nullptr) continue;
    for (User* user : std::vector<User*>(function.user_begin(), function.user_end())) {
      auto* call = dyn_cast<CallInst>(user);
      if (call == nullptr || call->getCalledOperand() != &function) continue;
      try {
        Builder builder(call);
        Value* result = translate(builder, definition, call);
        replace(call, call->use_empty() ? nullptr : reinterpret(builder, result, call->getType()));
      } catch (const Unsupported& obstacle) {
        refuse(call, whole + " with " + obstacle.what());
      }
    }
    return;
  }
}

// These reach into the GPU's state, or round in ways that the host's compiler does not know.
bool is_for_gpus_only(StringRef name) {
  return name.starts_with("llvm.amdgcn.") || name.starts_with("llvm.r600.") ||
         name.starts_with("llvm.read_register") || name.starts_with("llvm.write_register") ||
         name.starts_with("llvm.fptrunc.round") || name.starts_with("llvm.set.") ||
         name.starts_with("llvm.get.fp") || name.starts_with("llvm.va_");
}

}  // namespace

void link_library(llvm::Module& module, std::unique_ptr<llvm::Module> library) {
  for (GlobalValue& symbol : module.global_values()) add_prefix(symbol, kDevicePrefix);
  // Clang's code reads this constant of AMD's device libraries: the code object's version.
  if (GlobalVariable* version = module.getNamedGlobal("device.__oclc_ABI_version")) {
    version->setInitializer(ConstantInt::get(version->getValueType(), 500));
  }
  if (Function* print = module.getFunction("device.printf")) print->setName("printf");
  for (GlobalValue& symbol : library->global_values()) {
    if (!symbol.isDeclaration()) add_prefix(symbol, kLibraryPrefix);
  }
  if (NamedMDNode* flags = library->getModuleFlagsMetadata()) flags->eraseFromParent();
  if (Linker::linkModules(module, std::move(library))) {
    throw std::runtime_error("cannot link the device library");
  }
}

void call_library(llvm::Module& module) {
  for (Function& function : module) {
    const StringRef name = function.getName();
    // Names with two underscores are the implementation's, whoever has defined them.
    if (function.isIntrinsic() || name.starts_with("device.__")) redirect(function);
  }
}

void refuse_undefined_calls(llvm::Module& module, const Options& options) {
  for (CallInst* call : all<CallInst>(module)) {
    StringRef name = callee_name(call);
    if (is_for_gpus_only(name)) {
      refuse(call, name);
    } else if (name.consume_front(kDevicePrefix) &&
               cast<Function>(call->getCalledOperand())->isDeclaration()) {
      if (name.starts_with("__")) {
        refuse(call, name);
      } else if (!options.relocatable) {
        throw std::runtime_error("the device function " + demangle(name) +
                                 " is not defined in this file, which needs -fgpu-rdc");
      }
    }
  }
}

}  // namespace hipemu::lower
