#include "python/core/callable_subject.hpp"

#include "base/interrupt.hpp"
#include "harness/worker/arranged_operands.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

OperandBytes copy_of(const ArrangedOperands& arranged) {
  return copy_operands([&](Operand operand) { return arranged.bytes(operand); });
}

bool has_placement(const Launch& launch, Placement::Kind kind) {
  return std::ranges::count(launch.placements, kind, &Placement::kind) > 0;
}

bool goes_beyond_promises(const Launch& launch) {
  const Configuration& kernel = *launch.kernel;
  return (launch.m == 0 && !kernel.empty_batch) ||
         (launch.conditions.second_call == SecondCall::kOverlapping && !kernel.concurrent) ||
         (has_placement(launch, Placement::Kind::kFarRows) && !kernel.large_offsets);
}

}  // namespace

CallableSubject::CallableSubject(SubjectInfo info, nb::object launcher)
    : info_(std::move(info)),
      layout_(info_.configurations.front().layout),
      launcher_(std::move(launcher)) {
  info_.on_cpu = nb::cast<bool>(launcher_.attr("on_cpu"));
  std::fegetenv(&callers_arithmetic_);
  std::fesetenv(FE_DFL_ENV);
}

CallableSubject::~CallableSubject() { std::fesetenv(&callers_arithmetic_); }

nb::object CallableSubject::call_launcher(Request request) {
  const auto take_back_arithmetic = [&] {
    std::fegetenv(&callers_arithmetic_);
    std::fesetenv(FE_DFL_ENV);
  };
  std::fesetenv(&callers_arithmetic_);
  try {
    nb::object result = launcher_.attr("launch")(std::move(request));
    take_back_arithmetic();
    return result;
  } catch (const nb::python_error& error) {
    take_back_arithmetic();
    // The launcher turns the callable's exceptions into outcomes, so this one is the device's.
    if (error.matches(PyExc_Exception)) fail("cannot launch: {}", first_line_of(error));
    interruption_ = std::current_exception();
    throw Interrupted();
  }
}

void CallableSubject::use_weights(const Operands& operands) {
  operands_ = &operands;
  weights_ = copy_of(ArrangedOperands(layout_, operands));
}

Request CallableSubject::request_for(const Launch& launch) const {
  const Problem problem = launch.kernel->call_problem(*operands_, launch.m);
  std::vector<OperandBytes> calls{copy_of(ArrangedOperands(layout_, problem, launch.inputs))};
  if (launch.conditions.second_call != SecondCall::kNone)
    calls.push_back(copy_of(ArrangedOperands(layout_, problem, launch.second_inputs)));
  Request request = make_request(launch, problem, weights_, calls);
  // What was promised runs in the user's own process, like any other call. On the CPU, even a
  // strict run keeps the rest out of it.
  const bool is_risky =
      launch.conditions.in_spare_process || (info_.on_cpu && goes_beyond_promises(launch));
  request.in_spare_process = is_risky || has_placement(launch, Placement::Kind::kBeforeUnmapped);
  return request;
}

Observation CallableSubject::launch(const Launch& launch) {
  const nb::object report = call_launcher(request_for(launch));
  auto& words = outputs_.at(launch.slot);
  const std::int64_t rows = launch.kernel->call_problem(*operands_, launch.m).output_rows();
  words.fill(OutputWords(find_output_type(launch.kernel->output), rows * launch.ldc));
  const bool has_second_call = launch.conditions.second_call != SecondCall::kNone;
  std::vector outputs{words[0].view().bytes()};
  if (has_second_call) outputs.push_back(words[1].view().bytes());

  Observation seen{read_report(report, outputs)};
  seen.output = words[0].view();
  if (has_second_call) seen.second_output = words[1].view();
  return seen;
}

void CallableSubject::rethrow_interruption() const {
  if (interruption_) std::rethrow_exception(interruption_);
}

}  // namespace gemmgate::python
