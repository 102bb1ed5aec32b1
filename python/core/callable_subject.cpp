#include "python/core/callable_subject.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/interrupt.hpp"
#include "harness/verdict/judge.hpp"
#include "vectors/layouts.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

// `codes` is the operand's floating-point type, if it has one.
std::string element_name(ElementType stored, const FloatType* codes) {
  if (codes != nullptr && codes->bits >= 8) return std::string(codes->name);
  if (stored == ElementType::kHalf) return "f16";
  if (stored == ElementType::kF32) return "f32";
  return stored == ElementType::kU32 ? "u32" : "u8";
}

// Does nothing for an operand that the formats do not have.
void add_operand(std::vector<Buffer>& buffers, const Problem& problem, Operand operand,
                 std::span<const std::uint8_t> content, std::int64_t stride = 0) {
  if (content.empty()) return;
  const ArraySpec spec = operand == Operand::kWRef ? ArraySpec{ElementType::kU8, {problem.shape.n}}
                                                   : problem.spec(operand);
  const FloatType* codes = nullptr;
  if (operand == Operand::kA) codes = problem.activations;
  if (operand == Operand::kW) codes = problem.weights->codes;
  buffers.push_back({std::string(name_of(operand)), element_name(spec.type, codes), spec.dims,
                     stride, guard_word(codes), nb::bytes(content.data(), content.size())});
}

}  // namespace

CallableSubject::CallableSubject(SubjectInfo info, nb::object launcher)
    : info_(std::move(info)), launcher_(std::move(launcher)) {
  std::fegetenv(&callers_arithmetic_);
  std::fesetenv(FE_DFL_ENV);
}

CallableSubject::~CallableSubject() { std::fesetenv(&callers_arithmetic_); }

template <class... Arguments>
nb::object CallableSubject::call(const char* method, Arguments&&... arguments) {
  const auto take_back_arithmetic = [&] {
    std::fegetenv(&callers_arithmetic_);
    std::fesetenv(FE_DFL_ENV);
  };
  std::fesetenv(&callers_arithmetic_);
  try {
    nb::object result = launcher_.attr(method)(std::forward<Arguments>(arguments)...);
    take_back_arithmetic();
    return result;
  } catch (const nb::python_error& error) {
    take_back_arithmetic();
    // The launcher turns the callable's exceptions into outcomes, so this one is the device's.
    if (error.matches(PyExc_Exception))
      fail("cannot launch: {}", split(nb::str(error.value()).c_str(), '\n').front());
    interruption_ = std::current_exception();
    throw Interrupted();
  }
}

void CallableSubject::use_weights(const Operands& operands) {
  operands_ = &operands;
  std::vector<Buffer> weights;
  add_operand(weights, operands, Operand::kW,
              find_layout(info_.configurations.front().layout).arrange(operands));
  add_operand(weights, operands, Operand::kWScale, operands[Operand::kWScale]);
  add_operand(weights, operands, Operand::kWRef, fold_references(operands));
  call("use_weights", std::move(weights));
}

Observation CallableSubject::launch(const Launch& launch) {
  Problem problem = *operands_;
  problem.shape.m = launch.m;
  std::vector<Buffer> activations;
  add_operand(activations, problem, Operand::kA, launch.a, launch.lda);
  add_operand(activations, problem, Operand::kAScale, launch.a_scale);

  const FloatType& type = find_output_type(launch.kernel->output);
  std::vector<std::uint16_t>& words = outputs_.at(launch.slot);
  words.assign(launch.m * launch.ldc, launch.conditions.poisoned_output ? poison_word(type) : 0);
  const std::size_t size = words.size() * sizeof(words[0]);
  Buffer out{"c",        std::string(type.name), {launch.m, problem.shape.n},
             launch.ldc, poison_word(type),      nb::bytes(words.data(), size)};

  std::vector<std::string> zeroed_guards;
  for (const Operand operand : kOperands) {
    if (launch.conditions.zeroed_guards[static_cast<std::size_t>(operand)])
      zeroed_guards.emplace_back(name_of(operand));
  }

  auto [outcome, message, damage, output] =
      nb::cast<std::tuple<Outcome, std::string, std::vector<Damage>, nb::bytes>>(
          call("launch", std::move(activations), std::move(out), zeroed_guards,
               launch.conditions.late_inputs));
  if (outcome == Outcome::kRan) {
    if (output.size() != size) fail("the launcher gave {} bytes for {}", output.size(), size);
    std::memcpy(words.data(), output.c_str(), size);
  }
  return {{outcome, std::move(message), std::move(damage)}, words};
}

void CallableSubject::rethrow_interruption() const {
  if (interruption_) std::rethrow_exception(interruption_);
}

}  // namespace gemmgate::python
