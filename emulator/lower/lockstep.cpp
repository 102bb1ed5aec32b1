// A wave runs in lockstep, and its accesses to LDS happen in order. So kernels pass data between
// its lanes with nothing between the store and the load. Here the lanes run one after another, and
// must meet wherever loads from LDS follow stores, or stores follow loads.
//
// The language promises no such order, so the sanitizer goes without this step, and reports a race.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

/// A set of the kinds of access.
using Kinds = unsigned;
constexpr Kinds kLoads = 1, kStores = 2;

Kinds if_in_lds(const Value* address, Kinds kinds) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(address, objects, nullptr, 0);
  const auto is_lds = [](const Value* object) { return is_in_space(object->getType(), kLdsSpace); };
  return any_of(objects, is_lds) ? kinds : 0;
}

Kinds lds_accesses_of(const Instruction& instruction) {
  if (const Value* address = getLoadStorePointerOperand(&instruction))
    return if_in_lds(address, isa<LoadInst>(instruction) ? kLoads : kStores);
  Kinds kinds = 0;
  if (const auto* fill = dyn_cast<MemIntrinsic>(&instruction))
    kinds |= if_in_lds(fill->getRawDest(), kStores);
  if (const auto* copy = dyn_cast<MemTransferInst>(&instruction))
    kinds |= if_in_lds(copy->getRawSource(), kLoads);
  return kinds;
}

// The kinds that must not come before these without a meeting.
Kinds opposite(Kinds kinds) {
  return ((kinds & kLoads) != 0 ? kStores : 0) | ((kinds & kStores) != 0 ? kLoads : 0);
}

void meet_before(Instruction* instruction) {
  Builder builder(instruction);
  meet(builder, WaveOp::kRejoin);
}

class Meetings {
 public:
  explicit Meetings(Function& function)
      : dominators_(function), loops_(dominators_), order_(&function) {}

  void add() {
    for (BasicBlock* block : order_) blocks_[block] = add_within(*block);
    find_pending();
    for (BasicBlock* block : order_) {
      const Block& known = blocks_[block];
      const Kinds earlier = known.first != nullptr ? opposite(lds_accesses_of(*known.first)) : 0;
      if ((known.at_start & earlier) == 0) continue;
      Instruction* place = earliest_place(known.first, earlier);
      meet_before(place);
      blocks_[place->getParent()] = add_within(*place->getParent());
      find_pending();
    }
  }

 private:
  struct Block {
    Instruction* first = nullptr;  ///< Its first access, unless the lanes meet before that.
    Kinds all = 0, last = 0;       ///< `last` is what they have done since they met in it.
    bool is_empty = true;          ///< It has no access and no meeting.
    Kinds at_start = 0;            ///< What they may have done since they met elsewhere.

    Kinds at_end() const { return is_empty ? at_start : last; }
  };

  static Block add_within(BasicBlock& code) {
    Block block;
    for (Instruction& instruction : code) {
      const Kinds kinds = lds_accesses_of(instruction);
      if (kinds == 0 && !holds_lanes(instruction)) continue;
      if (block.is_empty && kinds != 0) block.first = &instruction;
      if ((block.last & opposite(kinds)) != 0) meet_before(&instruction);
      block.all |= kinds;
      block.last = kinds;
      block.is_empty = false;
    }
    return block;
  }

  void find_pending() {
    for (auto& [code, block] : blocks_) block.at_start = 0;
    for (bool changed = true; std::exchange(changed, false);) {
      for (BasicBlock* block : order_) {
        const Kinds at_end = blocks_[block].at_end();
        for (BasicBlock* next : successors(block)) {
          changed |= (at_end & ~blocks_[next].at_start) != 0;
          blocks_[next].at_start |= at_end;
        }
      }
    }
  }

  // Meetings take time. One that comes before a loop or a run of branches serves all their
  // accesses.
  Instruction* earliest_place(Instruction* access, Kinds earlier) {
    Instruction* place = access;
    SmallPtrSet<BasicBlock*, 16> between;
    for (BasicBlock* below = access->getParent(); !below->isEntryBlock();) {
      BasicBlock* above = dominators_[below]->getIDom()->getBlock();
      for (SmallVector<BasicBlock*> pending(predecessors(below)); !pending.empty();) {
        BasicBlock* block = pending.pop_back_val();
        if (block == above || !between.insert(block).second) continue;
        if ((blocks_.lookup(block).all & earlier) != 0) return place;
        append_range(pending, predecessors(block));
      }
      const Loop* loop = loops_.getLoopFor(above);
      if (loop == nullptr || loop->contains(access)) place = above->getTerminator();
      if (!blocks_[above].is_empty) break;
      below = above;
    }
    return place;
  }

  DominatorTree dominators_;
  LoopInfo loops_;
  ReversePostOrderTraversal<Function*> order_;
  DenseMap<BasicBlock*, Block> blocks_;
};

}  // namespace

void keep_lockstep(llvm::Module& module) {
  for (Function& function : module) {
    if (!function.isDeclaration()) Meetings(function).add();
  }
}

}  // namespace hipemu::lower
