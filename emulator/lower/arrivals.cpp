// The compiler waits for its own loads, but knows nothing of those in assembly. Their results must
// not be used before a wait. assembly.cpp passes each result through hipemu.arrives(value, ticket).
// Here the ticket follows the value through copies, to the instructions that really use it.
#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

bool is_arrival(const Value* value) { return callee_name(value).starts_with("hipemu.arrives"); }

// Whether the result is all or part of the first operand, and nothing else.
bool is_copy(const Instruction& instruction) {
  return isa<BitCastInst, ExtractElementInst, FreezeInst, TruncInst>(instruction) ||
         (isa<ShuffleVectorInst>(instruction) && isa<UndefValue>(instruction.getOperand(1)));
}

// These are how LLVM packs a value with others, or keeps it in an array. The GPU does nothing
// there, so they are no uses, and the value is followed no further.
bool may_be_packing(const Instruction& instruction) {
  const auto* store = dyn_cast<StoreInst>(&instruction);
  return isa<InsertElementInst, InsertValueInst, ShuffleVectorInst, SelectInst, ZExtInst,
             ReturnInst>(instruction) ||
         instruction.isShift() || instruction.isBitwiseLogicOp() || is_arrival(&instruction) ||
         (store != nullptr && is_on_stack(store->getPointerOperand()));
}

void follow_tickets(Function& function) {
  DenseMap<Value*, Value*> tickets;
  std::vector<Value*> pending;
  std::vector<CallInst*> arrivals = all<CallInst>(function);
  erase_if(arrivals, [](const CallInst* call) { return !is_arrival(call); });
  for (CallInst* arrival : arrivals) {
    tickets[arrival] = arrival->getArgOperand(1);
    pending.push_back(arrival);
  }
  std::vector<PHINode*> joins;
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    Value* ticket = tickets[value];
    for (User* user : std::vector<User*>(value->user_begin(), value->user_end())) {
      auto* instruction = cast<Instruction>(user);
      if (tickets.contains(instruction)) continue;
      Builder builder(instruction);
      if (auto* join = dyn_cast<PHINode>(instruction)) {
        tickets[join] = builder.CreatePHI(builder.getInt32Ty(), join->getNumIncomingValues());
        joins.push_back(join);
        pending.push_back(join);
      } else if (is_copy(*instruction) && instruction->getOperand(0) == value) {
        tickets[instruction] = ticket;
        pending.push_back(instruction);
      } else if (!may_be_packing(*instruction)) {
        call_runtime(builder, "hipemu_use", builder.getVoidTy(), {ticket});
      }
    }
  }
  for (PHINode* join : joins) {
    auto* ticket = cast<PHINode>(tickets[join]);
    for (unsigned i = 0; i < join->getNumIncomingValues(); ++i) {
      Value* incoming = tickets.lookup(join->getIncomingValue(i));
      ticket->addIncoming(incoming != nullptr ? incoming : ConstantInt::get(ticket->getType(), 0),
                          join->getIncomingBlock(i));
    }
  }
  for (CallInst* arrival : arrivals) replace(arrival, arrival->getArgOperand(0));
}

}  // namespace

void check_arrivals(llvm::Module& module) {
  for (Function& function : module) follow_tickets(function);
}

}  // namespace hipemu::lower
