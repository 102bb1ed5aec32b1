// When a wave has diverged, its lanes wait at different sites. The runtime lets the lanes at the
// earliest site go first, so that they catch up with the others, which is where the hardware
// reconverges. This file says what "earliest" means.
//
// Sites are numbered in an order in which every branch goes forward, apart from a loop's way back,
// and in which a loop comes wholly before the code after it. Lanes that take the way back would
// seem early again, so they first wait for the others at the end of the body.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

bool is_meeting(const Instruction& instruction) {
  return callee_name(&instruction) == "hipemu_meet";
}

bool has_site(const Instruction& instruction) {
  return is_meeting(instruction) || callee_name(&instruction) == "hipemu_matrix";
}

// A call that is recursive, indirect, or to another file. The lanes that reach it enter together,
// and the runtime puts the sites inside before those of the caller.
void enclose_calls(Function& function) {
  for (CallInst* call : all<CallInst>(function)) {
    if (!call->isIndirectCall() && !callee_name(call).starts_with(kDevicePrefix)) continue;
    Builder builder(call);
    meet(builder, WaveOp::kCall);
    builder.SetInsertPoint(call->getNextNode());
    call_runtime(builder, "hipemu_return", builder.getVoidTy(), {});
  }
}

class Numbering {
 public:
  Numbering(Function& function, unsigned& next_site)
      : dominators_(function), loops_(dominators_), order_(&function), next_site_(next_site) {}

  void number_all(Function& function) {
    if (containsIrreducibleCFG<BasicBlock*>(order_, loops_)) {
      for (Instruction* instruction : all(function)) {
        if (is_meeting(*instruction))
          refuse(instruction, "a wave-wide operation beside a jump into a loop");
      }
    }
    number(nullptr);
  }

 private:
  struct Seen {
    bool has_meeting = false;
    const Instruction* last_hold = nullptr;
  };

  // Numbers the sites of a loop, or of the whole function.
  Seen number(Loop* loop) {
    Seen seen;
    for (BasicBlock* block : order_) {
      Loop* own = loops_.getLoopFor(block);
      if (own == loop) {
        for (Instruction& instruction : *block) visit(instruction, seen);
      } else if (own != nullptr && own->getHeader() == block && own->getParentLoop() == loop) {
        const Seen inside = number(own);
        seen.has_meeting |= inside.has_meeting;
        if (inside.last_hold != nullptr) seen.last_hold = inside.last_hold;
      }
    }
    if (loop != nullptr && seen.has_meeting && !ends_each_round(*seen.last_hold, *loop)) {
      Builder builder(loop->getLoopLatch()->getTerminator());
      visit(*meet(builder, WaveOp::kRejoin), seen);
    }
    return seen;
  }

  void visit(Instruction& instruction, Seen& seen) {
    if (has_site(instruction)) {
      instruction.setOperand(1,
                             ConstantInt::get(instruction.getOperand(1)->getType(), ++next_site_));
    }
    seen.has_meeting |= is_meeting(instruction);
    if (holds_lanes(instruction)) seen.last_hold = &instruction;
  }

  // Whether every lane that goes round again has waited here, once.
  bool ends_each_round(const Instruction& hold, const Loop& loop) const {
    return loops_.getLoopFor(hold.getParent()) == &loop &&
           dominators_.dominates(hold.getParent(), loop.getLoopLatch());
  }

  DominatorTree dominators_;
  LoopInfo loops_;
  ReversePostOrderTraversal<Function*> order_;
  unsigned& next_site_;
};

}  // namespace

void number_sites(llvm::Module& module) {
  // This gives each loop one way back.
  run_passes(module, "function(loop-simplify)");
  unsigned next_site = 0;
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    enclose_calls(function);
    Numbering(function, next_site).number_all(function);
  }
}

}  // namespace hipemu::lower
