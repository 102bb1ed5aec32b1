#include "reports/tables.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

// "int4/prefill/*" for "int4/prefill/128x128/fast", keeping `depth` parts.
std::string family_of(const std::string& name, std::size_t depth) {
  std::vector<std::string> parts = split(name, '/');
  if (parts.size() <= depth) return name;
  parts.resize(depth);
  parts.emplace_back("*");
  return join(parts, "/");
}

// Gathers unremarkable items under ever shorter prefixes until the rows fit.
template <class Item, class Name, class Plain>
std::vector<Folded<Item>> fold(const std::vector<const Item*>& items, std::size_t most_rows,
                               Name name_of_item, Plain is_plain) {
  std::vector<Folded<Item>> rows;
  for (int depth = 8; depth >= 0; --depth) {
    rows.clear();
    std::map<std::string, std::size_t> places;
    for (const Item* item : items) {
      const std::string label =
          is_plain(*item) ? family_of(name_of_item(*item), depth) : name_of_item(*item);
      const auto [place, added] = places.try_emplace(label, rows.size());
      if (added) rows.push_back({label});
      rows[place->second].members.push_back(item);
    }
    if (rows.size() <= most_rows) break;
  }
  for (auto& [label, members] : rows)
    label =
        members.size() == 1 ? name_of_item(*members[0]) : strfmt("{} ({})", label, members.size());
  return rows;
}

// Only passing configurations share a row, so one member speaks for all.
std::string verdict_cell(const KernelSummary& entry) {
  if (entry.tally.failed > 0) return strfmt("FAIL {}", entry.tally.failed);
  if (!entry.shortfall.empty()) return "NOT TESTED";
  return entry.tally.known > 0 ? strfmt("known {}", entry.tally.known) : "pass";
}

std::string as_time(const Timing& timing) {
  return strfmt("{:.1f} +- {:.1f}", timing.microseconds, timing.spread);
}

std::string first_few(const std::vector<std::string>& ids) {
  const std::size_t shown = std::min<std::size_t>(ids.size(), 3);
  return join({ids.begin(), ids.begin() + shown}) + (shown < ids.size() ? ", ..." : "");
}

}  // namespace

std::string as_error(double error) { return std::isfinite(error) ? strfmt("{:.2e}", error) : "-"; }

std::string as_share(std::int64_t part, std::int64_t whole) {
  if (whole == 0) return "-";
  return part == whole ? "100%" : strfmt("{:.3f}%", std::floor(1e5 * part / whole) / 1e3);
}

std::string subject_line(const SubjectInfo& subject) {
  std::string name = Path(subject.path).filename().string();
  if (subject.device.empty()) return name;
  return strfmt("{} ({}{}) on {}", name, subject.backend, subject.sanitized ? ", sanitized" : "",
                subject.device);
}

std::vector<Family> fold_families(const Summary& summary, std::size_t most_rows) {
  std::vector<const KernelSummary*> exercised;
  for (const KernelSummary& entry : summary.kernels) {
    if (entry.tally.ran() > 0 || !entry.shortfall.empty()) exercised.push_back(&entry);
  }
  return fold(
      exercised, most_rows, [](const KernelSummary& entry) { return entry.kernel->name; },
      [](const KernelSummary& entry) { return entry.failures.empty() && entry.shortfall.empty(); });
}

Table kernel_table(const Summary& summary, std::size_t most_rows) {
  Table table{{"configuration", "verdict", ">cases", ">rel. error", ">floor", ">bit-exact"}};
  for (const auto& [label, members] : fold_families(summary, most_rows)) {
    std::int64_t cases = 0;
    const Metrics* worst = nullptr;
    std::int64_t outputs = 0;
    std::int64_t exact = 0;
    for (const KernelSummary* entry : members) {
      cases += entry->tally.ran();
      outputs += entry->totals.outputs;
      exact += entry->totals.correctly_rounded();
      if (entry->typical != nullptr &&
          (worst == nullptr || entry->typical->metrics.relative_error > worst->relative_error))
        worst = &entry->typical->metrics;
    }
    table.rows.push_back({label, verdict_cell(*members[0]), std::to_string(cases),
                          worst != nullptr ? as_error(worst->relative_error) : "-",
                          worst != nullptr ? as_error(worst->floor) : "-",
                          as_share(exact, outputs)});
  }
  return table;
}

Table audit_table(const AuditResults& audit, std::size_t most_rows) {
  std::vector<const AuditEntry*> entries(audit.entries.size());
  std::ranges::transform(audit.entries, entries.begin(),
                         [](const AuditEntry& entry) { return &entry; });
  Table table{{"configuration", "status", ">cases", "detail"}};
  for (const auto& [label, members] : fold(
           entries, most_rows, [](const AuditEntry& entry) { return entry.kernel; },
           [](const AuditEntry& entry) { return entry.status == AuditStatus::kIdentical; })) {
    std::int64_t cases = 0;
    for (const AuditEntry* entry : members) cases += entry->cases;
    table.rows.push_back(
        {label,
         strfmt("{}{}", name_of(members[0]->status), members[0]->allowed ? " (allowed)" : ""),
         std::to_string(cases), members[0]->detail});
  }
  return table;
}

Table audit_timing_table(const AuditResults& audit) {
  Table table{{"configuration", "shape", ">old us", ">new us", ">gain"}};
  for (const AuditEntry& entry : audit.entries) {
    for (const auto& [shape, before, after] : entry.timings) {
      const std::string gain = strfmt("{:.2f}x", before.microseconds / after.microseconds);
      table.rows.push_back({entry.kernel, to_string(shape), as_time(before), as_time(after),
                            before.ties_with(after) ? "tie, " + gain : gain});
    }
  }
  return table;
}

Table bench_table(const BenchResults& bench) {
  const bool several_plugins = std::ranges::any_of(
      bench.rows, [&](const BenchRow& row) { return row.plugin != bench.rows[0].plugin; });
  Table table{{"shape", "configuration", ">us", ">TFLOP/s", ">GB/s", "rank", ""}};
  for (const BenchRow& row : bench.rows) {
    const bool timed = row.rank != Rank::kFailed;
    table.rows.push_back(
        {to_string(row.shape), several_plugins ? row.plugin + ": " + row.kernel : row.kernel,
         timed ? as_time(row.timing) : "-", timed ? strfmt("{:.4g}", row.tflops) : "-",
         timed ? strfmt("{:.4g}", row.gigabytes_per_second) : "-",
         std::string(row.rank == Rank::kSlower ? "" : name_of(row.rank)), row.note});
  }
  return table;
}

Table bench_data(const BenchResults& bench, bool on_emulator) {
  Table table{{"m", "n", "k", "plugin", "kernel", "microseconds", "spread", "tflops",
               "gigabytes_per_second", "rank", "emulator", "note"}};
  for (const BenchRow& row : bench.rows) {
    const auto number = [&](double value) {
      return row.rank == Rank::kFailed ? "" : strfmt("{:.6g}", value);
    };
    table.rows.push_back(
        {std::to_string(row.shape.m), std::to_string(row.shape.n), std::to_string(row.shape.k),
         row.plugin, row.kernel, number(row.timing.microseconds), number(row.timing.spread),
         number(row.tflops), number(row.gigabytes_per_second), std::string(name_of(row.rank)),
         on_emulator ? "true" : "false", row.note});
  }
  return table;
}

std::vector<std::string> drift_lines(const BenchResults& bench) {
  std::vector<std::string> lines;
  lines.reserve(bench.drifts.size());
  for (const Drift& drift : bench.drifts) {
    lines.push_back(strfmt(
        "drift at {}: the reference, {}, changed by {:+.1f}% from the first rounds to the last",
        to_string(drift.shape), drift.kernel, 100 * drift.change));
  }
  return lines;
}

std::vector<std::string> trend_lines(const Trends& trends) {
  if (trends.nights.empty()) return {};
  std::vector<std::string> lines{strfmt("against {}: {}, {} fixed, bits changed in {}",
                                        counted(trends.nights.size() - 1, "earlier run"),
                                        counted(trends.new_failures.size(), "new failure"),
                                        trends.fixed.size(),
                                        counted(trends.bit_changes.size(), "configuration"))};
  if (!trends.new_failures.empty())
    lines.push_back("new failures: " + first_few(trends.new_failures));
  if (!trends.fixed.empty()) lines.push_back("fixed: " + first_few(trends.fixed));
  for (std::size_t i = 0; i < std::min<std::size_t>(trends.bit_changes.size(), 5); ++i) {
    const Trends::BitChange& change = trends.bit_changes[i];
    lines.push_back(strfmt("the bits of {} first changed on {}, in {}{}", change.kernel,
                           change.started, counted(change.cases, "case"),
                           change.other_device ? ", as did the device" : ""));
  }
  return lines;
}

}  // namespace gemmgate
