#include "reports/notes.hpp"

#include <set>

#include "base/text.hpp"
#include "harness/verdict/known_failures.hpp"
#include "harness/verdict/matrix_unit.hpp"
#include "reports/paths.hpp"

namespace gemmgate {
namespace {

using Notes = std::vector<std::string>;

void note_lowered_demands(const Run& run, Notes& notes) {
  if (const MatrixUnit& unit = matrix_unit_of(run.subject); !unit.concession.empty())
    notes.push_back(strfmt("{} is judged by the rules of {}: {}", run.subject.architecture,
                           unit.name, unit.concession));
  if (run.exact_bits < 24)
    notes.push_back(strfmt("{}{}: vectors that need more bits were held only to the bound",
                           run.subject.words->exact_bits, run.exact_bits));
  if (run.tolerance > 0)
    notes.push_back(
        strfmt("--tolerance {}: that relative error was accepted of configurations that declare "
               "none, and no exact result was demanded",
               run.tolerance));
  for (const Configuration& kernel : run.subject.configurations) {
    if (kernel.tolerance > 0)
      notes.push_back(
          strfmt("{} declares a relative tolerance of {}", kernel.name, kernel.tolerance));
  }
}

void note_checks_not_made(const Run& run, Notes& notes) {
  std::map<std::string, std::set<std::string>> kernels_by_note;
  for (const Configuration& kernel : run.subject.configurations) {
    if (!kernel.roundings().empty())
      kernels_by_note["declares " + join(kernel.roundings())].insert(kernel.name);
  }
  for (const CaseResult& result : run.results) {
    if (result.note.empty()) continue;
    for (const std::string& line : split(result.note, '\n'))
      kernels_by_note[line].insert(result.kernel);
  }
  for (const auto& [name, survey] : run.surveys) {
    if (!survey.obstacle.empty()) kernels_by_note[describe_obstacle(survey)].insert(name);
    std::vector<std::string> shapes;
    shapes.reserve(survey.steered_to.size());
    for (const Shape shape : survey.steered_to) shapes.push_back(to_string(shape));
    if (!shapes.empty())
      kernels_by_note["got more shapes, to reach branches of device code: " + join(shapes)].insert(
          name);
    if (survey.remembers_shapes) {
      kernels_by_note
          ["remembers shapes, so the search saw only the branches of its first call at "
           "each, and may have missed some"]
              .insert(name);
    }
  }
  for (const auto& [note, kernels] : kernels_by_note) {
    notes.push_back(strfmt("{}{} {}", *kernels.begin(),
                           kernels.size() > 1 ? strfmt(" (and {} more)", kernels.size() - 1) : "",
                           note));
  }
}

void note_stale_entry(const Run& run, const KnownFailure& entry, Notes& notes) {
  const std::string name = strfmt("the known failure of {} ({})", entry.kernel, entry.reason);
  if (has_expired(entry, run)) notes.push_back(name + " expired on " + entry.expires);
  if (run.is_shard() || !run.stopped.empty()) return;
  Tally covered;
  for (const CaseResult& result : run.results) {
    if (covers_case(entry, result)) covered.add(result);
  }
  if (covered.ran() == 0) {
    notes.push_back(name + " matches no case that ran");
  } else if (covered.ran() == covered.passed) {
    notes.push_back(name + " now passes; remove it from the file");
  } else if (covered.failed > 0 && !has_expired(entry, run)) {
    notes.push_back(strfmt("{} does not excuse {} with another check or cause", name,
                           counted(covered.failed, "failure")));
  }
}

}  // namespace

Notes write_notes(const Run& run, const Summary& summary) {
  Notes notes = run.warnings;
  if (run.is_shard())
    notes.push_back(
        strfmt("this is shard {} of {}; `gemmgate report` merges them and checks that all ran",
               run.shard, run.shards));
  if (run.failed_fast)
    notes.push_back(strfmt("the run stopped at its first failure, after {} of {}",
                           run.results.size(), counted(run.planned, "case")));
  note_lowered_demands(run, notes);
  for (const KernelSummary& entry : summary.kernels) {
    if (!entry.failure_pattern.empty()) notes.push_back(entry.failure_pattern);
  }
  note_checks_not_made(run, notes);
  for (const KnownFailure& entry : run.known_failures) note_stale_entry(run, entry, notes);
  return notes;
}

}  // namespace gemmgate
