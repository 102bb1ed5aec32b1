#include "emulator/lower/ir.hpp"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace hipemu::lower {
namespace {

llvm::Module& module_of(Builder& builder) { return *builder.GetInsertBlock()->getModule(); }

IntegerType* integer_like(Builder& builder, Type* type) {
  return builder.getIntNTy(module_of(builder).getDataLayout().getTypeSizeInBits(type));
}

}  // namespace

StringRef callee_name(const Value* value) {
  const auto* call = dyn_cast_or_null<CallInst>(value);
  const auto* callee = call != nullptr ? dyn_cast<Function>(call->getCalledOperand()) : nullptr;
  return callee != nullptr ? callee->getName() : "";
}

bool is_kernel(const Function& function) {
  return function.getCallingConv() == CallingConv::AMDGPU_KERNEL;
}

bool is_in_space(const Type* type, unsigned space) {
  return type->isPtrOrPtrVectorTy() && type->getPointerAddressSpace() == space;
}

bool is_on_stack(const Value* address) {
  return is_in_space(address->getType(), kStackSpace) ||
         isa<AllocaInst>(getUnderlyingObject(address, 0));
}

Value* reinterpret(Builder& builder, Value* value, Type* type) {
  Type* from = value->getType();
  if (from == type) return value;
  if (auto* fields = dyn_cast<StructType>(type); fields != nullptr && from->isVectorTy()) {
    Value* whole = PoisonValue::get(type);
    for (unsigned i = 0; i < fields->getNumElements(); ++i) {
      Value* field = builder.CreateExtractElement(value, i);
      whole = builder.CreateInsertValue(whole,
                                        reinterpret(builder, field, fields->getElementType(i)), i);
    }
    return whole;
  }
  if (from->isAggregateType() || type->isAggregateType()) throw Unsupported("a struct operand");
  if (from->isPointerTy() && type->isPointerTy()) return builder.CreateAddrSpaceCast(value, type);
  if (CastInst::isBitCastable(from, type)) return builder.CreateBitCast(value, type);
  Value* bits = builder.CreateBitOrPointerCast(value, integer_like(builder, from));
  return builder.CreateBitOrPointerCast(
      builder.CreateZExtOrTrunc(bits, integer_like(builder, type)), type);
}

Value* temporary(Builder& builder, Type* type) {
  BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  Builder at_entry(&entry, entry.begin());
  return at_entry.CreateAddrSpaceCast(at_entry.CreateAlloca(type), at_entry.getPtrTy());
}

Constant* text_constant(llvm::Module& module, StringRef text) {
  Constant* letters = ConstantDataArray::getString(module.getContext(), text);
  return new GlobalVariable(module, letters->getType(), true, GlobalValue::PrivateLinkage, letters,
                            "", nullptr, GlobalValue::NotThreadLocal, 0);
}

GlobalVariable* constant_array(llvm::Module& module, ArrayRef<Constant*> records) {
  Constant* all = ConstantStruct::getAnon(module.getContext(), records);
  auto* variable = new GlobalVariable(module, all->getType(), true, GlobalValue::PrivateLinkage,
                                      all, "", nullptr, GlobalValue::NotThreadLocal, 0);
  variable->setAlignment(Align(8));
  return variable;
}

void add_to_section(llvm::Module& module, StringRef section, ArrayRef<Constant*> records) {
  GlobalVariable* array = constant_array(module, records);
  array->setName("records");
  array->setConstant(false);
  array->setSection(section);
  appendToUsed(module, {array});
}

CallInst* call_runtime(Builder& builder, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  std::vector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  FunctionCallee callee =
      module_of(builder).getOrInsertFunction(name, FunctionType::get(result, types, false));
  cast<Function>(callee.getCallee())->setConvergent();
  return builder.CreateCall(callee, arguments);
}

CallInst* meet(Builder& builder, WaveOp operation) {
  return call_runtime(builder, "hipemu_meet", builder.getPtrTy(),
                      {builder.getInt32(static_cast<unsigned>(operation)), builder.getInt32(0)});
}

bool holds_lanes(const Instruction& instruction) {
  const StringRef name = callee_name(&instruction);
  return name == "hipemu_meet" || name == "hipemu_matrix" || name.starts_with("hipemu_barrier");
}

Function* library_function(llvm::Module& module, const Twine& name) {
  return module.getFunction((kLibraryPrefix + name).str());
}

Value* call_with(Builder& builder, Function* function, ArrayRef<Value*> arguments) {
  if (arguments.size() != function->arg_size()) throw Unsupported("these operands");
  std::vector<Value*> converted;
  for (const Argument& parameter : function->args()) {
    converted.push_back(reinterpret(builder, arguments[parameter.getArgNo()], parameter.getType()));
  }
  return builder.CreateCall(function, converted);
}

Value* call_library(Builder& builder, const Twine& name, ArrayRef<Value*> arguments) {
  Function* function = library_function(module_of(builder), name);
  if (function == nullptr) throw Unsupported("this operation");
  return call_with(builder, function, arguments);
}

void replace(Instruction* old, Value* value) {
  if (!old->use_empty()) old->replaceAllUsesWith(value);
  old->eraseFromParent();
}

void refuse(Instruction* instruction, const Twine& what) {
  Builder builder(instruction);
  call_runtime(builder, "hipemu_unsupported", builder.getVoidTy(),
               {text_constant(*instruction->getModule(), what.str())})
      ->setDoesNotReturn();
  Type* type = instruction->getType();
  replace(instruction, type->isVoidTy() ? nullptr : Constant::getNullValue(type));
}

void fail_if(Instruction* instruction, Value* condition, StringRef why) {
  if (auto* known = dyn_cast<ConstantInt>(condition); known != nullptr && known->isZero()) return;
  Builder builder(SplitBlockAndInsertIfThen(condition, instruction->getIterator(), true));
  call_runtime(builder, "hipemu_fail", builder.getVoidTy(),
               {text_constant(*instruction->getModule(), why)});
}

void run_passes(llvm::Module& module, const char* pipeline, LLVMTargetMachineRef machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
  LLVMErrorRef error = LLVMRunPasses(wrap(&module), pipeline, machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) throw std::runtime_error(LLVMGetErrorMessage(error));
}

}  // namespace hipemu::lower
