#include "python/core/request.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"
#include "vectors/layouts.hpp"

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
  Buffer buffer{std::string(name_of(operand)),
                element_name(spec.type, type),
                spec.dims,
                stride,
                guard,
                std::move(content)};
  buffer.is_routing = is_routing(operand);
  return placed(std::move(buffer), launch.placements[index], spec.element_bytes());
}

Buffer output_buffer(const Launch& launch, const Problem& problem) {
  const NumberType& type = find_output_type(launch.kernel->output);
  OutputWords words(type, problem.output_rows() * launch.ldc);
  if (launch.conditions.poisoned_output) words.view().fill(poison_word(type));
  return placed({"c",
                 std::string(type.name),
                 {problem.output_rows(), problem.shape.n},
                 launch.ldc,
                 poison_filler(type),
                 bytes_of(words.view().bytes())},
                launch.placements[kOutputBuffer], type.bytes());
}

}  // namespace

Request Request::plain() const {
  constexpr std::uint8_t kOrdinaryByte = 0x38;  // a small positive number in every type
  Request request{.weights = weights, .calls = {calls.front()}};
  for (std::vector<Buffer>* buffers : {&request.weights, &request.calls.front()}) {
    for (Buffer& buffer : *buffers) {
      buffer.placement = Placement::Kind::kUsual;
      buffer.alignment = std::max(buffer.alignment, kUsualAlignment);
      if (!buffer.is_routing)
        buffer.content = bytes_of(Bytes(buffer.content.size(), kOrdinaryByte));
    }
  }
  return request;
}

OperandBytes copy_operands(
    const std::function<std::span<const std::uint8_t>(Operand)>& content_of) {
  OperandBytes copies;
  for (const Operand operand : kOperands)
    copies[static_cast<std::size_t>(operand)] = bytes_of(content_of(operand));
  return copies;
}

Request make_request(const Launch& launch, const Problem& problem, const OperandBytes& weights,
                     const std::vector<OperandBytes>& calls) {
  const Layout layout(launch.kernel->layout);
  const auto buffers_of = [&](const OperandBytes& operands, bool of_call) {
    std::vector<Buffer> buffers;
    for (const Operand operand : kOperands) {
      if (comes_with_call(operand) != of_call) continue;
      const nb::bytes& content = operands[static_cast<std::size_t>(operand)];
      const ArraySpec spec = layout.spec(problem, operand);
      // At M = 0, an operand of a call is there without any bytes.
      if (of_call ? spec.present() : content.size() > 0)
        buffers.push_back(operand_buffer(launch, problem, operand, spec, content));
    }
    return buffers;
  };
  const Conditions& conditions = launch.conditions;
  Request request{.weights = buffers_of(weights, /*of_call=*/false),
                  .second_call = conditions.second_call,
                  .late_inputs = conditions.late_inputs,
                  .fresh_addresses = conditions.fresh_addresses,
                  .through_graph = conditions.through_graph,
                  .replays_graph = conditions.replays_graph};
  for (const OperandBytes& inputs : calls) {
    request.calls.push_back(buffers_of(inputs, /*of_call=*/true));
    request.calls.back().push_back(output_buffer(launch, problem));
  }
  return request;
}

LaunchReport read_report(const nb::object& report,
                         const std::vector<std::span<std::uint8_t>>& outputs) {
  using DamageFields = std::tuple<std::string, Damage::Place, std::uint64_t>;
  const auto [outcome, message, damage, contents, exit_status] = nb::cast<
      std::tuple<Outcome, std::string, std::vector<DamageFields>, std::vector<nb::bytes>, int>>(
      report);
  LaunchReport result{.outcome = outcome,
                      .message = message,
                      .exited = exit_status > 0,
                      .signal = std::max(-exit_status, 0)};
  for (const auto& [buffer, place, offset] : damage)
    result.damage.push_back({buffer, place, offset});
  if (outcome != Outcome::kRan) return result;

  // An output that was left out would be judged by what an earlier launch wrote in its place.
  if (contents.size() != outputs.size())
    fail("the launcher gave {} outputs for {} calls", contents.size(), outputs.size());
  for (std::size_t call = 0; call < outputs.size(); ++call) {
    const std::size_t size = outputs[call].size();
    if (contents[call].size() != size)
      fail("the launcher gave {} bytes for {}", contents[call].size(), size);
    if (size > 0) std::memcpy(outputs[call].data(), contents[call].c_str(), size);
  }
  return result;
}

bool uses_triton_interpreter() {
  const char* setting = std::getenv("TRITON_INTERPRET");
  return setting != nullptr && std::string_view(setting) == "1";
}

Abilities launcher_abilities(bool on_cpu) {
  return {.weights_in_place = true,
          .padded_weights = true,
          .least_aligned = true,
          .before_unmapped = on_cpu,
          .far_rows = true,
          .call_afterwards = true,
          .overlapping = !uses_triton_interpreter(),  // it keeps its grid in a global
          .empty_batch = true,
          .spare_process = true};
}

std::string first_line_of(const nb::python_error& error) {
  const std::string line = split(nb::str(error.value()).c_str(), '\n').front();
  return line.empty() ? nb::type_name(error.type()).c_str() : line;
}

}  // namespace gemmgate::python
