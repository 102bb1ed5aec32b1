// In the parent: starts a plug-in's worker processes, and keeps those that may be needed again.
#pragma once

#include <list>
#include <memory>

#include "harness/worker/worker_process.hpp"

namespace gemmgate::worker {

/// For a GPU's runtime to start, whatever --timeout says.
inline constexpr double kStartSeconds = 120;

/// Launches with the same key share a process.
struct WorkerKey {
  std::string needs;  ///< the configuration's environment, and its name if it has scratch
  bool is_spare = false;
  int compute_units = 0;

  bool is_usual() const { return !is_spare && compute_units == 0; }
  bool operator==(const WorkerKey&) const = default;
};

WorkerKey key_of(const Configuration& kernel, const Conditions& conditions = {});

class WorkerPool {
 public:
  /// Starts a first worker, which describes the plug-in. Every worker gets the settings in
  /// `environment`, and inherits `areas`.
  WorkerPool(Path program, const Path& plugin, double timeout_seconds,
             std::vector<std::string> environment, std::array<int, kAreaCount> areas);

  const Path& program() const { return program_; }
  const Path& plugin() const { return plugin_; }
  const SubjectInfo& info() const { return info_; }
  const Abilities& abilities() const { return abilities_; }
  /// For those that a worker says it has loaded.
  void add_libraries(const std::vector<Library>& loaded);

  /// A process of the caller's own, in the environment that this configuration asks for. Several
  /// threads may call it at once.
  std::unique_ptr<WorkerProcess> start_apart(const Configuration& kernel,
                                             const std::vector<std::string>& settings = {}) const;

  /// The worker with this key, ready to launch. It becomes the current one.
  WorkerProcess& use(const Configuration& kernel, const WorkerKey& key);
  WorkerProcess& current() { return *workers_.front().process; }
  void stop_current() { workers_.pop_front(); }
  /// False if there was none.
  bool stop(const WorkerKey& key);
  /// Whether the worker with this key has got its device.
  bool has_started(const WorkerKey& key) const;
  void for_each(const std::function<void(WorkerProcess&)>& visit);
  /// While this is on, no usual worker is stopped to make room for another.
  void keep_all(bool on) { keeps_all_ = on; }

 private:
  struct Started {
    std::unique_ptr<WorkerProcess> process;
    Greeting greeting;
  };
  struct Worker {
    WorkerKey key;
    std::unique_ptr<WorkerProcess> process;
    bool device_started = false;
  };

  Started start(std::vector<std::string> environment) const;
  [[noreturn]] void fail_to_load(WorkerProcess& process, Received received, double seconds) const;
  Started start_for(const Configuration& kernel,
                    const std::vector<std::string>& extra_settings) const;
  Worker& worker_for(const Configuration& kernel, const WorkerKey& key);
  void start_device(Worker& worker);

  Path program_, plugin_;
  double timeout_seconds_;
  std::vector<std::string> environment_;
  std::array<int, kAreaCount> areas_;
  SubjectInfo info_;
  Abilities abilities_;
  std::uint64_t names_hash_ = 0;
  std::list<Worker> workers_;  ///< the most recently used first
  bool keeps_all_ = false;
};

}  // namespace gemmgate::worker
