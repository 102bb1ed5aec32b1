// When a program starts, the code of clang's host pass registers each kernel and variable: the
// address that host code has for it, and its symbol in the device pass.
#include "emulator/runtime/kernels.hpp"

#include <hipemu/control.h>
#include <hipemu/probes.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emulator/runtime/host.hpp"
#include "emulator/runtime/reports.hpp"

// The linker defines these around the sections that hold every Module and ProbedFunction.
extern "C" {
extern const hipemu::Module kFirstModule[] __asm__("__start_hipemu_modules")
    __attribute__((weak, visibility("hidden")));
extern const hipemu::Module kEndOfModules[] __asm__("__stop_hipemu_modules")
    __attribute__((weak, visibility("hidden")));
extern const hipemu::ProbedFunction kFirstProbed[] __asm__("__start_hipemu_probes")
    __attribute__((weak, visibility("hidden")));
extern const hipemu::ProbedFunction kEndOfProbed[] __asm__("__stop_hipemu_probes")
    __attribute__((weak, visibility("hidden")));
}

namespace hipemu {
namespace {

struct Registry {
  std::unordered_map<const void*, const Kernel*> kernels;
  std::unordered_map<const void*, const Variable*> variables;
  std::vector<const Kernel*> in_order;
  /// Made when one is first asked for, by when all kernels are known.
  std::unordered_map<const Kernel*, std::string> names;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

template <class Item>
const Item* find_symbol(const Item* items, std::size_t count, std::string_view symbol) {
  const Item* found =
      std::find_if(items, items + count, [&](const Item& item) { return item.symbol == symbol; });
  return found != items + count ? found : nullptr;
}

const Variable* find_in(void* module, std::string_view symbol) {
  const auto& own = *static_cast<const Module*>(module);
  return find_symbol(own.variables, own.variable_count, symbol);
}

// Overloads get their parameters. Kernels that even those do not tell apart, such as static ones in
// two files, are numbered.
void name_kernels(Registry& known) {
  std::map<std::string, int> overloads, uses;
  for (const Kernel* kernel : known.in_order) ++overloads[kernel->name];
  for (const Kernel* kernel : known.in_order) {
    const std::string name = kernel->name;
    const std::string full = overloads[name] > 1 ? name + kernel->parameters : name;
    const int number = ++uses[full];
    known.names.try_emplace(kernel, number > 1 ? full + " #" + std::to_string(number) : full);
  }
}

template <class Map>
typename Map::mapped_type look_up(const Map& map, const void* handle) {
  const auto found = map.find(handle);
  return found != map.end() ? found->second : nullptr;
}

}  // namespace

std::span<const Module> modules() { return {+kFirstModule, +kEndOfModules}; }

std::span<const ProbedFunction> probed_functions() { return {+kFirstProbed, +kEndOfProbed}; }

const Kernel* find_kernel(const void* handle) { return look_up(registry().kernels, handle); }

const Variable* find_variable(const void* handle) { return look_up(registry().variables, handle); }

const char* kernel_name(const Kernel* kernel) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!registry().names.contains(kernel)) name_kernels(registry());
  return registry().names.at(kernel).c_str();
}

std::vector<std::string> compiled_kernels() {
  std::vector<std::string> names;
  for (const Kernel* kernel : registry().in_order) names.emplace_back(kernel_name(kernel));
  return names;
}

}  // namespace hipemu

extern "C" {

/// Where the GPU's code would be, the host pass was given its module's id.
const void* __hipRegisterFatBinary(const void* wrapper) {
  struct Wrapper {
    std::uint32_t magic, version;
    const char* id;
  };
  const char* id = static_cast<const Wrapper*>(wrapper)->id;
  for (const hipemu::Module& module : hipemu::modules()) {
    if (std::strncmp(module.id, id, std::strlen(module.id)) == 0) return &module;
  }
  hipemu::abort_with("an object file was compiled for a GPU, and not for the emulator");
}

void __hipUnregisterFatBinary(void* /*module*/) {}

// A kernel that only the host pass has seen stays unknown, and fails to launch, as in HIP.
void __hipRegisterFunction(void* module, const void* handle, char* /*name*/, const char* symbol) {
  const auto& own = *static_cast<const hipemu::Module*>(module);
  const hipemu::Kernel* kernel = hipemu::find_symbol(own.kernels, own.kernel_count, symbol);
  if (kernel != nullptr && hipemu::registry().kernels.emplace(handle, kernel).second) {
    hipemu::registry().in_order.push_back(kernel);
  }
}

void __hipRegisterVar(void* module, void* handle, char* /*name*/, const char* symbol) {
  if (const hipemu::Variable* variable = hipemu::find_in(module, symbol)) {
    hipemu::registry().variables.emplace(handle, variable);
  }
}

// Both sides reach a __managed__ variable through a pointer.
void __hipRegisterManagedVar(void* module, void** host_pointer, void* value, const char* symbol) {
  *host_pointer = value;
  if (const hipemu::Variable* pointer = hipemu::find_in(module, symbol)) {
    *static_cast<void**>(pointer->address) = value;
  }
}
}
