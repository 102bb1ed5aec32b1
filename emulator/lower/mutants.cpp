// Mutants: small changes to the user's code, all in one build, each behind a probe of its own.
// docs/mutants.md lists them. Clang names its values after the source's operators, and that tells
// the user's arithmetic from what it adds itself.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <cstdlib>

#include "emulator/lower/probes.hpp"

namespace hipemu::lower {
namespace {

std::string quoted(StringRef code) { return "`" + code.str() + "`"; }

std::string becomes(StringRef from, StringRef to) {
  return quoted(from) + " becomes " + quoted(to);
}

// Without its scope, template arguments and parameters. It is empty for a constructor, a destructor
// and a call through a pointer.
std::string called_name(const CallInst& call) {
  if (const auto* assembly = dyn_cast<InlineAsm>(call.getCalledOperand()))
    return "asm " + StringRef(assembly->getAsmString()).trim().split('\n').first.str();
  StringRef symbol = callee_name(&call);
  symbol.consume_front(kDevicePrefix);
  std::string mangled = symbol.str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str())) return mangled;
  if (demangler.isCtorOrDtor()) return "";
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionBaseName(nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : "";
}

StringRef operator_of(CmpInst::Predicate predicate) {
  const StringRef name = CmpInst::getPredicateName(predicate).take_back(2);
  return StringSwitch<StringRef>(name)
      .Case("eq", "==")
      .Case("ne", "!=")
      .Case("lt", "<")
      .Case("le", "<=")
      .Case("gt", ">")
      .Case("ge", ">=")
      .Default("");
}

struct Swap {
  unsigned from;
  Instruction::BinaryOps to;
  StringLiteral from_text, to_text;
};

// No change may add a division, which could trap where the mutant is off.
constexpr Swap kSwaps[] = {
    {Instruction::Add, Instruction::Sub, "+", "-"},
    {Instruction::Sub, Instruction::Add, "-", "+"},
    {Instruction::Mul, Instruction::Add, "*", "+"},
    {Instruction::SDiv, Instruction::SRem, "/", "%"},
    {Instruction::UDiv, Instruction::URem, "/", "%"},
    {Instruction::SRem, Instruction::SDiv, "%", "/"},
    {Instruction::URem, Instruction::UDiv, "%", "/"},
    {Instruction::And, Instruction::Or, "&", "|"},
    {Instruction::Or, Instruction::And, "|", "&"},
    {Instruction::Xor, Instruction::Or, "^", "|"},
    {Instruction::FAdd, Instruction::FSub, "+", "-"},
    {Instruction::FSub, Instruction::FAdd, "-", "+"},
    {Instruction::FMul, Instruction::FAdd, "*", "+"},
};

// The mutants of one instruction.
class Mutator {
 public:
  Mutator(Probes& probes, Instruction& instruction, const DILocation& place)
      : probes_(probes), at_(instruction), place_(place) {}

  void mutate() {
    if (auto* comparison = dyn_cast<CmpInst>(&at_)) {
      mutate_comparison(*comparison);
    } else if (isa<BinaryOperator>(at_)) {
      mutate_arithmetic();
    } else if (auto* address = dyn_cast<GetElementPtrInst>(&at_)) {
      mutate_index(*address);
    } else if (isa<FPTruncInst>(at_)) {
      round_toward_zero(0, at_.getType()->getScalarType()->getFPMantissaWidth());
    } else if (auto* store = dyn_cast<StoreInst>(&at_)) {
      if (!is_local(store->getPointerOperand())) remove("the store");
    } else if (auto* copy = dyn_cast<MemIntrinsic>(&at_)) {
      if (!is_local(copy->getRawDest())) remove("the store");
    } else if (isa<FenceInst>(at_)) {
      remove("the fence");
    } else if (auto* call = dyn_cast<CallInst>(&at_)) {
      mutate_call(*call);
    }
  }

 private:
  using Change = function_ref<Value*(Builder&)>;

  static bool is_local(const Value* address) {
    return isa<AllocaInst>(getUnderlyingObject(address, 0));
  }

  Value* choose(Builder& builder, std::string text, Value* original, Value* variant) {
    return probes_.add(builder, ProbeKind::kMutant, place_, std::move(text), original, variant);
  }

  void change_result(std::string text, Change change) {
    const SmallVector<Use*> uses(make_pointer_range(at_.uses()));
    Builder builder(at_.getNextNode());
    builder.SetCurrentDebugLocation(at_.getDebugLoc());
    // An earlier mutant of this instruction now chooses between this one's value and its own.
    Value* chosen = choose(builder, std::move(text), &at_, change(builder));
    for (Use* use : uses) use->set(chosen);
  }

  void change_operand(unsigned index, std::string text, Change change) {
    Builder builder(&at_);
    at_.setOperand(index, choose(builder, std::move(text), operand(index), change(builder)));
  }

  void add_one_to_operand(unsigned index, std::string text) {
    change_operand(index, std::move(text), [&](Builder& builder) {
      return builder.CreateAdd(operand(index), ConstantInt::get(operand(index)->getType(), 1));
    });
  }

  void remove(const std::string& what) {
    Builder builder(&at_);
    Value* is_kept = choose(builder, what + " is removed", builder.getTrue(), builder.getFalse());
    Instruction* end = SplitBlockAndInsertIfThen(is_kept, at_.getIterator(), false);
    at_.moveBefore(*end->getParent(), end->getIterator());
  }

  Value* operand(unsigned index) const { return at_.getOperand(index); }

  void mutate_comparison(CmpInst& comparison) {
    const StringRef name = name_in_source(comparison);
    const CmpInst::Predicate predicate = comparison.getPredicate();
    const auto change_to = [&](CmpInst::Predicate other, std::string text) {
      change_result(std::move(text), [&](Builder& builder) {
        return builder.CreateCmp(other, operand(0), operand(1));
      });
    };
    if (callee_name(operand(0)) == "__cxa_guard_acquire") return;  // of a static variable
    if (name == "tobool") change_to(comparison.getInversePredicate(), "the condition is negated");
    if (name != "cmp" || operator_of(predicate).empty()) return;
    std::vector others = {comparison.getInversePredicate()};
    if (!comparison.isEquality()) others.push_back(comparison.getFlippedStrictnessPredicate());
    for (const CmpInst::Predicate other : others)
      change_to(other, becomes(operator_of(predicate), operator_of(other)));
  }

  void mutate_arithmetic() {
    const StringRef name = name_in_source(at_);
    if (name == "shl" || name == "shr") return add_one_to_operand(1, "the shift is one more");
    if (!is_contained({"add", "sub", "mul", "div", "rem", "and", "or", "xor"}, name)) return;
    for (const Swap& swap : kSwaps) {
      if (swap.from != at_.getOpcode()) continue;
      change_result(becomes(swap.from_text, swap.to_text), [&](Builder& builder) {
        return builder.CreateBinOp(swap.to, operand(0), operand(1));
      });
    }
    if (at_.getOpcode() == Instruction::FMul)
      change_result("`*` loses its right factor", [&](Builder&) { return operand(0); });
    auto* constant = dyn_cast<ConstantInt>(operand(1));
    if (constant == nullptr || constant->isZero()) return;
    if (name == "and") {
      APInt mask = constant->getValue();
      mask.clearBit(mask.getActiveBits() - 1);
      change_operand(1, "the mask loses its top bit",
                     [&](Builder& builder) { return builder.getInt(mask); });
    } else if (name == "add" || name == "sub") {
      add_one_to_operand(
          1, "the constant " + toString(constant->getValue(), 10, true) + " is one more");
    }
  }

  void mutate_index(GetElementPtrInst& address) {
    const StringRef name = name_in_source(address);
    if (name != "arrayidx" && name != "add.ptr") return;
    add_one_to_operand(address.getNumOperands() - 1,
                       name == "arrayidx" ? "the index is one more" : "the offset is one more");
  }

  // Clears the bits that the conversion would have rounded away.
  void round_toward_zero(unsigned index, int kept_bits) {
    Type* type = operand(index)->getType();
    Type* words = type->getWithNewType(Builder(&at_).getIntNTy(type->getScalarSizeInBits()));
    const int lost_bits = type->getScalarType()->getFPMantissaWidth() - kept_bits;
    change_operand(index, "the conversion rounds toward zero", [&](Builder& builder) {
      Value* kept = builder.CreateLShr(builder.CreateBitCast(operand(index), words), lost_bits);
      return builder.CreateBitCast(builder.CreateShl(kept, lost_bits), type);
    });
  }

  void mutate_call(CallInst& call) {
    const std::string name = called_name(call);
    const StringRef symbol = callee_name(&call);
    const bool takes_float =
        call.arg_size() > 0 && operand(call.arg_size() - 1)->getType()->isFloatTy();
    const bool converts = takes_float && (name.empty() || StringRef(name).starts_with("__float2"));
    if (converts && symbol.contains("bfloat16")) return round_toward_zero(call.arg_size() - 1, 8);
    if (converts && symbol.contains("half")) return round_toward_zero(call.arg_size() - 1, 11);

    if (is_contained({"min", "max", "fmin", "fmax", "fminf", "fmaxf"}, StringRef(name)) &&
        call.arg_size() == 2 && !call.getType()->isPointerTy()) {
      for (const unsigned index : {0, 1}) {
        if (operand(index)->getType() != call.getType()) continue;
        change_result(
            quoted(name) + " gives its " + (index == 0 ? "first" : "second") + " argument",
            [&](Builder&) { return operand(index); });
      }
    }
    const bool is_the_compilers = name.starts_with("__cxa_") || name == "operator delete" ||
                                  (isa<IntrinsicInst>(call) && !name.starts_with("llvm.amdgcn."));
    if (call.use_empty() && !name.empty() && !is_the_compilers && !call.doesNotReturn() &&
        !call.hasStructRetAttr())
      remove(quoted(name));
  }

  Probes& probes_;
  Instruction& at_;
  const DILocation& place_;
};

// Where a mutant leaves a variable unset, the optimizer would be free to set it all the same.
void fill_with_junk(Value* address, Instruction* before) {
  constexpr std::uint8_t kJunk = 0xFF;  // NaN, -1 or true
  auto* variable = dyn_cast<AllocaInst>(address->stripPointerCasts());
  if (variable == nullptr) return;
  Builder builder(before);
  if (const auto bytes = variable->getAllocationSize(variable->getDataLayout()))
    builder.CreateMemSet(variable, builder.getInt8(kJunk), bytes->getFixedValue(), Align(1));
}

}  // namespace

void add_mutants(Probes& probes, const std::vector<BasicBlock*>& blocks) {
  std::vector<Instruction*> code;
  for (BasicBlock* block : blocks) append_range(code, make_pointer_range(*block));
  for (Instruction* instruction : code) {
    // A mutant may overflow or overrun where the original cannot.
    instruction->dropPoisonGeneratingFlags();
    const DILocation* place = probes.place_of(*instruction);
    if (auto* life = dyn_cast<LifetimeIntrinsic>(instruction)) {
      if (life->getIntrinsicID() == Intrinsic::lifetime_start)
        fill_with_junk(life->getArgOperand(life->arg_size() - 1), life->getNextNode());
    } else if (isa<AllocaInst>(instruction)) {
      fill_with_junk(instruction, instruction->getNextNode());  // The life of some has no marks.
    } else if (place != nullptr && !Probes::is_marker(instruction)) {
      Mutator(probes, *instruction, *place).mutate();
    }
  }
}

}  // namespace hipemu::lower
