// Atomics go through the runtime, which notices lanes that wait on them. A fence is one instruction
// of the whole wave, so its lanes meet there.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

// An acquire publishes nothing, and neither does a release that stays within the wave.
WaveOp fence_for(LLVMContext& context, AtomicOrdering order, SyncScope::ID scope) {
  SmallVector<StringRef> names;
  context.getSyncScopeNames(names);
  const StringRef name = names[scope];
  if (name.starts_with("wavefront") || name.starts_with("singlethread")) return WaveOp::kSync;
  return isReleaseOrStronger(order) && !name.starts_with("workgroup") ? WaveOp::kDeviceFence
                                                                      : WaveOp::kBlockFence;
}

// The nearest instruction in this direction that touches memory, if it is a barrier.
CallInst* barrier_beside(Instruction* fence, bool after) {
  for (Instruction* at = fence; (at = after ? at->getNextNode() : at->getPrevNode()) != nullptr;) {
    if (callee_name(at) == "hipemu_barrier") return cast<CallInst>(at);
    if (at->mayReadOrWriteMemory() && !isa<AssumeInst>(at) && !at->isLifetimeStartOrEnd()) break;
  }
  return nullptr;
}

// __syncthreads() is a barrier between two fences. One wait serves for all three.
void lower_fence(FenceInst* fence) {
  Builder builder(fence);
  const WaveOp operation =
      fence_for(fence->getContext(), fence->getOrdering(), fence->getSyncScopeID());
  CallInst* next = barrier_beside(fence, true);
  CallInst* previous = barrier_beside(fence, false);
  const bool follows_fenced =
      previous != nullptr && previous->getArgOperand(0) == builder.getInt32(1);
  if (operation == WaveOp::kBlockFence && next != nullptr) {
    next->setArgOperand(0, builder.getInt32(1));
  } else if (operation == WaveOp::kDeviceFence || !follows_fenced) {
    meet(builder, operation);
  }
  fence->eraseFromParent();
}

/// A hipemu::Combine that returns what `body` makes of its three parameters, as values of `type`.
template <class Body>
Function* make_combine(llvm::Module& module, Type* type, Body body) {
  Type* word = Type::getInt64Ty(module.getContext());
  Function* function = Function::Create(FunctionType::get(word, {word, word, word}, false),
                                        GlobalValue::InternalLinkage, "combine", module);
  Builder builder(BasicBlock::Create(module.getContext(), "", function));
  const auto parameter = [&](unsigned i) {
    return reinterpret(builder, function->getArg(i), type);
  };
  builder.CreateRet(
      reinterpret(builder, body(builder, parameter(0), parameter(1), parameter(2)), word));
  return function;
}

struct AtomicAccess {
  Value* address;
  Type* type;
  AtomicOrdering order;
  SyncScope::ID scope;
  Function* combine = nullptr;
  Value *operand = nullptr, *expected = nullptr;
  bool reads = true;
  Value* may_poll;
};

Value* perform(Builder& builder, const AtomicAccess& access) {
  if (isReleaseOrStronger(access.order)) {
    meet(builder, fence_for(builder.getContext(), access.order, access.scope));
  }
  const auto word = [&](Value* value) {
    return value != nullptr ? reinterpret(builder, value, builder.getInt64Ty())
                            : builder.getInt64(0);
  };
  const unsigned flags =
      (access.reads ? kAtomicReads : 0U) | (access.type->isIntOrPtrTy() ? kAtomicIsInteger : 0U);
  const DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
  Value* old = call_runtime(
      builder, "hipemu_atomic", builder.getInt64Ty(),
      {reinterpret(builder, access.address, builder.getPtrTy()),
       builder.getInt32(layout.getTypeStoreSize(access.type)),
       access.combine != nullptr ? access.combine : Constant::getNullValue(builder.getPtrTy()),
       word(access.operand), word(access.expected),
       builder.CreateSelect(access.may_poll, builder.getInt32(flags | kAtomicMayPoll),
                            builder.getInt32(flags))});
  return reinterpret(builder, old, access.type);
}

Function* combine_for(llvm::Module& module, Type* type, AtomicRMWInst::BinOp operation) {
  return make_combine(module, type, [&](Builder& builder, Value* old, Value* operand, Value*) {
    return buildAtomicRMWValue(operation, builder, old, operand);
  });
}

Value* lower_update(Builder& builder, AtomicRMWInst& update) {
  Value* operand = update.getValOperand();
  Type* type = operand->getType();
  // Code waits with an exchange, or with an operation that changes nothing, such as adding 0.
  const bool exchanges = update.getOperation() == AtomicRMWInst::Xchg;
  return perform(builder,
                 {.address = update.getPointerOperand(),
                  .type = type,
                  .order = update.getOrdering(),
                  .scope = update.getSyncScopeID(),
                  .combine = combine_for(*update.getModule(), type, update.getOperation()),
                  .operand = operand,
                  .may_poll = !exchanges && type->isIntegerTy() ? builder.CreateIsNull(operand)
                                                                : builder.getInt1(exchanges)});
}

Value* lower_exchange(Builder& builder, AtomicCmpXchgInst& exchange) {
  Value* expected = exchange.getCompareOperand();
  const auto swap_if_equal = [](Builder& inside, Value* old, Value* operand, Value* wanted) {
    return inside.CreateSelect(inside.CreateICmpEQ(old, wanted), operand, old);
  };
  Value* old = perform(
      builder, {.address = exchange.getPointerOperand(),
                .type = expected->getType(),
                .order = exchange.getMergedOrdering(),
                .scope = exchange.getSyncScopeID(),
                .combine = make_combine(*exchange.getModule(), expected->getType(), swap_if_equal),
                .operand = exchange.getNewValOperand(),
                .expected = expected,
                .may_poll = builder.getTrue()});
  Value* result = builder.CreateInsertValue(PoisonValue::get(exchange.getType()), old, 0);
  return builder.CreateInsertValue(result, builder.CreateICmpEQ(old, expected), 1);
}

Value* lower_atomic(Builder& builder, Instruction* instruction) {
  if (auto* update = dyn_cast<AtomicRMWInst>(instruction)) return lower_update(builder, *update);
  if (auto* swap = dyn_cast<AtomicCmpXchgInst>(instruction)) return lower_exchange(builder, *swap);
  if (auto* load = dyn_cast<LoadInst>(instruction)) {
    return perform(builder, {.address = load->getPointerOperand(),
                             .type = load->getType(),
                             .order = AtomicOrdering::Monotonic,
                             .scope = load->getSyncScopeID(),
                             .may_poll = builder.getTrue()});
  }
  auto* store = cast<StoreInst>(instruction);
  Type* type = store->getValueOperand()->getType();
  return perform(builder, {.address = store->getPointerOperand(),
                           .type = type,
                           .order = store->getOrdering(),
                           .scope = store->getSyncScopeID(),
                           .combine = combine_for(*store->getModule(), type, AtomicRMWInst::Xchg),
                           .operand = store->getValueOperand(),
                           .reads = false,
                           .may_poll = builder.getFalse()});
}

// Whether a branch in `loop` depends on this value.
bool steers(Instruction* value, const Loop& loop) {
  SmallPtrSet<Instruction*, 16> seen = {value};
  for (std::vector<Instruction*> pending = {value}; !pending.empty();) {
    Instruction* next = pending.back();
    pending.pop_back();
    if (next->isTerminator()) return true;
    for (User* user : next->users()) {
      auto* instruction = cast<Instruction>(user);
      if (loop.contains(instruction) && seen.insert(instruction).second)
        pending.push_back(instruction);
    }
  }
  return false;
}

// A loop that waits on a volatile variable makes no call into the runtime, so it would never let
// the lane or block that it waits for run.
void add_polls(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  for (LoadInst* load : all<LoadInst>(function)) {
    if (!load->isVolatile() || is_on_stack(load->getPointerOperand())) continue;
    const Loop* loop = loops.getLoopFor(load->getParent());
    if (loop == nullptr || !steers(load, *loop->getOutermostLoop())) continue;
    Builder builder(load);
    call_runtime(builder, "hipemu_poll", builder.getVoidTy(), {});
  }
}

}  // namespace

void lower_synchronization(llvm::Module& module) {
  for (Instruction* instruction : all(module)) {
    if (auto* fence = dyn_cast<FenceInst>(instruction)) {
      lower_fence(fence);
    } else if (instruction->isAtomic()) {
      Type* type = isa<LoadInst>(instruction)    ? instruction->getType()
                   : isa<StoreInst>(instruction) ? instruction->getOperand(0)->getType()
                                                 : instruction->getOperand(1)->getType();
      Builder builder(instruction);
      if (module.getDataLayout().getTypeStoreSize(type) > 8) {
        refuse(instruction, "an atomic operation on more than 8 bytes");
      } else {
        replace(instruction, lower_atomic(builder, instruction));
      }
    }
  }
  for (Function& function : module) {
    if (!function.isDeclaration()) add_polls(function);
  }
}

}  // namespace hipemu::lower
