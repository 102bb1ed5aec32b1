// Stands in for pybind11, so that a file with Python bindings builds without Python. The bindings
// compile and never run: every class is one that takes anything, and throws if it is asked for a
// value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the names are pybind11's.
namespace pybind11 {

using ssize_t = std::ptrdiff_t;
using size_t = std::size_t;

[[noreturn]] inline void need_python() {
  throw std::runtime_error("this code needs Python, which a gemmgate plug-in does not have");
}

#define GEMMGATE_TAKES_ANYTHING(name)        \
  template <class... Named, class... Values> \
  object name(const Values&...) const {      \
    return {};                               \
  }

struct object {
  object() = default;
  template <class... Values>
  object(const Values&...) {}

  // clang-format off
  GEMMGATE_TAKES_ANYTHING(operator()) GEMMGATE_TAKES_ANYTHING(attr) GEMMGATE_TAKES_ANYTHING(doc)
  GEMMGATE_TAKES_ANYTHING(def) GEMMGATE_TAKES_ANYTHING(def_static) GEMMGATE_TAKES_ANYTHING(def_submodule)
  GEMMGATE_TAKES_ANYTHING(def_readwrite) GEMMGATE_TAKES_ANYTHING(def_readonly)
  GEMMGATE_TAKES_ANYTHING(def_property) GEMMGATE_TAKES_ANYTHING(def_property_readonly)
  GEMMGATE_TAKES_ANYTHING(value) GEMMGATE_TAKES_ANYTHING(export_values) GEMMGATE_TAKES_ANYTHING(append)
  GEMMGATE_TAKES_ANYTHING(noconvert) GEMMGATE_TAKES_ANYTHING(none) GEMMGATE_TAKES_ANYTHING(add_object)
      // clang-format on

      template <class Key>
      object operator[](const Key&) const {
    return {};
  }
  template <class Value>
  Value cast() const {
    need_python();
  }
  bool is_none() const { need_python(); }
  std::size_t size() const { need_python(); }
  const object* begin() const { need_python(); }
  const object* end() const { need_python(); }
  static object import(const char*) { need_python(); }
};

#undef GEMMGATE_TAKES_ANYTHING

// Each is a type of its own, so that overloads on them still differ.
#define GEMMGATE_KIND_OF_OBJECT(name) \
  struct name : object {              \
    using object::object;             \
  };
#define GEMMGATE_TEMPLATE_OF_OBJECT(name) \
  template <class...>                     \
  GEMMGATE_KIND_OF_OBJECT(name)
// clang-format off
GEMMGATE_KIND_OF_OBJECT(handle) GEMMGATE_KIND_OF_OBJECT(module_) GEMMGATE_KIND_OF_OBJECT(none)
GEMMGATE_KIND_OF_OBJECT(tuple) GEMMGATE_KIND_OF_OBJECT(list) GEMMGATE_KIND_OF_OBJECT(dict)
GEMMGATE_KIND_OF_OBJECT(str) GEMMGATE_KIND_OF_OBJECT(bytes) GEMMGATE_KIND_OF_OBJECT(int_)
GEMMGATE_KIND_OF_OBJECT(float_) GEMMGATE_KIND_OF_OBJECT(bool_) GEMMGATE_KIND_OF_OBJECT(function)
GEMMGATE_KIND_OF_OBJECT(capsule) GEMMGATE_KIND_OF_OBJECT(args) GEMMGATE_KIND_OF_OBJECT(kwargs)
GEMMGATE_KIND_OF_OBJECT(arg) GEMMGATE_KIND_OF_OBJECT(arg_v) GEMMGATE_KIND_OF_OBJECT(kw_only)
GEMMGATE_KIND_OF_OBJECT(pos_only) GEMMGATE_KIND_OF_OBJECT(arithmetic)
GEMMGATE_KIND_OF_OBJECT(module_local) GEMMGATE_KIND_OF_OBJECT(mod_gil_not_used)
GEMMGATE_KIND_OF_OBJECT(gil_scoped_release) GEMMGATE_KIND_OF_OBJECT(gil_scoped_acquire)
GEMMGATE_TEMPLATE_OF_OBJECT(class_) GEMMGATE_TEMPLATE_OF_OBJECT(enum_)
GEMMGATE_TEMPLATE_OF_OBJECT(call_guard)
using module = module_;
// clang-format on
#undef GEMMGATE_TEMPLATE_OF_OBJECT
#undef GEMMGATE_KIND_OF_OBJECT

enum class return_value_policy : std::uint8_t {
  automatic,
  automatic_reference,
  take_ownership,
  copy,
  move,
  reference,
  reference_internal
};

struct value_error : std::runtime_error {
  using runtime_error::runtime_error;
};
struct type_error : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Named, class... Values>
object init(const Values&...) {
  return {};
}
template <class... Values>
tuple make_tuple(const Values&...) {
  return {};
}
template <class, class>
void implicitly_convertible() {}
template <class Value = object>
Value cast(const object&) {
  need_python();
}
template <class>
bool isinstance(const object&) {
  need_python();
}
inline bool hasattr(const object&, const char*) { need_python(); }
inline std::size_t len(const object&) { need_python(); }

template <class... Parameters>
struct OverloadCast {
  template <class Result>
  constexpr auto operator()(Result (*function)(Parameters...)) const {
    return function;
  }
  template <class Result, class Class>
  constexpr auto operator()(Result (Class::*method)(Parameters...)) const {
    return method;
  }
};
template <class... Parameters>
inline constexpr OverloadCast<Parameters...> overload_cast;

inline namespace literals {
inline arg operator""_a(const char*, std::size_t) { return {}; }
}  // namespace literals

}  // namespace pybind11
// NOLINTEND(readability-identifier-naming)

#define GEMMGATE_JOIN_EXPANDED(left, right) left##right
#define GEMMGATE_JOIN(left, right) GEMMGATE_JOIN_EXPANDED(left, right)
/// The head of a function that nothing calls.
#define GEMMGATE_BINDINGS(Type, variable)                        \
  [[maybe_unused]] static void GEMMGATE_JOIN(gemmgate_bindings_, \
                                             __COUNTER__)([[maybe_unused]] Type & variable)

#define PYBIND11_MODULE(name, variable, ...) GEMMGATE_BINDINGS(::pybind11::module_, variable)
