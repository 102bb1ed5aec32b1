#include "workflows/usual_check.hpp"

#include "generators/generate.hpp"
#include "harness/replay/trial.hpp"

namespace gemmgate {

bool usual_check_fails(Subject& subject, const Configuration& kernel) {
  constexpr double kUsualTolerance = 5e-3;
  const Conditions clean{.late_inputs = false,
                         .zeroed_guards = OperandSet().set(),
                         .poisoned_workspace = false,
                         .poisoned_output = false,
                         .fresh_counters = true};
  for (const Shape wanted : {Shape{300, 200, 640}, Shape{256, 256, 1024}}) {
    const Shape shape{kernel.m.at_most(wanted.m), kernel.n.nearest(wanted.n),
                      kernel.k.nearest(wanted.k)};
    if (!kernel.accepts(shape)) continue;
    const Vector vector = generate_vector({kernel.problem(shape), &kNormal});
    const Judge judge(vector);
    subject.use_weights(vector.operands);
    for (const std::int64_t m : {kernel.m.nearest(17), shape.m}) {
      const CaseContext context{subject, judge, kernel, claim_of(kernel, {.exact_bits = 0}), m};
      const Trial trial = context.run({clean});
      if (trial.report.outcome == Outcome::kDeclined) continue;
      if (!trial.ran() || !(context.judged(trial).metrics.relative_error < kUsualTolerance))
        return true;
    }
  }
  return false;
}

}  // namespace gemmgate
