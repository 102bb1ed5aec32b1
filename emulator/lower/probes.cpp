#include "emulator/lower/probes.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace hipemu::lower {
namespace {

constexpr StringLiteral kMarker = "probe.";
constexpr std::uint64_t kFarthest = std::uint64_t{1} << 60;
constexpr int kDeepestCondition = 4;

std::string real_path(StringRef folder, StringRef file) {
  SmallString<256> path(sys::path::is_absolute(file) ? "" : folder), real;
  sys::path::append(path, file);
  return std::string(sys::fs::real_path(path, real) ? path : real);
}

// An exception's cleanups lie behind unwind edges. A handler is the user's code again.
std::vector<BasicBlock*> blocks_of_source(Function& function) {
  std::vector<BasicBlock*> pending = {&function.getEntryBlock()};
  for (CallInst* call : all<CallInst>(function)) {
    if (callee_name(call) == "__cxa_begin_catch") pending.push_back(call->getParent());
  }
  SmallPtrSet<BasicBlock*, 32> seen;
  while (!pending.empty()) {
    BasicBlock* block = pending.back();
    pending.pop_back();
    if (!block->isEHPad() && seen.insert(block).second) append_range(pending, successors(block));
  }
  std::vector<BasicBlock*> blocks;
  for (BasicBlock& block : function) {
    if (seen.contains(&block)) blocks.push_back(&block);
  }
  return blocks;
}

unsigned id_of(const CallInst& marker) {
  return cast<ConstantInt>(marker.getArgOperand(0))->getZExtValue();
}

Value* are_same(Builder& builder, Value* one, Value* other) {
  Type* bits = builder.getIntNTy(one->getType()->getPrimitiveSizeInBits());
  return builder.CreateICmpEQ(builder.CreateBitCast(one, bits), builder.CreateBitCast(other, bits));
}

// By how much the numbers in a condition would have to change for it to have the wanted outcome.
// It is 0 if it has that outcome. Where no numbers are in sight, it is 1.
Value* distance_to(Builder& builder, Value* condition, bool wanted, int depth = 0) {
  using namespace PatternMatch;
  Value *left = nullptr, *right = nullptr;
  if (depth < kDeepestCondition) {
    if (match(condition, m_Not(m_Value(left)))) return distance_to(builder, left, !wanted, depth);
    const bool is_and = match(condition, m_LogicalAnd(m_Value(left), m_Value(right)));
    if (is_and || match(condition, m_LogicalOr(m_Value(left), m_Value(right)))) {
      Value* first = distance_to(builder, left, wanted, depth + 1);
      Value* second = distance_to(builder, right, wanted, depth + 1);
      return is_and == wanted ? builder.CreateAdd(first, second)
                              : builder.CreateBinaryIntrinsic(Intrinsic::umin, first, second);
    }
  }
  Type* word = builder.getInt64Ty();
  Value* far = builder.getInt64(1);
  auto* comparison = dyn_cast<ICmpInst>(condition);
  if (comparison != nullptr && comparison->getOperand(0)->getType()->isIntegerTy()) {
    const auto side = [&](unsigned index) {
      return builder.CreateIntCast(comparison->getOperand(index), word, !comparison->isUnsigned());
    };
    Value* gap = builder.CreateBinaryIntrinsic(Intrinsic::abs, builder.CreateSub(side(0), side(1)),
                                               builder.getFalse());
    gap = builder.CreateBinaryIntrinsic(Intrinsic::umin, gap,
                                        builder.getInt64(kFarthest >> kDeepestCondition));
    // Where equal numbers give the other outcome, they must pass each other.
    far = builder.CreateAdd(gap, builder.getInt64(comparison->isTrueWhenEqual() != wanted ? 1 : 0));
  }
  Value* holds = builder.CreateICmpEQ(condition, builder.getInt1(wanted));
  return builder.CreateSelect(holds, builder.getInt64(0), far);
}

// The usual way through is one load and one branch.
void expand(CallInst* marker, Constant* state, bool measures_distance) {
  Value* original = marker->getArgOperand(1);
  Value* variant = marker->getArgOperand(2);
  BasicBlock* head = marker->getParent();
  MDNode* seldom = MDBuilder(marker->getContext()).createUnlikelyBranchWeights();
  Builder builder(marker);
  Value* now = builder.CreateAlignedLoad(builder.getInt64Ty(), state, Align(8));
  Instruction* end =
      SplitBlockAndInsertIfThen(builder.CreateIsNotNull(now), marker->getIterator(), false, seldom);
  builder.SetInsertPoint(end);
  // A shift by too much has no value, and must not make the rest of the code undefined.
  Value* other = builder.CreateFreeze(variant);
  Value* is_on = builder.CreateICmpEQ(now, builder.getInt64(kMutantIsOn));
  Value* chosen = builder.CreateSelect(is_on, other, original);
  Value* distance = builder.CreateFreeze(
      measures_distance ? distance_to(builder, variant, true)
                        : builder.CreateZExt(are_same(builder, original, other), now->getType()));
  Value* is_nearer =
      builder.CreateAnd(builder.CreateNot(is_on), builder.CreateICmpULT(distance, now));
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(is_nearer, end->getIterator(), false, seldom));
  builder.CreateAtomicRMW(AtomicRMWInst::UMin, state, distance, Align(8),
                          AtomicOrdering::Monotonic);

  builder.SetInsertPoint(marker);
  PHINode* result = builder.CreatePHI(original->getType(), 2);
  result->addIncoming(original, head);
  result->addIncoming(chosen, end->getParent());
  replace(marker, result);
}

}  // namespace

Probes::Probes(llvm::Module& module, const std::vector<std::string>& files, bool on_device)
    : module_(module), on_device_(on_device) {
  for (const std::string& file : files) files_.insert(real_path("", file));
}

void Probes::for_each_function(function_ref<void(const std::vector<BasicBlock*>&)> visit) {
  std::vector<Function*> defined;
  for (Function& function : module_) {
    // The host has a stub in place of each kernel.
    if (!function.isDeclaration() && function.getSubprogram() != nullptr &&
        !function.getName().contains("__device_stub__"))
      defined.push_back(&function);
  }
  for (Function* function : defined) {
    const auto has_place = [&](const Instruction& each) { return place_of(each) != nullptr; };
    if (none_of(instructions(*function), has_place)) continue;
    StringRef symbol = function->getName();
    symbol.consume_front(kDevicePrefix);
    functions_.push_back({demangle(symbol)});
    texts_used_.clear();
    visit(blocks_of_source(*function));
  }
}

const std::string& Probes::file_of(const DILocation& place) {
  const auto [known, is_new] = real_paths_.try_emplace(place.getFile());
  if (is_new) known->second = real_path(place.getDirectory(), place.getFilename());
  return known->second;
}

const DILocation* Probes::place_of(const Instruction& instruction) {
  const DILocation* place = instruction.getDebugLoc().get();
  const bool is_probed = place != nullptr && place->getLine() != 0 && !place->isImplicitCode() &&
                         files_.contains(file_of(*place));
  return is_probed ? place : nullptr;
}

void Probes::add_lines(Instruction* before, const std::vector<const DILocation*>& places) {
  const unsigned id = kinds_.size();
  for (const DILocation* place : places) {
    std::vector<Row>& rows = functions_.back().rows[file_of(*place)];
    const auto is_same = [&](const Row& row) {
      return row.id == id && row.line == place->getLine();
    };
    if (none_of(rows, is_same)) rows.push_back({ProbeKind::kLine, id, place->getLine()});
  }
  Builder builder(before);
  add_marker(builder, ProbeKind::kLine, builder.getFalse(), builder.getTrue());
}

Value* Probes::add(Builder& builder, ProbeKind kind, const DILocation& place, std::string text,
                   Value* original, Value* variant) {
  const int count = ++texts_used_[{place.getLine(), place.getColumn(), text}];
  if (count > 1) text += " (" + std::to_string(count) + ")";
  const unsigned id = kinds_.size();
  functions_.back().rows[file_of(place)].push_back(
      {kind, id, place.getLine(), place.getColumn(), text});
  return add_marker(builder, kind, original, variant);
}

Value* Probes::add_marker(Builder& builder, ProbeKind kind, Value* original, Value* variant) {
  Type* type = original->getType();
  std::string name = kMarker.str();
  raw_string_ostream(name) << *type;
  FunctionCallee marker = module_.getOrInsertFunction(name, type, builder.getInt32Ty(), type, type);
  auto* declaration = cast<Function>(marker.getCallee());
  declaration->setDoesNotThrow();
  declaration->setOnlyAccessesInaccessibleMemory();
  declaration->addFnAttr(Attribute::NoMerge);
  kinds_.push_back(kind);
  return builder.CreateCall(marker, {builder.getInt32(kinds_.size() - 1), original, variant});
}

bool Probes::is_marker(const Value* value) { return callee_name(value).starts_with(kMarker); }

// Some events cannot happen, as where a condition has turned out to be constant. And in an unrolled
// loop, the first copy of a line's marker serves for the rest.
void Probes::drop_needless_markers(Function& function) const {
  const DominatorTree dominators(function);
  std::map<unsigned, std::vector<CallInst*>> certain;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      if (!is_marker(&instruction)) continue;
      auto* marker = cast<CallInst>(&instruction);
      Value* original = marker->getArgOperand(1);
      Value* variant = marker->getArgOperand(2);
      std::vector<CallInst*>& earlier = certain[id_of(*marker)];
      const auto comes_first = [&](CallInst* other) { return dominators.dominates(other, marker); };
      if (original == variant || (marker->use_empty() && any_of(earlier, comes_first))) {
        replace(marker, original);
      } else if (isa<ConstantInt>(original) && isa<ConstantInt>(variant)) {
        earlier.push_back(marker);
      }
    }
  }
}

void Probes::finish() {
  std::map<unsigned, Constant*> states;
  Type* word = Type::getInt64Ty(module_.getContext());
  for (Function& function : module_) {
    if (function.isDeclaration()) continue;
    drop_needless_markers(function);
    for (CallInst* marker : all<CallInst>(function)) {
      if (!is_marker(marker)) continue;
      Constant*& state = states[id_of(*marker)];
      if (state == nullptr) {
        state = new GlobalVariable(module_, word, false, GlobalValue::PrivateLinkage,
                                   ConstantInt::get(word, kProbeWatching), "", nullptr,
                                   GlobalValue::NotThreadLocal, 0);
      }
      expand(marker, state, kinds_[id_of(*marker)] == ProbeKind::kOutcome);
    }
  }
  write_table(states);
}

void Probes::write_table(const std::map<unsigned, Constant*>& states) {
  Builder builder(module_.getContext());
  std::map<std::string, Constant*> texts;
  const auto text = [&](const std::string& letters) {
    Constant*& known = texts[letters];
    return known != nullptr ? known : known = text_constant(module_, letters);
  };
  std::vector<Constant*> table;
  for (const Probed& function : functions_) {
    for (const auto& [file, rows] : function.rows) {
      std::vector<Constant*> probes;
      for (const Row& row : rows) {
        if (!states.contains(row.id)) continue;
        probes.push_back(ConstantStruct::getAnon(
            {states.at(row.id), text(row.text), builder.getInt32(static_cast<unsigned>(row.kind)),
             builder.getInt32(row.line), builder.getInt32(row.column)}));
      }
      if (probes.empty()) continue;
      const auto source = MemoryBuffer::getFile(file);
      if (!source) throw std::runtime_error("cannot read " + file);
      table.push_back(ConstantStruct::getAnon(
          {text(function.name), text(file), text((*source)->getBuffer().str()),
           constant_array(module_, probes), builder.getInt32(probes.size()),
           builder.getInt32(on_device_ ? 1 : 0)}));
    }
  }
  if (!table.empty()) add_to_section(module_, "hipemu_probes", table);
}

}  // namespace hipemu::lower
