#include "emulator/runtime/kernels.hpp"

#include <hipemu/control.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/runtime/reports.hpp"

// The linker defines these around the section that holds every Kernel.
extern "C" {
extern const hipemu::Kernel kFirstKernel[] __asm__("__start_hipemu_kernels")
    __attribute__((weak, visibility("hidden")));
extern const hipemu::Kernel kEndOfKernels[] __asm__("__stop_hipemu_kernels")
    __attribute__((weak, visibility("hidden")));
}

namespace hipemu {
namespace {

// Where identify() wants its answer.
thread_local const Kernel** identified = nullptr;

// The values in "TN = 2, T = pair<int, int>", still separated by commas.
std::string template_arguments(std::string_view bindings) {
  std::string values;
  int depth = 0;
  bool in_value = false;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    const char letter = bindings[i];
    if (!in_value) {
      in_value = i > 0 && bindings[i - 1] == '=';
      continue;
    }
    if (std::string_view("<([{").find(letter) != std::string_view::npos) ++depth;
    if (std::string_view(">)]}").find(letter) != std::string_view::npos) --depth;
    values += letter;
    if (letter == ',' && depth == 0) {
      values += ' ';
      in_value = false;
    }
  }
  return values;
}

struct Declaration {
  std::string name, parameters;
};

// "gemm<2, float>" and "(const T *)" from "void gemm(const T *) [TN = 2, T = float]".
Declaration parse_signature(std::string text) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = text.find(kAnonymous)) != std::string::npos;) {
    text.erase(at, kAnonymous.size());
  }
  if (text.starts_with("static ")) text.erase(0, text.find(' ') + 1);
  text.erase(0, text.find(' ') + 1);
  std::string arguments;
  if (const std::size_t bindings = text.find(") ["); bindings != std::string::npos) {
    const std::string_view list = std::string_view(text).substr(bindings + 3);
    arguments = "<" + template_arguments(list.substr(0, list.size() - 1)) + ">";
    text.erase(bindings + 1);
  }
  const std::size_t open = std::min(text.find('('), text.size());
  return {text.substr(0, open) + arguments, text.substr(open)};
}

// Overloads get their parameters. Kernels that even those do not tell apart, such as static ones in
// two files, are numbered.
std::vector<std::string> distinct_names() {
  std::vector<Declaration> declarations;
  std::map<std::string, int> overloads;
  for (const Kernel& kernel : std::span<const Kernel>(+kFirstKernel, +kEndOfKernels)) {
    ++overloads[declarations.emplace_back(parse_signature(kernel.signature)).name];
  }
  std::vector<std::string> names;
  std::map<std::string, int> uses;
  for (const auto& [name, parameters] : declarations) {
    const std::string full = overloads[name] > 1 ? name + parameters : name;
    const int number = ++uses[full];
    names.push_back(number > 1 ? full + " #" + std::to_string(number) : full);
  }
  return names;
}

const std::vector<std::string>& kernel_names() {
  static const auto* const names = new std::vector<std::string>(distinct_names());
  return *names;
}

}  // namespace

const char* kernel_name(const Kernel* kernel) {
  return kernel != nullptr ? kernel_names()[kernel - kFirstKernel].c_str() : "an unnamed kernel";
}

std::vector<std::string> compiled_kernels() { return kernel_names(); }

const Kernel* identify(const Closure& closure) {
  const Kernel* kernel = nullptr;
  identified = &kernel;
  closure.run(closure.state);
  identified = nullptr;
  return kernel;
}

void enter_from_host(const Kernel& kernel) {
  if (identified == nullptr) {
    abort_with(std::string(kernel_name(&kernel)) + " is a kernel, but was called directly");
  }
  *identified = &kernel;
}

}  // namespace hipemu
