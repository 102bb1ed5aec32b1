#include "emulator/runtime/dry_run.hpp"

#include <utility>

#include "emulator/runtime/kernels.hpp"

namespace hipemu {
namespace {

class DryRun;
DryRun* current_dry_run = nullptr;

// The lock is not held in between, because the host code may launch from other threads.
class DryRun {
 public:
  explicit DryRun(const std::function<void(const Queued&)>& visitor) : visit(visitor) {
    const auto lock = lock_api();
    finish_queued_work();
    outer_ = std::exchange(current_dry_run, this);
  }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun() {
    const auto lock = lock_api();
    current_dry_run = outer_;
  }

  const std::function<void(const Queued&)>& visit;
  bool needs_device = false;

 private:
  DryRun* outer_ = nullptr;
};

}  // namespace

bool in_dry_run() { return current_dry_run != nullptr; }

void report_to_dry_run(const Work& work) {
  DryRun& run = *current_dry_run;
  run.needs_device |= work.reaches_host;
  switch (work.kind) {
    case Work::Kind::kKernel:
      return run.visit({.kind = Queued::Kind::kKernel,
                        .kernel = kernel_name(work.launch->kernel),
                        .grid = work.launch->shape.grid,
                        .block = work.launch->shape.block});
    case Work::Kind::kMemset:
      return run.visit({.kind = Queued::Kind::kMemset});
    case Work::Kind::kCopy:
      return run.visit({.kind = Queued::Kind::kCopy});
    case Work::Kind::kHostFunction:
      return run.visit({.kind = Queued::Kind::kOther});
    case Work::Kind::kInternal:
    case Work::Kind::kDelay:
      return;
  }
}

bool dry_run(const std::function<void()>& host_code,
             const std::function<void(const Queued&)>& visit) {
  DryRun run(visit);
  host_code();
  return !run.needs_device;
}

}  // namespace hipemu
