// In the parent: a plug-in as a subject. Its code only ever runs in worker processes, which are
// started again after a crash or a hang.
//
// Start here to follow a launch: `send` takes it to a worker, where serve.cpp hands it to
// launcher.cpp. The worker of a Python file hands it on in python/core/worker.cpp.
#pragma once

#include <memory>
#include <set>

#include "base/files.hpp"
#include "harness/subject.hpp"
#include "harness/worker/shared_operands.hpp"
#include "harness/worker/worker_command.hpp"
#include "harness/worker/worker_pool.hpp"

namespace gemmgate {

class PluginSubject : public Subject {
 public:
  /// `program` is the gemmgate program. A timeout of 0 picks one from the size of each launch.
  /// Every worker gets the settings in `environment`.
  PluginSubject(Path program, const Path& plugin, double timeout_seconds,
                std::vector<std::string> environment = {});
  ~PluginSubject() override;

  const SubjectInfo& info() const override { return workers_.info(); }
  void use_weights(const Operands& operands) override { shared_.use_weights(operands); }
  Observation launch(const Launch& launch) final { return queue(launch).get(); }
  std::future<Observation> queue(const Launch& launch) override;
  void drop_queued() override;
  AskLauncher dry_runs(const Configuration& kernel, bool only_affordable) override;
  bool restart(const Configuration& kernel) override;
  void restart_spare(const Configuration& kernel) override;
  Abilities abilities() const override { return abilities_; }
  ProbedCode probed_code() override;
  std::unique_ptr<Subject> open_again() const override;

  /// From now on, nothing that the plug-in prints is shown, and its workers are killed at the end.
  /// This is for launches that are no part of a verdict.
  void silence() { is_silent_ = true; }

  /// Keeps a launch's operands on the device, in enough copies to overflow its cache.
  void prepare_timing(const Launch& launch, int entry);
  /// The mean device time of some launches in a row, in microseconds.
  double time(const Configuration& kernel, Shape shape, int entry, int iterations);
  void drop_timings();

 private:
  worker::Request request_for(const Launch& launch);
  /// Returns the request's number.
  std::uint64_t send(const Configuration& kernel, const worker::Request& request);
  worker::Reply receive(const Configuration& kernel, const worker::Request& request,
                        std::uint64_t number);
  void note_what_was_reached(const worker::Reply& reply);
  void forget_worker();
  worker::Reply exchange(const Configuration& kernel, const worker::Request& request);
  LaunchReport launch_apart(const Configuration& kernel, const worker::Request& request);
  double checked_timing(const Configuration& kernel, const worker::Request& request);

  double timeout_seconds_;
  worker::SharedOperands shared_;
  worker::WorkerPool workers_;
  Abilities abilities_;
  worker::OutputLog log_;
  std::uint64_t sent_ = 0, settled_ = 0;  ///< requests; a crash or a hang settles all that wait
  std::set<std::uint32_t> reached_probes_;
  bool is_silent_ = false;
};

}  // namespace gemmgate
