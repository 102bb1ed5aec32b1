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
  unsigned pair_stride = 0;  // For two addresses: how many elements their offsets count in.
} kForms[] = {{"ds_read2_", Memory::kLds, Action::kLoad, 1},
              {"ds_read2st64_", Memory::kLds, Action::kLoad, 64},
              {"ds_load_2addr_stride64_", Memory::kLds, Action::kLoad, 64},
              {"ds_load_2addr_", Memory::kLds, Action::kLoad, 1},
              {"ds_write2_", Memory::kLds, Action::kStore, 1},
              {"ds_write2st64_", Memory::kLds, Action::kStore, 64},
              {"ds_store_2addr_stride64_", Memory::kLds, Action::kStore, 64},
              {"ds_store_2addr_", Memory::kLds, Action::kStore, 1},
              {"ds_read_", Memory::kLds, Action::kLoad},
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
    // On an atomic, these ask for the old value.
    const auto& modifiers = line_.modifiers;
    returns_ = form_.action == Action::kAtomic &&
               (modifiers.contains("glc") || modifiers.contains("sc0") ||
                (modifiers.contains("th") && modifiers.at("th").contains("RETURN")));
    for (const StringRef policy : kCachePolicies) line_.modifiers.erase(policy);
    if (line_.modifiers.erase("lds") != 0 && form_.action == Action::kLoad)
      form_.action = Action::kLoadToLds;
    offset_ = take_offset("offset");
  }

  void translate() {
    take_registers();
    place_ = read_place();
    const StringRef ending = line_.mnemonic.drop_front(form_.start.size());
    const Width* width = find_if(kWidths, [&](const Width& known) { return known.name == ending; });
    if (form_.action != Action::kAtomic && width == std::end(kWidths))
      throw Unsupported("it is unknown");
    if (form_.pair_stride != 0) place_ = {paired("offset0", *width), paired("offset1", *width)};
    if (!line_.modifiers.empty())
      throw Unsupported("it has " + line_.modifiers.begin()->first.str());

    if (form_.action == Action::kAtomic) return update(ending);
    form_.action == Action::kLoadToLds ? load_to_lds(*width) : move(*width);
  }

 private:
  Value* take_offset(StringRef name) {
    const auto offset = line_.modifiers.extract(name);
    return offset.empty() ? builder_.getInt32(0) : registers_.evaluate(offset.mapped());
  }

  StringRef take_operand(std::size_t index) {
    if (index >= line_.operands.size()) throw Unsupported("an operand is missing");
    const StringRef operand = line_.operands[index];
    line_.operands.erase(line_.operands.begin() + index);
    return operand;
  }

  // Leaves the operands that give the place.
  void take_registers() {
    const bool in_buffer = form_.memory == Memory::kBuffer;
    if (form_.action == Action::kLoadToLds) {
      // Older assemblers want a register for the data, and ignore it.
      if (in_buffer && line_.operands.size() == 4) take_operand(0);
    } else if (in_buffer || form_.action == Action::kLoad) {
      result_ = take_operand(0);
      data_ = {result_};
    } else {
      // Outside a buffer, the address comes between the result and the data.
      if (returns_) result_ = take_operand(0);
      data_ = {take_operand(1)};
      if (form_.pair_stride != 0) data_.push_back(take_operand(1));
    }
  }

  Value* paired(StringRef offset, const Width& width) {
    return builder_.CreatePtrAdd(
        place_[0], builder_.CreateMul(take_offset(offset),
                                      builder_.getInt32(form_.pair_stride * width.bytes)));
  }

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
    const char* where = form_.memory == Memory::kBuffer ? "_buffer"
                        : form_.pair_stride != 0        ? "_pair"
                                                        : "_address";
    return call_library(builder_, action + where, arguments);
  }

  Value* counter() {
    return builder_.getInt32(form_.memory == Memory::kLds ? kLdsCounter : kGlobalCounter);
  }

  Type* type_of(unsigned bytes) {
    if (bytes < 4) return builder_.getIntNTy(8 * bytes);
    return FixedVectorType::get(builder_.getInt32Ty(), bytes / 4);
  }

  void move(const Width& width) {
    const unsigned bytes = form_.pair_stride != 0 ? 2 * width.bytes : width.bytes;
    Type* type = type_of(bytes);
    Value* data = temporary(builder_, type);
    builder_.CreateStore(Constant::getNullValue(type), data);
    const bool loads = form_.action == Action::kLoad;
    for (unsigned i = 0; !loads && i < data_.size(); ++i) {
      builder_.CreateStore(reinterpret(builder_, registers_.read(data_[i]), type_of(width.bytes)),
                           builder_.CreatePtrAdd(data, builder_.getInt32(i * width.bytes)));
    }
    Value* ticket =
        call(loads ? "load_from" : "store_to", {data, builder_.getInt32(bytes), counter()});
    if (!loads) return;
    Value* value = builder_.CreateLoad(type, data);
    if (width.is_signed) value = builder_.CreateSExt(value, builder_.getInt32Ty());
    if (width.transposed_bits != 0) {
      value = call_library(builder_, "transpose_rows",
                           {value, builder_.getInt32(width.transposed_bits)});
    }
    registers_.write(result_, value, registers_.active(), ticket);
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
    Type* type = builder_.getInt32Ty();
    Value* data = temporary(builder_, type);
    builder_.CreateStore(registers_.read(data_[0], type), data);
    Value* ticket = call("update", {combine, data, builder_.getInt1(returns_)});
    if (returns_)
      registers_.write(result_, builder_.CreateLoad(type, data), registers_.active(), ticket);
  }

  Builder& builder_;
  Registers& registers_;
  AssemblyLine line_;
  Form form_;
  Value* offset_;
  bool returns_;
  StringRef result_;
  std::vector<StringRef> data_;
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
