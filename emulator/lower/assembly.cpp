// Inline assembly, one instruction at a time. An arithmetic instruction is the function of
// emulator/library/assembly.h that has its name. A statement with an instruction that is not known
// fails any launch that reaches it.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InlineAsm.h>

#include "emulator/lower/assembly_memory.hpp"
#include "emulator/lower/matrix.hpp"

namespace hipemu::lower {
namespace {

// These only steer the hardware's timing and caches. Each is the start of a mnemonic.
constexpr StringLiteral kHints[] = {
    "s_nop",      "v_nop",     "s_setprio",      "s_clause",   "s_delay_alu",      "global_inv",
    "buffer_inv", "buffer_gl", "buffer_wbinvl1", "s_wait_alu", "s_waitcnt_depctr", "s_icache_inv"};

// DPP controls, to which the modifier's value is added.
constexpr std::pair<StringLiteral, int> kDppControls[] = {
    {"row_shl", 0x100},   {"row_shr", 0x110},      {"row_ror", 0x120},
    {"wave_shl", 0x12F},  {"wave_rol", 0x133},     {"wave_shr", 0x137},
    {"wave_ror", 0x13B},  {"row_mirror", 0x140},   {"row_half_mirror", 0x141},
    {"row_share", 0x150}, {"row_newbcast", 0x150}, {"row_xmask", 0x160}};

class Statement {
 public:
  Statement(CallInst& call, const Options& options)
      : builder_(&call), options_(options), registers_(builder_, call, options) {}

  void translate(AssemblyLine line) {
    const StringRef mnemonic = line.mnemonic;
    if (any_of(kHints, [&](StringRef hint) { return mnemonic.starts_with(hint); })) return;
    if (mnemonic.starts_with("s_wait")) return wait(line);
    if (mnemonic == "global_wb" || mnemonic == "buffer_wbl2") {
      meet(builder_, WaveOp::kDeviceFence);
    } else if (mnemonic.starts_with("s_barrier") || mnemonic == "s_sleep") {
      std::vector<Value*> arguments;
      arguments.reserve(line.operands.size());
      for (const StringRef operand : line.operands) arguments.push_back(registers_.read(operand));
      call_library(builder_, "llvm_amdgcn_" + mnemonic, arguments);
    } else if (mnemonic.starts_with("v_mfma_") || mnemonic.starts_with("v_wmma_")) {
      multiply(line);
    } else if (mnemonic.starts_with("v_cmp")) {
      compare(line);
    } else if (mnemonic.starts_with("v_") || mnemonic.starts_with("s_")) {
      compute(line);
    } else {
      translate_memory_instruction(builder_, registers_, std::move(line));
    }
  }

  Value* finish(bool orders_memory) {
    if (registers_.active() != builder_.getTrue()) {
      call_library(builder_, "require_restored_exec", {registers_.active()});
    }
    if (orders_memory) meet(builder_, WaveOp::kSync);
    return registers_.results();
  }

 private:
  static void require_no_modifiers(const AssemblyLine& line) {
    if (!line.modifiers.empty()) throw Unsupported("it has " + line.modifiers.begin()->first.str());
  }

  Value* take_modifier(AssemblyLine& line, StringRef name, unsigned otherwise) {
    const auto found = line.modifiers.extract(name);
    return found.empty() ? builder_.getInt32(otherwise) : registers_.evaluate(found.mapped());
  }

  void wait(AssemblyLine& line) {
    const StringRef counter = line.mnemonic.split("s_wait").second.ltrim('_');
    if (counter == "cnt" && line.operands.empty()) {
      Value* global = take_modifier(line, "vmcnt", kNoWait);
      Value* lds = take_modifier(line, "lgkmcnt", kNoWait);
      line.modifiers.erase("expcnt");
      require_no_modifiers(line);
      call_library(builder_, "s_waitcnt", {global, lds});
      return;
    }
    const StringRef name = StringSwitch<StringRef>(counter)
                               .Case("cnt_vmcnt", "s_wait_loadcnt")
                               .Case("cnt_lgkmcnt", "s_wait_dscnt")
                               .Case("cnt_vscnt", "s_wait_storecnt")
                               .Default(line.mnemonic);
    Value* count =
        line.operands.empty() ? builder_.getInt32(0) : registers_.evaluate(line.operands.back());
    call_library(builder_, "llvm_amdgcn_" + name, {count});
  }

  void multiply(const AssemblyLine& line) {
    require_no_modifiers(line);
    if (line.operands.size() != 4) throw Unsupported("it needs four operands");
    Value* operands[] = {registers_.read(line.operands[1]), registers_.read(line.operands[2]),
                         registers_.read(line.operands[3], registers_.type_of(line.operands[0]))};
    registers_.write(line.operands[0],
                     emit_matrix_assembly(builder_, line.mnemonic, operands, options_));
  }

  // v_cmp_lt_f32 writes a mask with a bit for each lane. v_cmpx_lt_f32 writes exec too.
  void compare(const AssemblyLine& line) {
    using enum CmpInst::Predicate;
    struct Relation {
      StringLiteral name;
      CmpInst::Predicate real, with_sign = BAD_ICMP_PREDICATE, without_sign = with_sign;
    };
    constexpr Relation kRelations[] = {{"lt", FCMP_OLT, ICMP_SLT, ICMP_ULT},
                                       {"le", FCMP_OLE, ICMP_SLE, ICMP_ULE},
                                       {"gt", FCMP_OGT, ICMP_SGT, ICMP_UGT},
                                       {"ge", FCMP_OGE, ICMP_SGE, ICMP_UGE},
                                       {"eq", FCMP_OEQ, ICMP_EQ},
                                       {"ne", FCMP_UNE, ICMP_NE},
                                       {"lg", FCMP_ONE, ICMP_NE},
                                       {"neq", FCMP_UNE},
                                       {"o", FCMP_ORD},
                                       {"u", FCMP_UNO},
                                       {"nlt", FCMP_UGE},
                                       {"nle", FCMP_UGT},
                                       {"ngt", FCMP_ULE},
                                       {"nge", FCMP_ULT}};
    require_no_modifiers(line);
    SmallVector<StringRef> parts;
    line.mnemonic.split(parts, '_');
    const bool sets_exec = parts[1] == "cmpx";
    const std::size_t count = line.operands.size();
    const Relation* relation = find_if(kRelations, [&](const Relation& known) {
      return parts.size() == 4 && known.name == parts[2];
    });
    if (relation == std::end(kRelations) || count > 3 || count < (sets_exec ? 2 : 3)) {
      throw Unsupported("it is unknown");
    }
    const auto predicate = StringSwitch<CmpInst::Predicate>(parts[3])
                               .Case("f32", relation->real)
                               .Case("i32", relation->with_sign)
                               .Case("u32", relation->without_sign)
                               .Default(BAD_ICMP_PREDICATE);
    if (predicate == BAD_ICMP_PREDICATE) throw Unsupported("it is unknown");
    Type* type = parts[3] == "f32" ? builder_.getFloatTy() : builder_.getInt32Ty();
    Value* left = registers_.read(line.operands[count - 2], type);
    Value* right = registers_.read(line.operands[count - 1], type);
    Value* holds =
        builder_.CreateAnd(builder_.CreateCmp(predicate, left, right), registers_.active());
    if (count == 3 && !line.operands[0].starts_with("exec")) {
      registers_.write(line.operands[0], call_library(builder_, "llvm_amdgcn_ballot", {holds}));
    } else {
      registers_.set_active(holds);
    }
    if (sets_exec) registers_.set_active(holds);
  }

  // Null if the line has none.
  Value* take_dpp_control(AssemblyLine& line) {
    for (const auto& [name, base] : kDppControls) {
      const auto found = line.modifiers.extract(name);
      if (found.empty()) continue;
      Value* amount =
          found.mapped().empty() ? builder_.getInt32(0) : registers_.evaluate(found.mapped());
      return builder_.CreateAdd(builder_.getInt32(base), amount);
    }
    if (line.modifiers.contains("row_bcast")) {  // Its value is 15 or 31.
      return builder_.CreateAdd(builder_.getInt32(0x142),
                                builder_.CreateLShr(take_modifier(line, "row_bcast", 0), 4));
    }
    const auto quad = line.modifiers.extract("quad_perm");
    if (quad.empty()) return nullptr;
    Value* control = builder_.getInt32(0);
    unsigned shift = 0;
    for (const StringRef lane : split(quad.mapped().trim("[]"), ',')) {
      control = builder_.CreateOr(control, builder_.CreateShl(registers_.evaluate(lane), shift));
      shift += 2;
    }
    return control;
  }

  void compute(AssemblyLine& line) {
    Function* function = library_function(*builder_.GetInsertBlock()->getModule(), line.mnemonic);
    if (function == nullptr || line.operands.size() < 2) throw Unsupported("it is unknown");
    // An instruction that adds to its destination, such as v_fmac_f32, takes that last.
    std::vector<StringRef> sources(line.operands.begin() + 1, line.operands.end());
    const StringRef operation = line.mnemonic.drop_front(2).split('_').first;
    if (operation.ends_with("c")) sources.push_back(line.operands[0]);
    if (sources.size() != function->arg_size())
      throw Unsupported("it has other operands than the emulator knows");
    std::vector<Value*> arguments;
    for (const Argument& parameter : function->args()) {
      arguments.push_back(registers_.read(sources[parameter.getArgNo()], parameter.getType()));
    }
    Value* enabled = line.mnemonic.starts_with("v_") ? registers_.active() : nullptr;
    if (Value* control = take_dpp_control(line)) {
      // For historical reasons, bound_ctrl:0 and bound_ctrl:1 both set the bit.
      Value* zero_if_absent = builder_.getInt1(line.modifiers.erase("bound_ctrl") != 0);
      Value* row_mask = take_modifier(line, "row_mask", 15);
      Value* bank_mask = take_modifier(line, "bank_mask", 15);
      Value* moved = call_library(
          builder_, "move_dpp",
          {arguments[0], control, row_mask, bank_mask, zero_if_absent, registers_.active()});
      arguments[0] = builder_.CreateExtractElement(moved, std::uint64_t{0});
      enabled = builder_.CreateIsNotNull(builder_.CreateExtractElement(moved, 1));
    }
    require_no_modifiers(line);
    registers_.write(line.operands[0], call_with(builder_, function, arguments), enabled);
  }

  Builder builder_;
  const Options& options_;
  Registers registers_;
};

}  // namespace

void translate_assembly(llvm::Module& module, const Options& options) {
  for (CallInst* call : all<CallInst>(module)) {
    const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
    if (assembly == nullptr) continue;
    const std::vector<AssemblyLine> lines = parse_assembly(assembly->getAsmString());
    StringRef mnemonic = lines.empty() ? "" : lines[0].mnemonic;
    try {
      Statement statement(*call, options);
      for (const AssemblyLine& line : lines) {
        mnemonic = line.mnemonic;
        statement.translate(line);
      }
      // A wave runs in lockstep, so kernels order its lanes' accesses with a compiler barrier.
      replace(call,
              statement.finish(StringRef(assembly->getConstraintString()).contains("~{memory}")));
    } catch (const Unsupported& obstacle) {
      refuse(call, "inline assembly (" + mnemonic + "): " + obstacle.what());
    }
  }
}

}  // namespace hipemu::lower
