// The sanitizer's calls before loads and stores.
//
// A load whose value goes nowhere must be checked too, but the optimizer removes it, and before
// that nobody can tell it from the load of a local variable. So each read first gets a mark: an
// assumption that its address can be read. When a local variable moves into registers, LLVM drops
// the assumptions about it. Those that are left become the checks.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

constexpr const char* kMark = "dereferenceable";

bool needs_check(const Value* address) {
  if (is_on_stack(address)) return false;
  for (const Value* pointer : {address, getUnderlyingObject(address, 0)}) {
    if (is_in_space(pointer->getType(), kConstantSpace) ||
        is_in_space(pointer->getType(), kUncheckedSpace)) {
      return false;
    }
  }
  return true;
}

Value* size_of(Builder& builder, const llvm::Module& module, Type* type) {
  return builder.getInt64(module.getDataLayout().getTypeStoreSize(type));
}

void mark(Builder& builder, Value* address, Value* bytes) {
  if (!needs_check(address)) return;
  builder.CreateAssumption(builder.getTrue(),
                           {OperandBundleDef(kMark, std::vector<Value*>{address, bytes})});
}

CallInst* check(Builder& builder, StringRef hook, Value* address, Value* bytes) {
  if (!needs_check(address)) return nullptr;
  return call_runtime(builder, hook, builder.getVoidTy(),
                      {reinterpret(builder, address, builder.getPtrTy()),
                       reinterpret(builder, bytes, builder.getInt64Ty())});
}

bool may_be_flag(const Value* address, const Type* type) {
  return needs_check(address) && type->isIntegerTy() && type->getIntegerBitWidth() <= 64 &&
         isPowerOf2_32(type->getIntegerBitWidth());
}

// Kernels use volatile integers as flags, in place of relaxed atomics. But volatile is used for
// data too, and for counters that should have been atomic, whose races must still be found. So a
// load counts as a flag's only in a kernel that waits in a loop, and a store only in one that does
// so or has atomics.
struct FlagUse {
  bool loads = false, stores = false;
};

FlagUse flag_use(Function& function) {
  FlagUse use;
  for (const CallInst* call : all<CallInst>(function)) {
    use.loads |= callee_name(call) == "hipemu_poll";
    use.stores |= use.loads || callee_name(call) == "hipemu_atomic";
  }
  return use;
}

void check_volatile_load(Builder& builder, LoadInst* load, FlagUse flags) {
  Value* address = load->getPointerOperand();
  Value* bytes = size_of(builder, *load->getModule(), load->getType());
  if (!flags.loads || !may_be_flag(address, load->getType())) {
    check(builder, "hipemu_read", address, bytes);
    return;
  }
  Value* word = call_runtime(builder, "hipemu_read_flag", builder.getInt64Ty(),
                             {reinterpret(builder, address, builder.getPtrTy()),
                              builder.CreateTrunc(bytes, builder.getInt32Ty())});
  replace(load, reinterpret(builder, word, load->getType()));
}

void check_volatile_store(Builder& builder, StoreInst* store, FlagUse flags) {
  Value* address = store->getPointerOperand();
  Value* value = store->getValueOperand();
  Value* bytes = size_of(builder, *store->getModule(), value->getType());
  if (!flags.stores || !may_be_flag(address, value->getType())) {
    check(builder, "hipemu_write", address, bytes);
    return;
  }
  call_runtime(builder, "hipemu_write_flag", builder.getVoidTy(),
               {reinterpret(builder, address, builder.getPtrTy()),
                builder.CreateTrunc(bytes, builder.getInt32Ty()),
                reinterpret(builder, value, builder.getInt64Ty())});
  store->eraseFromParent();
}

// LLVM splits the copy of a struct into one store for each field. The sanitizer is much faster with
// the one wide access that the source has, so a run of stores that adjoin gets one check.
class StoreRun {
 public:
  bool extend(const StoreInst& store) {
    const auto [base, offset] = place_of(store);
    if (check_ == nullptr || base != base_ || offset != end_ ||
        store.getDebugLoc() != check_->getDebugLoc()) {
      return false;
    }
    end_ += bytes_of(store);
    check_->setArgOperand(1, ConstantInt::get(check_->getArgOperand(1)->getType(), end_ - begin_));
    return true;
  }

  void start(const StoreInst& store, CallInst* check) {
    std::tie(base_, begin_) = place_of(store);
    end_ = begin_ + bytes_of(store);
    check_ = check;
  }

  void finish() { check_ = nullptr; }

 private:
  static std::int64_t bytes_of(const StoreInst& store) {
    return store.getDataLayout().getTypeStoreSize(store.getValueOperand()->getType());
  }

  static std::pair<const Value*, std::int64_t> place_of(const StoreInst& store) {
    std::int64_t offset = 0;
    const Value* base =
        GetPointerBaseWithConstantOffset(store.getPointerOperand(), offset, store.getDataLayout());
    return {base, offset};
  }

  CallInst* check_ = nullptr;
  const Value* base_ = nullptr;
  std::int64_t begin_ = 0, end_ = 0;
};

}  // namespace

void mark_reads(llvm::Module& module) {
  for (Instruction* instruction : all(module)) {
    Builder builder(instruction);
    if (auto* load = dyn_cast<LoadInst>(instruction); load != nullptr && load->isSimple()) {
      mark(builder, load->getPointerOperand(), size_of(builder, module, load->getType()));
    } else if (auto* copy = dyn_cast<MemTransferInst>(instruction)) {
      mark(builder, copy->getRawSource(), copy->getLength());
    }
  }
}

void check_accesses(llvm::Module& module) {
  for (Function& function : module) {
    const FlagUse flags = flag_use(function);
    StoreRun run;
    for (Instruction* instruction : all(function)) {
      Builder builder(instruction);
      if (instruction->isTerminator() || instruction->isVolatile() || isa<CallInst>(instruction)) {
        run.finish();
      }
      if (auto* assumption = dyn_cast<AssumeInst>(instruction)) {
        if (const auto read = assumption->getOperandBundle(kMark)) {
          check(builder, "hipemu_read", read->Inputs[0], read->Inputs[1]);
        }
        assumption->eraseFromParent();
      } else if (auto* load = dyn_cast<LoadInst>(instruction)) {
        if (load->isVolatile()) check_volatile_load(builder, load, flags);
      } else if (auto* store = dyn_cast<StoreInst>(instruction)) {
        if (store->isVolatile()) {
          check_volatile_store(builder, store, flags);
        } else if (!run.extend(*store)) {
          Value* bytes = size_of(builder, module, store->getValueOperand()->getType());
          run.start(*store, check(builder, "hipemu_write", store->getPointerOperand(), bytes));
        }
      } else if (auto* fill = dyn_cast<MemIntrinsic>(instruction)) {
        check(builder, "hipemu_write", fill->getRawDest(), fill->getLength());
      }
    }
  }
}

}  // namespace hipemu::lower
