// The compiler waits for its own loads, but knows nothing of those in assembly. Their results must
// not be used before a wait. assembly.cpp passes each result through hipemu.arrives(value, ticket).
// Here the ticket follows the value to the instructions that really use it.
//
// LLVM packs values into wider integers and vectors, where the GPU does nothing. So each byte has a
// ticket of its own, and an instruction that only moves bytes is no use.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>

#include <algorithm>

#include "emulator/lower/ir.hpp"
#include "emulator/lower/lower.hpp"

namespace hipemu::lower {
namespace {

bool is_arrival(const Value* value) { return callee_name(value).starts_with("hipemu.arrives"); }

// Of a number or a vector's element. It is 0 for anything that is not made of whole bytes.
int element_bytes(const Type* type) {
  return type->getScalarSizeInBits() % 8 == 0 ? type->getScalarSizeInBits() / 8 : 0;
}
int bytes_of(const Type* type) {
  const auto* vector = dyn_cast<FixedVectorType>(type);
  return element_bytes(type) * (vector != nullptr ? vector->getNumElements() : 1);
}

/// For each byte of a result: the byte of an operand that it is, or kNone.
using Sources = std::vector<int>;
constexpr int kNone = -1;

// Empty if the instruction does more with that operand than move its bytes.
Sources sources_of(const Use& operand) {
  const auto& instruction = *cast<Instruction>(operand.getUser());
  const int bytes = bytes_of(operand->getType()), element = element_bytes(operand->getType());
  const int count = bytes != 0 ? bytes_of(instruction.getType()) : 0;
  const auto each = [&](auto source_of) {
    Sources sources(count);
    for (int byte = 0; byte < count; ++byte) {
      const int source = source_of(byte);
      sources[byte] = source >= 0 && source < bytes ? source : kNone;
    }
    return sources;
  };
  const auto shifted = [&](int by) { return each([&](int byte) { return byte + by; }); };
  const bool is_first = operand.getOperandNo() == 0, is_scalar = !operand->getType()->isVectorTy();
  if (isa<BitCastInst, FreezeInst, PHINode>(instruction)) return shifted(0);
  if (isa<SelectInst>(instruction) && instruction.getOperand(0)->getType()->isIntegerTy())
    return shifted(0);
  if (is_scalar &&
      (isa<TruncInst, ZExtInst>(instruction) || instruction.getOpcode() == Instruction::Or))
    return shifted(0);
  if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    return each([&](int byte) {
      return shuffle->getMaskValue(byte / element) * element + byte % element -
             (is_first ? 0 : bytes);
    });
  }

  // The rest move bytes only if their last operand is a constant.
  const auto* last = dyn_cast<ConstantInt>(*std::prev(instruction.op_end()));
  if (last == nullptr) return {};
  const int number = last->getLimitedValue(1 << 16);
  switch (instruction.getOpcode()) {
    case Instruction::ExtractElement:
      return shifted(number * element);
    case Instruction::InsertElement:
      if (!is_first) return shifted(-number * element);
      return each([&](int byte) { return byte / element == number ? kNone : byte; });
    case Instruction::Shl:
      return is_scalar && number % 8 == 0 ? shifted(-number / 8) : Sources{};
    case Instruction::LShr:
      return is_scalar && number % 8 == 0 ? shifted(number / 8) : Sources{};
    case Instruction::And: {
      bool keeps_whole_bytes = is_scalar;
      const Sources sources = each([&](int byte) {
        const auto mask = is_scalar ? last->getValue().extractBitsAsZExtValue(8, 8 * byte) : 0;
        keeps_whole_bytes &= mask == 0 || mask == 0xFF;
        return mask != 0 ? byte : kNone;
      });
      return keeps_whole_bytes ? sources : Sources{};
    }
    default:
      return {};
  }
}

// These keep the value in an array or a struct. That is no use, and it is followed no further.
bool puts_away(const Instruction& instruction) {
  const auto* store = dyn_cast<StoreInst>(&instruction);
  return isa<InsertElementInst, ExtractElementInst, InsertValueInst, PHINode, SelectInst,
             ReturnInst>(instruction) ||
         is_arrival(&instruction) || (store != nullptr && is_on_stack(store->getPointerOperand()));
}

class Tickets {
 public:
  explicit Tickets(Function& function) : function_(function) {
    for (CallInst* call : all<CallInst>(function)) {
      if (is_arrival(call)) carriers_.insert(call);
    }
    arrival_count_ = carriers_.size();
    for (std::size_t i = 0; i < carriers_.size(); ++i) {
      for (const Use& use : carriers_[i]->uses()) {
        auto* user = cast<Instruction>(use.getUser());
        if (!sources_of(use).empty()) {
          carriers_.insert(user);
        } else if (!puts_away(*user)) {
          uses_.emplace_back(user, carriers_[i]);
        }
      }
    }
  }

  void check_uses() {
    if (carriers_.empty()) return;
    // In this order a value comes before its users, unless they are phis.
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function_)) {
      for (Instruction& instruction : *block) {
        if (carriers_.contains(&instruction)) add_tickets(instruction);
      }
    }
    for (Instruction* carrier : carriers_) {
      auto* join = dyn_cast<PHINode>(carrier);
      if (join == nullptr || !tickets_.contains(join)) continue;
      for (const Use& value : join->incoming_values())
        cast<PHINode>(tickets_[join])
            ->addIncoming(tickets_of(value), join->getIncomingBlock(value));
    }
    // A later ticket is a greater number, so this is the load that arrives last.
    for (const auto& [user, value] : uses_) {
      Builder builder(user);
      call_runtime(builder, "hipemu_use", builder.getVoidTy(),
                   {builder.CreateIntMaxReduce(tickets_of(value))});
    }
    for (Instruction* arrival : carriers_.getArrayRef().take_front(arrival_count_))
      replace(arrival, arrival->getOperand(0));
  }

 private:
  static FixedVectorType* type_for(const Value* value) {
    return FixedVectorType::get(Type::getInt32Ty(value->getContext()),
                                std::max(bytes_of(value->getType()), 1));
  }

  Value* tickets_of(const Value* value) const {
    Value* known = tickets_.lookup(value);
    return known != nullptr ? known : Constant::getNullValue(type_for(value));
  }

  void add_tickets(Instruction& carrier) {
    Builder builder(&carrier);
    FixedVectorType* type = type_for(&carrier);
    Value* result = Constant::getNullValue(type);
    if (is_arrival(&carrier)) {
      result = builder.CreateVectorSplat(type->getNumElements(), carrier.getOperand(1));
    } else if (isa<PHINode>(carrier)) {
      result = builder.CreatePHI(type, carrier.getNumOperands());
    } else if (isa<SelectInst>(carrier)) {
      result = builder.CreateSelect(carrier.getOperand(0), tickets_of(carrier.getOperand(1)),
                                    tickets_of(carrier.getOperand(2)));
    } else {
      for (const Use& operand : carrier.operands()) {
        Sources sources = tickets_.contains(operand) ? sources_of(operand) : Sources{};
        if (sources.empty()) continue;
        std::ranges::replace(sources, kNone, bytes_of(operand->getType()));
        Value* moved = builder.CreateShuffleVector(
            tickets_of(operand), Constant::getNullValue(type_for(operand)), sources);
        result = builder.CreateBinaryIntrinsic(Intrinsic::umax, result, moved);
      }
    }
    tickets_[&carrier] = result;
  }

  Function& function_;
  SetVector<Instruction*> carriers_;  ///< What may hold bytes of a load. The arrivals come first.
  std::size_t arrival_count_ = 0;
  std::vector<std::pair<Instruction*, Value*>> uses_;
  DenseMap<const Value*, Value*> tickets_;
};

}  // namespace

void check_arrivals(llvm::Module& module) {
  for (Function& function : module) Tickets(function).check_uses();
}

}  // namespace hipemu::lower
