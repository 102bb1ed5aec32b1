#include "python/core/callable_subject.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"
#include "harness/worker/arranged_operands.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

// Numbers that fill their elements come in their own type. Packed codes and E8M0 come as raw words.
std::string element_name(ElementType stored, const NumberType* type) {
  if (type != nullptr && type->bits >= 8 && !type->is_exponent() && storage_of(*type) == stored)
    return std::string(type->name);
  if (stored == ElementType::kInt32) return "i32";
  return stored == ElementType::kUint32 ? "u32" : "u8";
}

nb::bytes bytes_of(std::span<const std::uint8_t> content) {
  return nb::bytes(content.data(), content.size());
}

nb::bytes with_padded_rows(const nb::bytes& dense, std::int64_t rows, std::int64_t pitch,
                           std::uint16_t guard) {
  const std::size_t row_bytes = dense.size() / rows;
  Bytes padded(rows * pitch, guard & 0xFF);  // both bytes of an operand's guard are the same
  for (std::int64_t row = 0; row < rows; ++row)
    std::memcpy(&padded[row * pitch], dense.c_str() + row * row_bytes, row_bytes);
  return bytes_of(padded);
}

// An array's address and strides are whole numbers of its elements.
Buffer placed(Buffer buffer, const Placement& placement, std::int64_t element_bytes) {
  buffer.placement = placement.kind;
  buffer.alignment = std::max(placement.alignment, element_bytes);
  buffer.far_stride = round_up(placement.stride, element_bytes);
  return buffer;
}

Buffer operand_buffer(const Launch& launch, const Problem& problem, Operand operand,
                      const ArraySpec& spec, nb::bytes content) {
  const auto index = static_cast<std::size_t>(operand);
  const NumberType* type = problem.type_of(operand);
  std::int64_t stride = operand == Operand::kA
                            ? problem.activations->row_bytes(launch.lda) / spec.element_bytes()
                            : 0;
  if (operand == Operand::kW && launch.padded_ldw != 0) {
    stride = ceil_div(launch.padded_ldw, spec.element_bytes());
    content =
        with_padded_rows(content, spec.dims[0], stride * spec.element_bytes(), guard_word(type));
  }
  const std::uint16_t guard = launch.conditions.zeroed_guards[index] ? 0 : guard_word(type);
  return placed({std::string(name_of(operand)), element_name(spec.type, type), spec.dims, stride,
                 guard, std::move(content)},
                launch.placements[index], spec.element_bytes());
}

std::vector<Buffer> buffers_of_call(const Launch& launch, const Layout& layout,
                                    const Problem& problem, const CallInputs& inputs) {
  const ArrangedOperands arranged(layout, problem, inputs);
  std::vector<Buffer> buffers;
  for (const Operand operand : kOperands) {
    if (const ArraySpec& spec = arranged.spec(operand); spec.present())
      buffers.push_back(
          operand_buffer(launch, problem, operand, spec, bytes_of(arranged.bytes(operand))));
  }
  const NumberType& type = find_output_type(launch.kernel->output);
  OutputWords words(type, launch.m * launch.ldc);
  if (launch.conditions.poisoned_output) words.view().fill(poison_word(type));
  buffers.push_back(placed({"c",
                            std::string(type.name),
                            {launch.m, problem.shape.n},
                            launch.ldc,
                            poison_filler(type),
                            bytes_of(words.view().bytes())},
                           launch.placements[kOutputBuffer], type.bytes()));
  return buffers;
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

Request Request::plain() const {
  constexpr std::uint8_t kOrdinaryByte = 0x38;  // a small positive number in every type
  Request request{.weights = weights, .calls = {calls.front()}};
  for (std::vector<Buffer>* buffers : {&request.weights, &request.calls.front()}) {
    for (Buffer& buffer : *buffers) {
      buffer.placement = Placement::Kind::kUsual;
      buffer.alignment = std::max(buffer.alignment, kUsualAlignment);
      buffer.content = bytes_of(Bytes(buffer.content.size(), kOrdinaryByte));
    }
  }
  return request;
}

CallableSubject::CallableSubject(SubjectInfo info, nb::object launcher)
    : info_(std::move(info)),
      layout_(info_.configurations.front().layout),
      launcher_(std::move(launcher)),
      on_cpu_(nb::cast<bool>(launcher_.attr("on_cpu"))) {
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
    if (error.matches(PyExc_Exception))
      fail("cannot launch: {}", split(nb::str(error.value()).c_str(), '\n').front());
    interruption_ = std::current_exception();
    throw Interrupted();
  }
}

Abilities CallableSubject::abilities() const {
  return {.weights_in_place = true,
          .padded_weights = true,
          .least_aligned = true,
          .before_unmapped = on_cpu_,
          .far_rows = true,
          .call_afterwards = true,
          .overlapping = true,
          .empty_batch = true,
          .spare_process = true};
}

void CallableSubject::use_weights(const Operands& operands) {
  operands_ = &operands;
  const ArrangedOperands arranged(layout_, operands);
  for (const Operand operand : kOperands)
    weights_[static_cast<std::size_t>(operand)] = bytes_of(arranged.bytes(operand));
}

Request CallableSubject::request_for(const Launch& launch) const {
  const Conditions& conditions = launch.conditions;
  Problem problem = *operands_;
  problem.shape.m = launch.m;
  // What was promised runs in the user's own process, like any other call. On the CPU, even a
  // strict run keeps the rest out of it.
  const bool is_risky = conditions.in_spare_process || (on_cpu_ && goes_beyond_promises(launch));
  Request request{
      .calls = {buffers_of_call(launch, layout_, problem, launch.inputs)},
      .overlapping = conditions.second_call == SecondCall::kOverlapping,
      .late_inputs = conditions.late_inputs,
      .fresh_addresses = conditions.fresh_addresses,
      .in_spare_process = is_risky || has_placement(launch, Placement::Kind::kBeforeUnmapped)};
  if (conditions.second_call != SecondCall::kNone)
    request.calls.push_back(buffers_of_call(launch, layout_, problem, launch.second_inputs));
  for (const Operand operand : kOperands) {
    const nb::bytes& content = weights_[static_cast<std::size_t>(operand)];
    if (content.size() > 0)
      request.weights.push_back(
          operand_buffer(launch, problem, operand, layout_.spec(problem, operand), content));
  }
  return request;
}

Observation CallableSubject::launch(const Launch& launch) {
  using DamageFields = std::tuple<std::string, Damage::Place, std::uint64_t>;
  const auto [outcome, message, damage, outputs, exit_status] = nb::cast<
      std::tuple<Outcome, std::string, std::vector<DamageFields>, std::vector<nb::bytes>, int>>(
      call_launcher(request_for(launch)));
  Observation seen{{.outcome = outcome,
                    .message = message,
                    .exited = exit_status > 0,
                    .signal = std::max(-exit_status, 0)}};
  for (const auto& [buffer, place, offset] : damage) seen.damage.push_back({buffer, place, offset});

  auto& words = outputs_.at(launch.slot);
  words.fill(OutputWords(find_output_type(launch.kernel->output), launch.m * launch.ldc));
  for (std::size_t call = 0; call < outputs.size(); ++call) {
    const std::span<std::uint8_t> bytes = words.at(call).view().bytes();
    const std::size_t size = bytes.size();
    if (outputs[call].size() != size)
      fail("the launcher gave {} bytes for {}", outputs[call].size(), size);
    if (size > 0) std::memcpy(bytes.data(), outputs[call].c_str(), size);
  }
  seen.output = words[0].view();
  if (outputs.size() > 1) seen.second_output = words[1].view();
  return seen;
}

void CallableSubject::rethrow_interruption() const {
  if (interruption_) std::rethrow_exception(interruption_);
}

}  // namespace gemmgate::python
