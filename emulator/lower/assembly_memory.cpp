#include "emulator/lower/assembly_memory.hpp"

namespace hipemu::lower {
namespace {

enum class Memory { kLds, kGlobal, kBuffer };
enum class Action { kLoad, kStore, kLoadToLds, kAtomic };

// How a mnemonic starts. The first match counts.
constexpr struct Form {
  StringLiteral start;
  Memory memory;
  Action action;
} kForms[] = {{"ds_read_", Memory::kLds, Action::kLoad},
              {"ds_load_", Memory::kLds, Action::kLoad},
              {"ds_write_", Memory::kLds, Action::kStore},
              {"ds_store_", Memory::kLds, Action::kStore},
              {"global_load_lds_", Memory::kGlobal, Action::kLoadToLds},
              {"global_load_", Memory::kGlobal, Action::kLoad},
              {"global_store_", Memory::kGlobal, Action::kStore},
              {"global_atomic_", Memory::kGlobal, Action::kAtomic},
              {"flat_load_", Memory::kGlobal, Action::kLoad},
              {"flat_store_", Memory::kGlobal, Action::kStore},
              {"flat_atomic_", Memory::kGlobal, Action::kAtomic},
              {"buffer_load_", Memory::kBuffer, Action::kLoad},
              {"buffer_store_", Memory::kBuffer, Action::kStore},
              {"buffer_atomic_", Memory::kBuffer, Action::kAtomic}};

// How it ends.
constexpr struct Width {
  StringLiteral name;
  unsigned bytes;
  bool is_signed = false;
  unsigned transposed_bits = 0;
} kWidths[] = {{"ubyte", 1},
               {"u8", 1},
               {"byte", 1},
               {"b8", 1},
               {"sbyte", 1, true},
               {"i8", 1, true},
               {"ushort", 2},
               {"u16", 2},
               {"short", 2},
               {"b16", 2},
               {"sshort", 2, true},
               {"i16", 2, true},
               {"dword", 4},
               {"b32", 4},
               {"dwordx2", 8},
               {"b64", 8},
               {"dwordx3", 12},
               {"b96", 12},
               {"dwordx4", 16},
               {"b128", 16},
               {"b64_tr_b16", 8, false, 16},
               {"b64_tr_b8", 8, false, 8},
               {"b64_tr_b4", 8, false, 4}};

// These choose among caches, which the emulator does not have.
constexpr StringLiteral kCachePolicies[] = {"glc", "slc", "dlc", "nt",   "sc0",
                                            "sc1", "scc", "th",  "scope"};

class Access {
 public:
  Access(Builder& builder, Registers& registers, AssemblyLine line, const Form& form)
      : builder_(builder), registers_(registers), line_(std::move(line)), form_(form) {
    for (const StringRef policy : kCachePolicies) line_.modifiers.erase(policy);
    if (line_.modifiers.erase("lds") != 0 && form_.action == Action::kLoad)
      form_.action = Action::kLoadToLds;
    const auto offset = line_.modifiers.extract("offset");
    offset_ = offset.empty() ? builder.getInt32(0) : registers.evaluate(offset.mapped());
  }

  void translate() {
    // The data comes first, except that a store or an atomic outside a buffer has its address
    // there.
    const bool data_is_second = form_.memory != Memory::kBuffer && form_.action != Action::kLoad;
    // Older assemblers want a register for the data of a buffer load to LDS, and ignore it.
    const bool has_data = form_.action != Action::kLoadToLds ||
                          (form_.memory == Memory::kBuffer && line_.operands.size() == 4);
    if (has_data && line_.operands.size() < 2) throw Unsupported("an operand is missing");
    if (has_data) {
      const auto data = line_.operands.begin() + (data_is_second ? 1 : 0);
      data_ = *data;
      line_.operands.erase(data);
    }
    place_ = read_place();
    if (!line_.modifiers.empty())
      throw Unsupported("it has " + line_.modifiers.begin()->first.str());

    const StringRef ending = line_.mnemonic.drop_front(form_.start.size());
    if (form_.action == Action::kAtomic) return update(ending);
    const Width* width = find_if(kWidths, [&](const Width& known) { return known.name == ending; });
    if (width == std::end(kWidths)) throw Unsupported("it is unknown");
    form_.action == Action::kLoadToLds ? load_to_lds(*width) : move(*width);
  }

 private:
  Value* word(std::size_t index) {
    return registers_.read(line_.operands[index], builder_.getInt32Ty());
  }

  // The arguments with which the library's functions for this memory take a place in it.
  std::vector<Value*> read_place() {
    const std::vector<StringRef>& operands = line_.operands;
    if (form_.memory == Memory::kLds && operands.size() == 1) {
      Value* offset = builder_.CreateAdd(word(0), offset_);
      return {builder_.CreateIntToPtr(offset, builder_.getPtrTy(kLdsSpace))};
    }
    if (form_.memory == Memory::kBuffer && operands.size() == 3) {
      Value* own = line_.modifiers.erase("offen") != 0 ? word(0) : builder_.getInt32(0);
      return {registers_.read(operands[1]), builder_.CreateAdd(own, offset_),
              operands[2] == "null" ? builder_.getInt32(0) : word(2)};
    }
    if (form_.memory != Memory::kGlobal || operands.empty() || operands.size() > 2) {
      throw Unsupported("it has other operands than the emulator knows");
    }
    // A whole address, or a 32-bit offset and then a base.
    const bool has_base = operands.size() == 2 && operands[1] != "off";
    Value* address = registers_.read(operands[has_base ? 1 : 0], builder_.getPtrTy());
    if (has_base)
      address = builder_.CreatePtrAdd(address, builder_.CreateZExt(word(0), builder_.getInt64Ty()));
    return {builder_.CreatePtrAdd(address, offset_)};
  }

  Value* call(const Twine& action, std::vector<Value*> arguments) {
    append_range(arguments, place_);
    arguments.push_back(registers_.active());
    return call_library(
        builder_, action + (form_.memory == Memory::kBuffer ? "_buffer" : "_address"), arguments);
  }

  Value* counter() {
    return builder_.getInt32(form_.memory == Memory::kLds ? kLdsCounter : kGlobalCounter);
  }

  void move(const Width& width) {
    Type* type = width.bytes < 4 ? static_cast<Type*>(builder_.getIntNTy(8 * width.bytes))
                                 : FixedVectorType::get(builder_.getInt32Ty(), width.bytes / 4);
    Value* data = temporary(builder_, type);
    const bool loads = form_.action == Action::kLoad;
    builder_.CreateStore(
        loads ? Constant::getNullValue(type) : reinterpret(builder_, registers_.read(data_), type),
        data);
    Value* ticket =
        call(loads ? "load_from" : "store_to", {data, builder_.getInt32(width.bytes), counter()});
    if (!loads) return;
    Value* value = builder_.CreateLoad(type, data);
    if (width.is_signed) value = builder_.CreateSExt(value, builder_.getInt32Ty());
    if (width.transposed_bits != 0) {
      value = call_library(builder_, "transpose_rows",
                           {value, builder_.getInt32(width.transposed_bits)});
    }
    registers_.write(data_, value, registers_.active(), ticket);
  }

  void load_to_lds(const Width& width) {
    if (width.is_signed) throw Unsupported("it is unknown");
    Value* to = builder_.CreateAdd(registers_.read("m0"), offset_);
    call("load_to_lds_from", {to, builder_.getInt32(width.bytes)});
  }

  void update(StringRef operation) {
    Function* combine =
        library_function(*builder_.GetInsertBlock()->getModule(), "atomic_" + operation);
    if (combine == nullptr) throw Unsupported("it is unknown");
    call("update", {combine, registers_.read(data_, builder_.getInt32Ty())});
  }

  Builder& builder_;
  Registers& registers_;
  AssemblyLine line_;
  Form form_;
  Value* offset_;
  StringRef data_;
  std::vector<Value*> place_;
};

}  // namespace

void translate_memory_instruction(Builder& builder, Registers& registers, AssemblyLine line) {
  const Form* form =
      find_if(kForms, [&](const Form& known) { return line.mnemonic.starts_with(known.start); });
  if (form == std::end(kForms)) throw Unsupported("it is unknown");
  Access(builder, registers, std::move(line), *form).translate();
}

}  // namespace hipemu::lower
