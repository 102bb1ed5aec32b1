// What C++ and the launcher in Python (gemmgate/_launcher.py) say to each other about a launch.
// `gemmgate.check` and the worker of a Python plug-in both go through here.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <functional>

#include "harness/subject.hpp"

namespace gemmgate::python {

/// A buffer as the launcher is to present it.
struct Buffer {
  std::string name;
  std::string element;  ///< the name of a NumberType, or "u32" or "i32"
  std::vector<std::int64_t> shape;
  std::int64_t stride = 0;  ///< elements from one row to the next; 0: dense
  std::uint16_t guard = 0;
  nanobind::bytes content;
  Placement::Kind placement = Placement::Kind::kUsual;
  std::int64_t alignment = kUsualAlignment;
  std::int64_t far_stride = 0;  ///< in bytes, for far rows
  bool is_routing = false;      ///< other bytes in it would send a kernel astray
};

/// A launch as the launcher gets it.
struct Request {
  std::vector<Buffer> weights;
  std::vector<std::vector<Buffer>> calls;  ///< one or two: the activations of each, and last its c
  SecondCall second_call = SecondCall::kNone;
  bool late_inputs = false, fresh_addresses = false;
  bool through_graph = false, replays_graph = true;
  bool in_spare_process = false;  ///< the launcher is to fork for it

  /// One call of the same shape, with its buffers in the usual places and no special code in them.
  Request plain() const;
};

/// Operands in the kernel's layout, in the order of kOperands. Those that are not meant are empty.
using OperandBytes = std::array<nanobind::bytes, kOperands.size()>;

/// Copies each operand that `content_of` gives.
OperandBytes copy_operands(const std::function<std::span<const std::uint8_t>(Operand)>& content_of);

/// `calls` takes the place of the launch's own inputs. `problem` has the launch's M.
Request make_request(const Launch& launch, const Problem& problem, const OperandBytes& weights,
                     const std::vector<OperandBytes>& calls);

/// Reads the launcher's Report. The output of each call is copied to its place in `outputs`.
LaunchReport read_report(const nanobind::object& report,
                         const std::vector<std::span<std::uint8_t>>& outputs);

/// The conditions that the launcher makes wherever it runs.
Abilities launcher_abilities(bool on_cpu);
/// Whether Triton's kernels run in its interpreter, on the CPU.
bool uses_triton_interpreter();

/// An exception's text, up to the end of its first line.
std::string first_line_of(const nanobind::python_error& error);

}  // namespace gemmgate::python
