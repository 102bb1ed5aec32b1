// A Python callable as a subject. The arrays, their guards and the call itself are the business of
// a launcher in Python (gemmgate/_launcher.py), which knows NumPy and PyTorch.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cfenv>
#include <exception>

#include "harness/subject.hpp"
#include "vectors/layouts.hpp"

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
};

/// A launch as the launcher gets it.
struct Request {
  std::vector<Buffer> weights;
  std::vector<std::vector<Buffer>> calls;  ///< one or two: the activations of each, and last its c
  bool overlapping = false, late_inputs = false, fresh_addresses = false;
  bool in_spare_process = false;

  /// One call of the same shape, with its buffers in the usual places and no special code in them.
  Request plain() const;
};

/// While it lives, this thread rounds to nearest and keeps subnormals, whatever the callable's
/// libraries have set. The callable itself runs with its own settings.
class CallableSubject : public Subject {
 public:
  CallableSubject(SubjectInfo info, nanobind::object launcher);
  CallableSubject(const CallableSubject&) = delete;
  CallableSubject& operator=(const CallableSubject&) = delete;
  ~CallableSubject() override;

  const SubjectInfo& info() const override { return info_; }
  Abilities abilities() const override;
  void use_weights(const Operands& operands) override;
  Observation launch(const Launch& launch) override;

  /// KeyboardInterrupt and its kin end a run like an error, so that its report can be written.
  /// This passes them on afterwards.
  void rethrow_interruption() const;

 private:
  Request request_for(const Launch& launch) const;
  nanobind::object call_launcher(Request request);

  SubjectInfo info_;
  Layout layout_;
  nanobind::object launcher_;
  bool on_cpu_;
  const Operands* operands_ = nullptr;
  std::array<nanobind::bytes, kOperands.size()> weights_;  ///< by operand, in the kernel's layout
  std::array<std::array<OutputWords, 2>, 2> outputs_;      ///< by slot, then by call
  std::exception_ptr interruption_;
  std::fenv_t callers_arithmetic_{};
};

}  // namespace gemmgate::python
