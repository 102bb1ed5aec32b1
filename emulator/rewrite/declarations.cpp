// __global__ functions and __shared__ variables announce themselves to the runtime.
#include <vector>

#include "emulator/rewrite/source.hpp"

namespace hipemu {
namespace {

bool is_attribute(const Source& source, std::size_t index) {
  return source.is_any(index, {"__attribute__", "alignas", "_Alignas", "__declspec"});
}

std::size_t declaration_start(const Source& source, std::size_t index) {
  while (index > 0 && !source.is_any(index - 1, {";", "{", "}"})) {
    const bool ends_label =
        source[index - 1] == ":" && source[index - 2] != ":" && source[index] != ":";
    if (ends_label) break;
    index = source.is_any(index - 1, {")", "]"}) ? source.at(index - 1).partner : index - 1;
  }
  return index;
}

struct Declarator {
  std::size_t name = 0;
  std::size_t end = 0;  // Just past the name and its array bounds.
};

std::vector<Declarator> declarators(const Source& source, std::size_t first, std::size_t end) {
  std::vector<Declarator> found(1);
  int angles = 0;
  for (std::size_t i = first; i < end; i = source.skip(i)) {
    if (is_attribute(source, i) || source.spells(i, "<<") || source.spells(i, "<=")) {
      ++i;
    } else if (source[i] == "<") {
      ++angles;
    } else if (source[i] == ">") {
      angles = std::max(angles - 1, 0);
    } else if (angles == 0 && source[i] == ",") {
      found.emplace_back();
    } else if (source.is_name(i) && source[i] != "__shared__") {
      found.back() = {i, i + 1};
    } else if (source[i] == "[" && found.back().end == i) {
      found.back().end = source.skip(i);
    }
  }
  return found;
}

std::string announcement(std::string_view variable, bool at_namespace_scope) {
  const std::string name(variable);
  const std::string array =
      "__builtin_addressof(" + name + "), sizeof(" + name + "), \"" + name + '"';
  if (!at_namespace_scope) return " ::hipemu::use_lds(" + array + ");";
  return " [[maybe_unused]] static const bool hipemu_lds_" + name +
         " = ::hipemu::declare_lds([] { return ::hipemu::LdsArray{" + array + "}; });";
}

void rewrite_variable(Source& source, std::size_t keyword, bool sanitize) {
  const std::size_t first = declaration_start(source, keyword);
  const std::size_t end = source.find(keyword, {";"});
  const std::vector<Declarator> variables = declarators(source, first, end);
  if (source[end] != ";" || variables.back().name == 0) {
    source.reject(keyword, "the emulator cannot follow this __shared__ declaration");
  }
  const bool is_dynamic = source.find(first, {"extern", ";"}) < end;

  // HIP's __shared__ is an attribute, so it may stand where a storage class may not.
  std::size_t specifiers = first;
  while (is_attribute(source, specifiers) || source.is_any(specifiers, {"[", "__shared__"})) {
    specifiers = source.skip(specifiers + (is_attribute(source, specifiers) ? 1 : 0));
  }
  source.replace(keyword, keyword + 1, "");
  if (sanitize && !is_dynamic && !source.at(keyword).at_namespace_scope) {
    source.insert_before(first, "::hipemu::begin_lds(); ");
  }
  if (is_dynamic) {
    source.insert_after(source.find(first, {"extern"}), " __thread");
  } else {
    source.insert_before(specifiers, "thread_local ");
  }
  for (const Declarator& variable : variables) {
    if (is_dynamic) {
      source.insert_after(variable.end - 1, " __asm__(\"hipemu_dynamic_lds\")");
      continue;
    }
    source.insert_after(variable.end - 1, sanitize ? " __attribute__((aligned(65536)))"
                                                   : " __attribute__((aligned(64)))");
    source.insert_after(end,
                        announcement(source[variable.name], source.at(keyword).at_namespace_scope));
  }
}

}  // namespace

void rewrite_attributes(Source& source) {
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] != "__attribute__" || source.at(i).in_system_header) continue;
    for (std::size_t item = i + 3; item < source.at(i + 2).partner; item = source.skip(item)) {
      // A CPU has one address space, and the sanitizer sees no other. The rest tune registers.
      if (source[item] == "address_space" || source[item].starts_with("amdgpu_")) {
        source.replace(item, source[item + 1] == "(" ? source.skip(item + 1) : item + 1, "");
      }
      if (source[item] == "shared")
        source.reject(item, "the emulator needs this written as __shared__");
    }
  }
}

void rewrite_shared(Source& source, bool sanitize) {
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] == "__shared__") rewrite_variable(source, i, sanitize);
  }
}

void rewrite_kernels(Source& source) {
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (source[i] == "__launch_bounds__") source.replace(i, source.skip(i + 1), "");
    // In HIP this is a keyword. In the C++ library it is the name of an attribute.
    if (source[i] == "__noinline__" && !source.is_any(i - 1, {"(", ",", ":"})) {
      source.replace(i, i + 1, "__attribute__((noinline))");
    }
    if (source[i] != "__global__") continue;
    source.replace(i, i + 1, "");
    const std::size_t body = source.find(i, {"{", ";"});
    if (source[body] != "{") continue;
    const std::size_t bounds =
        source.find(declaration_start(source, i), {"__launch_bounds__", "{"});
    const std::string most_threads =
        bounds < body ? "::hipemu::launch_bound" + source.join(bounds + 1, source.skip(bounds + 1))
                      : "~0U";
    source.insert_after(body,
                        " __attribute__((used, retain, section(\"hipemu_kernels\"))) static"
                        " ::hipemu::Kernel hipemu_kernel = {__PRETTY_FUNCTION__};"
                        " if (!::hipemu::enter_kernel(hipemu_kernel, " +
                            most_threads + ")) return;");
  }
}

}  // namespace hipemu
