#include "emulator/runtime/reports.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "emulator/runtime/grid.hpp"
#include "emulator/runtime/kernels.hpp"
#include "emulator/runtime/source_lines.hpp"

namespace hipemu {
namespace {

// Each kind has its own limit, so that harmless reads of unwritten memory cannot hide a race.
constexpr std::ptrdiff_t kMostFindingsOfAKind = 32;

struct Reports {
  std::mutex mutex;
  bool collected = false, printed = false;
  std::atomic<bool> faulted = false;
  std::string fault;
  std::atomic<FaultKind> fault_kind = FaultKind::kError;
  std::vector<const Kernel*> launches;
  std::vector<Finding> findings;
  std::set<std::pair<std::string_view, std::uintptr_t>> sites;
  std::set<std::string> lines;
};

Reports& reports() {
  static auto* const instance = new Reports;
  return *instance;
}

// A program that ignores HIP's errors must not pass for all that.
void print(Reports& state, const std::string& text) {
  std::fprintf(stderr, "hip emulator: %s\n", text.c_str());
  if (std::exchange(state.printed, true)) return;
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        _exit(status != 0 ? status : 1);
      },
      nullptr);
}

std::string to_string(const SourceLine& where) {
  return where.line == 0 ? where.file : where.file + ":" + std::to_string(where.line);
}

}  // namespace

std::string describe_site(std::uintptr_t site) { return to_string(source_lines(site).front()); }

std::string describe_index(dim3 index) {
  return "(" + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " +
         std::to_string(index.z) + ")";
}

std::string describe_thread(const Lane& lane) {
  const Block& block = *lane.wave->block;
  return std::string(kernel_name(block.grid->launch.kernel)) + ", block " +
         describe_index(block_index(block)) + ", thread " + describe_index(thread_index(lane));
}

void add_launch(const Kernel* kernel) {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  if (std::ranges::find(state.launches, kernel) == state.launches.end()) {
    state.launches.push_back(kernel);
  }
}

std::vector<std::string> take_launches() {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  std::vector<std::string> names;
  for (const Kernel* kernel : std::exchange(state.launches, {})) {
    names.emplace_back(kernel_name(kernel));
  }
  return names;
}

void set_fault(const std::string& why, FaultKind kind) {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  state.fault = why;
  state.fault_kind = kind;
  state.faulted = true;
  if (!state.collected) print(state, why);
}

bool has_fault() { return reports().faulted; }

const char* fault_text() { return reports().fault.c_str(); }

std::string take_fault() {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  return state.faulted.exchange(false) ? state.fault : "";
}

FaultKind fault_kind() { return reports().fault_kind; }

bool is_new_finding(const char* kind, std::uintptr_t site) {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  return !state.sites.contains({kind, site}) &&
         std::ranges::count(state.findings, std::string_view(kind), &Finding::kind) <
             kMostFindingsOfAKind;
}

void add_finding(const char* kind, const std::string& what, const Lane& lane, std::uintptr_t site) {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  if (!state.sites.emplace(kind, site).second) return;
  const std::vector<SourceLine> lines = source_lines(site);
  std::string where = to_string(lines.front());
  for (std::size_t i = 1; i < lines.size(); ++i) where += ", called from " + to_string(lines[i]);
  // An unrolled loop has many sites on one line.
  if (!state.lines.insert(kind + where).second) return;
  const Block& block = *lane.wave->block;
  state.findings.push_back({.kind = kind,
                            .message = where + ": " + what + " (" + describe_thread(lane) + ")",
                            .kernel = kernel_name(block.grid->launch.kernel),
                            .file = lines.front().file,
                            .line = lines.front().line,
                            .block = block_index(block),
                            .thread = thread_index(lane)});
}

void add_host_finding(const char* kind, const std::string& what) {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  if (state.sites.emplace(kind, 0).second)
    state.findings.push_back({.kind = kind, .message = what});
}

void flush_findings() {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  if (state.collected) return;
  for (const Finding& finding : std::exchange(state.findings, {})) {
    print(state, finding.kind + ": " + finding.message);
  }
}

std::vector<Finding> take_findings() {
  Reports& state = reports();
  const std::lock_guard lock(state.mutex);
  state.sites.clear();
  state.lines.clear();
  std::ranges::stable_partition(state.findings, [](const Finding& finding) {
    return !finding.kind.starts_with("uninitialized");
  });
  return std::exchange(state.findings, {});
}

void collect_reports() { reports().collected = true; }

void abort_with(const std::string& why) {
  std::fprintf(stderr, "hip emulator: %s\n", why.c_str());
  std::abort();
}

}  // namespace hipemu
