// The probes for lines, and for the outcomes of conditions. Clang names its basic blocks after the
// source's statements, and that tells the user's branches from those that it adds itself.
#include <llvm/IR/IntrinsicInst.h>

#include "emulator/lower/probes.hpp"

namespace hipemu::lower {
namespace {

bool is_named(const Value* value, std::initializer_list<StringRef> names) {
  return is_contained(names, name_in_source(*value));
}

bool starts_branch_of_source(const BasicBlock* block) {
  return is_named(block, {"if.then", "if.else", "for.body", "while.body", "do.body", "cond.true",
                          "cond.false", "land.lhs.true", "land.rhs", "lor.lhs.false", "lor.rhs"});
}

// The code that leaves a scope has the place of its closing brace.
bool is_cleanup(const Instruction& instruction) {
  return instruction.isLifetimeStartOrEnd() || isa<UnreachableInst>(instruction) ||
         is_named(instruction.getParent(), {"cleanup", "for.cond.cleanup"});
}

// `A && B` as a value: A has a branch, and B only goes into this.
bool joins_conditions(const Value* value) {
  const auto* join = dyn_cast<PHINode>(value);
  return join != nullptr && is_named(join->getParent(), {"land.end", "lor.end"});
}

void add_outcome(Probes& probes, Instruction* at, const DILocation& place, Value* happens,
                 std::string text) {
  Builder builder(at);
  probes.add(builder, ProbeKind::kOutcome, place, std::move(text), builder.getFalse(), happens);
}

// Of `!x`, clang tests x. So the place, and the outcomes, are those of x.
void probe_condition(Probes& probes, Instruction* at, Value* condition) {
  auto* computed = dyn_cast<Instruction>(condition);
  if (computed == nullptr || joins_conditions(computed)) return;
  const DILocation* place = probes.place_of(*computed);
  if (place == nullptr) return;
  add_outcome(probes, at, *place, condition, "true");
  add_outcome(probes, at, *place, Builder(at).CreateNot(condition), "false");
}

void probe_switch(Probes& probes, SwitchInst* choice) {
  const DILocation* place = probes.place_of(*choice);
  if (place == nullptr || is_named(choice->getCondition(), {"cleanup.dest"})) return;
  Builder builder(choice);
  Value* none = builder.getTrue();
  for (const auto& each : choice->cases()) {
    Value* matches = builder.CreateICmpEQ(choice->getCondition(), each.getCaseValue());
    none = builder.CreateAnd(none, builder.CreateNot(matches));
    add_outcome(
        probes, choice, *place, matches,
        "case " + std::to_string(each.getCaseValue()->getValue().trySExtValue().value_or(0)));
  }
  if (is_named(choice->getDefaultDest(), {"sw.default"}))
    add_outcome(probes, choice, *place, none, "default");
}

}  // namespace

// Lines share a probe up to the end of their block, or to a call that may throw.
void probe_lines(Probes& probes, const std::vector<BasicBlock*>& blocks) {
  std::vector<const DILocation*> places;
  Instruction* first = nullptr;
  for (BasicBlock* block : blocks) {
    for (Instruction& instruction : *block) {
      const DILocation* place = probes.place_of(instruction);
      if (place != nullptr && !isa<PHINode>(instruction) && !is_cleanup(instruction)) {
        if (places.empty()) first = &instruction;
        places.push_back(place);
      }
      if (!places.empty() && (instruction.isTerminator() || instruction.mayThrow()))
        probes.add_lines(first, std::exchange(places, {}));
    }
  }
}

void probe_outcomes(Probes& probes, const std::vector<BasicBlock*>& blocks) {
  std::vector<Instruction*> code;
  for (BasicBlock* block : blocks) append_range(code, make_pointer_range(*block));
  for (Instruction* instruction : code) {
    if (auto* branch = dyn_cast<BranchInst>(instruction); branch && branch->isConditional()) {
      if (any_of(successors(branch), starts_branch_of_source))
        probe_condition(probes, branch, branch->getCondition());
    } else if (auto* choice = dyn_cast<SwitchInst>(instruction)) {
      probe_switch(probes, choice);
    } else if (isa<SelectInst>(instruction) && is_named(instruction, {"cond"})) {
      probe_condition(probes, instruction, instruction->getOperand(0));
    } else if (joins_conditions(instruction)) {
      auto* join = cast<PHINode>(instruction);
      for (BasicBlock* from : join->blocks())
        probe_condition(probes, from->getTerminator(), join->getIncomingValueForBlock(from));
    }
  }
}

}  // namespace hipemu::lower
