// Small tools for reading and writing LLVM IR, which several steps share.
#pragma once

#include <hipemu/core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace hipemu::lower {

// NOLINTNEXTLINE(google-build-using-namespace): every line of these files names LLVM's types.
using namespace llvm;
using Builder = IRBuilder<>;

/// AMD's address spaces.
enum Space : unsigned { kLdsSpace = 3, kConstantSpace = 4, kStackSpace = 5, kResourceSpace = 8 };

/// The source's symbols and the library's have these prefixes. The others are the host's.
inline constexpr StringLiteral kDevicePrefix = "device.", kLibraryPrefix = "library.";

/// Thrown by a translation that meets something which the emulator cannot run.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A copy of the list, so that the caller may add and erase instructions.
template <class Kind = Instruction>
std::vector<Kind*> all(Function& function) {
  std::vector<Kind*> found;
  for (Instruction& instruction : instructions(function)) {
    if (auto* match = dyn_cast<Kind>(&instruction)) found.push_back(match);
  }
  return found;
}

template <class Kind = Instruction>
std::vector<Kind*> all(llvm::Module& module) {
  std::vector<Kind*> found;
  for (Function& function : module) append_range(found, all<Kind>(function));
  return found;
}

/// Empty unless `value` is a direct call.
StringRef callee_name(const Value* value);

bool is_kernel(const Function& function);
bool is_in_space(const Type* type, unsigned space);
bool is_on_stack(const Value* address);

/// The bits of `value` as another type, cut or padded with zeros.
Value* reinterpret(Builder& builder, Value* value, Type* type);

/// A variable of the function that `builder` is in, by its generic address.
Value* temporary(Builder& builder, Type* type);

Constant* text_constant(llvm::Module& module, StringRef text);
/// An array of structs, for the runtime to read.
GlobalVariable* constant_array(llvm::Module& module, ArrayRef<Constant*> records);
/// The same in a section, where the linker puts the records of all files side by side.
void add_to_section(llvm::Module& module, StringRef section, ArrayRef<Constant*> records);

/// Calls a function of hipemu/core.h.
CallInst* call_runtime(Builder& builder, StringRef name, Type* result, ArrayRef<Value*> arguments);
CallInst* meet(Builder& builder, WaveOp operation);
/// Whether a wave's lanes wait for each other here: a meeting, a matrix instruction or a barrier.
bool holds_lanes(const Instruction& instruction);

/// The function of emulator/library with this name, or null.
Function* library_function(llvm::Module& module, const Twine& name);
/// Reinterprets the arguments as the function's parameters.
Value* call_with(Builder& builder, Function* function, ArrayRef<Value*> arguments);
Value* call_library(Builder& builder, const Twine& name, ArrayRef<Value*> arguments);

/// Erases `old`, whose uses get `value` if it has any.
void replace(Instruction* old, Value* value);

/// Replaces an instruction with one that fails the launch: "the emulator cannot run `what`".
void refuse(Instruction* instruction, const Twine& what);

/// Fails the launch before `instruction`, if the condition holds.
void fail_if(Instruction* instruction, Value* condition, StringRef why);

/// Runs a pipeline in the syntax of `opt -passes`.
void run_passes(llvm::Module& module, const char* pipeline, LLVMTargetMachineRef machine = nullptr);

}  // namespace hipemu::lower
