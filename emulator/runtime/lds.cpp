#include "emulator/runtime/lds.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/observer.hpp"

// Every `extern __shared__` array is rewritten to this symbol. The second half absorbs overruns.
extern "C" {
alignas(hipemu::kLdsBytes) __thread unsigned char hipemu_dynamic_lds[2 * hipemu::kLdsBytes];
}

namespace hipemu {
namespace {

std::vector<LdsArray (*)()>& namespace_scope_arrays() {
  static std::vector<LdsArray (*)()> arrays;
  return arrays;
}

void add(Block& block, const LdsArray& array) {
  if (std::ranges::find(block.lds_in_use, array.begin) != block.lds_in_use.end()) return;
  block.lds_in_use.push_back(array.begin);
  std::memset(const_cast<void*>(array.begin), unwritten_byte(), array.bytes);
  if (block.observer) block.observer->add_lds(array);
}

}  // namespace

void reset_lds(Block& block) {
  block.lds_in_use.clear();
  add(block, {hipemu_dynamic_lds, block.grid->shape.dynamic_lds, "extern __shared__"});
  for (const auto locate : namespace_scope_arrays()) add(block, locate());
}

void use_lds(const volatile void* begin, std::size_t bytes, const char* name) {
  Lane& lane = this_lane();
  lane.declares_lds = false;
  add(*lane.wave->block, {begin, bytes, name});
}

void begin_lds() { this_lane().declares_lds = true; }

bool declare_lds(LdsArray (*locate)()) {
  namespace_scope_arrays().push_back(locate);
  return true;
}

}  // namespace hipemu
