// In the worker.
#include "harness/worker/code_probes.hpp"

#include <utility>

namespace gemmgate::worker {
namespace {

std::vector<gemmgate_probe> list_probes(const gemmgate_device& device) {
  std::vector<gemmgate_probe> probes;
  if (device.list_probes == nullptr) return probes;
  device.list_probes(
      [](void* found, const gemmgate_probe* probe) {
        static_cast<std::vector<gemmgate_probe>*>(found)->push_back(*probe);
      },
      &probes);
  return probes;
}

bool is_mutant(const gemmgate_probe& probe, std::uint64_t key) {
  return key != 0 && probe.kind == GEMMGATE_PROBE_MUTANT &&
         key == Mutant{probe.file, static_cast<std::int64_t>(probe.line),
                       static_cast<std::int64_t>(probe.column), probe.text}
                    .key();
}

}  // namespace

ProbedCode describe_code(const gemmgate_device& device) {
  ProbedCode code;
  std::pair<const char*, const char*> last;
  for (const gemmgate_probe& probe : list_probes(device)) {
    if (const std::pair now(probe.function, probe.file); std::exchange(last, now) != now) {
      code.functions.push_back({probe.function, probe.file, probe.on_device != 0});
      code.sources.try_emplace(probe.file, probe.source);
    }
    code.functions.back().probes.push_back(
        {.line = static_cast<std::int64_t>(probe.line),
         .column = static_cast<std::int64_t>(probe.column),
         .outcome = probe.kind == GEMMGATE_PROBE_OUTCOME ? probe.text : "",
         .change = probe.kind == GEMMGATE_PROBE_MUTANT ? probe.text : "",
         .reached = *probe.state == 0});
  }
  return code;
}

CodeProbes::CodeProbes(const gemmgate_device& device)
    : probes_(list_probes(device)), last_states_(probes_.size(), GEMMGATE_PROBE_WATCHING) {}

// While a mutant is on, all other probes rest, which is the fastest way to run.
void CodeProbes::prepare(const Conditions& conditions) {
  if (std::exchange(mutant_, conditions.mutant) == conditions.mutant && !conditions.resets_probes)
    return;
  for (std::size_t i = 0; i < probes_.size(); ++i) {
    const std::uint64_t with_mutant = is_mutant(probes_[i], mutant_) ? GEMMGATE_MUTANT_IS_ON : 0;
    *probes_[i].state = last_states_[i] = mutant_ != 0 ? with_mutant : GEMMGATE_PROBE_WATCHING;
  }
}

std::vector<ProbeReading> CodeProbes::take_readings() {
  std::vector<ProbeReading> readings;
  for (std::size_t i = 0; i < probes_.size(); ++i) {
    if (last_states_[i] == 0 || *probes_[i].state == last_states_[i]) continue;
    last_states_[i] = *probes_[i].state;
    readings.emplace_back(i, last_states_[i]);
  }
  return readings;
}

}  // namespace gemmgate::worker
