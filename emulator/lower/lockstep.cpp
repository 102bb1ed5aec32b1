// A wave runs in lockstep, and its accesses to LDS happen in order. So kernels pass data between
// its lanes with nothing between the store and the load. Here the lanes run one after another, and
// must meet wherever loads from LDS follow stores, or stores follow loads.
//
// The language promises no such order, so the sanitizer goes without this step, and reports a race.
#include <llvm/Analysis/ValueTracking.h>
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

// Takes and returns what has happened since the lanes last met.
Kinds walk(BasicBlock& block, Kinds since, bool adds_meetings) {
  for (Instruction& instruction : block) {
    if (holds_lanes(instruction)) since = 0;
    const Kinds kinds = lds_accesses_of(instruction);
    if (kinds == 0) continue;
    if (adds_meetings && since != 0 && (since | kinds) == (kLoads | kStores)) {
      Builder builder(&instruction);
      meet(builder, WaveOp::kRejoin);
    }
    since = kinds;
  }
  return since;
}

void add_meetings(Function& function) {
  DenseMap<BasicBlock*, Kinds> at_start;
  for (bool changed = true; std::exchange(changed, false);) {
    for (BasicBlock& block : function) {
      const Kinds at_end = walk(block, at_start[&block], false);
      for (BasicBlock* next : successors(&block)) {
        changed |= (at_end & ~at_start[next]) != 0;
        at_start[next] |= at_end;
      }
    }
  }
  for (BasicBlock& block : function) walk(block, at_start[&block], true);
}

}  // namespace

void keep_lockstep(llvm::Module& module) {
  for (Function& function : module) add_meetings(function);
}

}  // namespace hipemu::lower
