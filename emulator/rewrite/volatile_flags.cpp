// Kernels use volatile integers as flags, in place of relaxed atomics, and the sanitizer's hooks
// cannot tell a volatile access from a plain one. So these accesses become calls of their own.
//
// Volatile is used for data too, and for counters that should have been atomic, whose races must
// still be found. So a load counts as a flag's only in a function that waits in a loop, or in one
// that it calls. A store counts only in a kernel that has such a loop, or atomics.
#include <algorithm>

#include "emulator/rewrite/module.hpp"
#include "emulator/rewrite/rewrite.hpp"

namespace hipemu {
namespace {

constexpr std::string_view kLoopPoll = "@_ZN6hipemu9loop_poll";
constexpr std::string_view kAtomic = "@_ZN6hipemu6atomicE";
constexpr std::string_view kFlagTypes[] = {"i8", "i16", "i32", "i64"};

// Turns "%1 = load volatile i32, ptr %0, align 4, !dbg !7, !tbaa !8" into
// "%1 = call i32 @hipemu_load_flag_i32(ptr %0), !dbg !7", and a store likewise.
std::string as_call(std::string_view line, bool is_load) {
  const std::string_view operation = is_load ? " load volatile " : " store volatile ";
  const std::size_t start = line.find(operation);
  const std::size_t end = line.rfind(", align ");
  if (start == line.npos || end == line.npos || line.find("addrspace") != line.npos) return "";
  std::string_view operands = line.substr(0, end).substr(start + operation.size());
  const std::string type(operands.substr(0, operands.find_first_of(", ")));
  if (std::ranges::count(kFlagTypes, type) == 0) return "";
  operands.remove_prefix(type.size() + (is_load ? 2 : 0));

  std::string call(line.substr(0, start));
  call += is_load ? " call " + type + " @hipemu_load_flag_" + type + "("
                  : " call void @hipemu_store_flag_" + type + "(" + type + " zeroext";
  call.append(operands).push_back(')');
  if (const std::size_t debug = line.find(", !dbg "); debug != line.npos) {
    call += line.substr(debug, line.find(',', debug + 1) - debug);
  }
  return call;
}

std::string declarations() {
  std::string text;
  for (const std::string_view type : kFlagTypes) {
    text.append("declare ").append(type).append(" @hipemu_load_flag_").append(type);
    text.append("(ptr) nounwind nomerge\ndeclare void @hipemu_store_flag_").append(type);
    text.append("(").append(type).append(" zeroext, ptr) nounwind nomerge\n");
  }
  return text;
}

}  // namespace

std::string mark_volatile_flags(std::string_view text) {
  const Module module(text);
  std::vector<std::string_view> waiting, synchronizing;
  for (const Item& item : module.items()) {
    if (item.refers_to(kLoopPoll)) waiting.push_back(item.name);
    if (item.refers_to(kLoopPoll) || item.refers_to(kAtomic)) synchronizing.push_back(item.name);
  }
  const Symbols may_load = module.reachable(waiting);
  Symbols may_store;
  for (const Item& item : module.items()) {
    if (!item.is_kernel()) continue;
    Symbols called = module.reachable({item.name});
    if (std::ranges::any_of(synchronizing, [&](auto name) { return called.contains(name); })) {
      may_store.merge(called);
    }
  }

  std::string result;
  for (const Item& item : module.items()) {
    const bool loads = item.is_function && may_load.contains(item.name);
    const bool stores = item.is_function && may_store.contains(item.name);
    for (std::string_view rest = item.text; !rest.empty();) {
      const std::string_view line = take_line(rest);
      std::string call = loads ? as_call(line, true) : "";
      if (stores && call.empty()) call = as_call(line, false);
      result.append(call.empty() ? line : call).push_back('\n');
    }
  }
  return result + declarations();
}

}  // namespace hipemu
