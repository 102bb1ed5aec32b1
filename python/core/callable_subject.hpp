// A Python callable as a subject. The arrays, their guards and the call itself are the business of
// a launcher in Python (gemmgate/_launcher.py), which knows NumPy and PyTorch.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cfenv>
#include <exception>

#include "python/core/request.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate::python {

/// While it lives, this thread rounds to nearest and keeps subnormals, whatever the callable's
/// libraries have set. The callable itself runs with its own settings.
class CallableSubject : public Subject {
 public:
  CallableSubject(SubjectInfo info, nanobind::object launcher);
  CallableSubject(const CallableSubject&) = delete;
  CallableSubject& operator=(const CallableSubject&) = delete;
  ~CallableSubject() override;

  const SubjectInfo& info() const override { return info_; }
  Abilities abilities() const override { return launcher_abilities(info_.on_cpu); }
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
  const Operands* operands_ = nullptr;
  OperandBytes weights_;
  std::array<std::array<OutputWords, 2>, kSlots> outputs_;  ///< by slot, then by call
  std::exception_ptr interruption_;
  std::fenv_t callers_arithmetic_{};
};

}  // namespace gemmgate::python
