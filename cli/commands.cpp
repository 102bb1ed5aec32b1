// Turns the command line into a workflow's options, and its outcome into output and a status.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "cli/arguments.hpp"
#include "plugin/builder/builder.hpp"
#include "reports/reports.hpp"
#include "workflows/audit.hpp"
#include "workflows/bench.hpp"
#include "workflows/generate.hpp"
#include "workflows/import.hpp"
#include "workflows/inspect.hpp"
#include "workflows/judge.hpp"
#include "workflows/list.hpp"
#include "workflows/selftest.hpp"
#include "workflows/shrink.hpp"

namespace gemmgate::cli {
namespace {

constexpr std::int64_t kLongestRange = 100'000;

int print(const std::string& text, int status = 0) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  return status;
}

std::string only(const Arguments::Texts& values, std::string_view option) {
  if (values.size() > 1) fail("{} takes one value here", option);
  return values.empty() ? "" : values[0];
}

// "1,17,32..40"; a range may also be written 32-40.
std::vector<std::int64_t> parse_rows(const std::string& list) {
  const auto number = [&](std::string_view digits) {
    const std::int64_t value = parse_integer(digits).value_or(0);
    if (value < 1 || value > kMostRepeatedElements) {
      fail("--m '{}' is not a list of positive whole numbers, such as 1,17,32..40", list);
    }
    return value;
  };
  std::vector<std::int64_t> rows;
  for (const std::string& item : list.empty() ? Arguments::Texts{} : split(list, ',')) {
    const std::size_t gap = std::min(item.find(".."), item.find('-'));
    const std::int64_t first = number(item.substr(0, gap));
    const std::int64_t last =
        gap == std::string::npos ? first : number(item.substr(gap + (item[gap] == '-' ? 1 : 2)));
    if (last < first || last - first > kLongestRange)
      fail("--m '{}' has a range that is empty or longer than {}", list, kLongestRange);
    for (std::int64_t m = first; m <= last; ++m) rows.push_back(m);
  }
  return rows;
}

std::int64_t single_m(const Arguments& from, std::int64_t absent) {
  const std::vector<std::int64_t> rows = parse_rows(from.m);
  if (rows.size() > 1) fail("--m takes one value here: a vector serves every smaller M too");
  return rows.empty() ? absent : rows[0];
}

std::vector<Shape> shapes_of(const Arguments& from) {
  std::vector<Shape> shapes(from.shapes.size());
  std::ranges::transform(from.shapes, shapes.begin(), parse_shape);
  return shapes;
}

PluginChoice plugin_choice(const Arguments& from, const std::string& path) {
  return {path, from.sanitize, from.require_gpu, from.timeout};
}

Demands replay_options(const Arguments& from) {
  if (std::isnan(from.tolerance) || std::isnan(from.timeout))
    fail("--tolerance and --timeout must be numbers");
  return {from.exact_bits, from.tolerance};
}

GateOptions gate_options(const Arguments& from, const std::string& vector_file) {
  GateOptions options{{vector_file, from.filters, from.vector_globs, parse_rows(from.m),
                       from.seed.value_or(0), replay_options(from)}};
  if (!from.shard.empty()) options.shard = parse_shard(from.shard);
  options.run_label = from.run_id;
  if (!from.known_failures.empty())
    options.known_failures =
        parse_known_failures(read_file(from.known_failures, 1 << 24), from.known_failures);
  return options;
}

// Whatever could make the reports fail is tried before the work, not after it.
int run_and_report(const Arguments& from, const std::function<Run()>& work) {
  const bool keeps_reports = !from.report.empty();
  if (keeps_reports)
    claim_report_folder(from.report, from.command, {from.files.begin(), from.files.end()});
  History history;
  Run run;
  try {
    history = read_history({from.history.begin(), from.history.end()});
    run = work();
  } catch (const std::exception& error) {
    if (keeps_reports) record_refusal(from.report, from.command, error.what());
    throw;
  }
  std::ranges::copy(history.warnings, std::back_inserter(run.warnings));
  const Report report{run, summarize(run), find_trends(run, history.runs)};
  const bool color = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (!run.results.empty() || run.shards > 1 || run.audit)
    print(terminal_report(report, {color, from.verbose}));
  if (keeps_reports) write_report_folder(report, from.report);
  if (!report.summary.verdict.problem.empty()) throw Error(report.summary.verdict.problem);
  return report.summary.verdict.exit_status;
}

int generate(const Installation& installation, const Arguments& from) {
  return print(run_generate(installation, {from.suite,
                                           only(from.plugins, "--for"),
                                           from.filters,
                                           from.shapes,
                                           {from.model, from.ranks, from.treat_as},
                                           from.layers,
                                           single_m(from, GenerateOptions().model_rows),
                                           from.weights,
                                           from.patterns,
                                           from.activations,
                                           from.seed,
                                           from.output}));
}

int gate(const Installation& installation, const Arguments& from) {
  return run_and_report(from, [&] {
    GateOptions options = gate_options(from, only(from.files, "gate"));
    const PluginChoice plugin = plugin_choice(from, only(from.plugins, "--kernels"));
    options.subject_arguments = plugin.arguments();
    options.selection.shapes = shapes_of(from);
    if (plugin.path.empty())
      options.notes.emplace_back("these are gemmgate's own kernels; --kernels names yours");
    if (!from.report.empty()) {
      options.checkpoint = [&](const Run& unfinished) {
        write_report_folder({unfinished, summarize(unfinished)}, from.report);
      };
    }
    return run_gate(*installation.open(plugin), options);
  });
}

int judge(const Installation& /*installation*/, const Arguments& from) {
  return run_and_report(from, [&] {
    return run_judge(
        {from.files[0], from.files[1], from.accumulator, from.output_type, replay_options(from)});
  });
}

int audit(const Installation& installation, const Arguments& from) {
  return run_and_report(from, [&] {
    std::vector<AuditStatus> allowed;
    for (const auto& name : from.allowed) allowed.push_back(parse_allowed_status(name));
    const AuditOptions options{gate_options(from, from.vector_file),
                               from.files[0],
                               from.files.size() > 1 ? from.files[1] : "",
                               from.pair,
                               allowed,
                               plugin_choice(from, ""),
                               from.time,
                               shapes_of(from),
                               from.rounds};
    return run_audit(installation, options);
  });
}

int bench(const Installation& installation, const Arguments& from) {
  return run_and_report(from, [&] {
    BenchOptions options{gate_options(from, only(from.files, "bench")),
                         {},
                         shapes_of(from),
                         from.reference,
                         from.rounds};
    for (const std::string& path : from.plugins.empty() ? Arguments::Texts{""} : from.plugins)
      options.plugins.push_back(plugin_choice(from, path));
    return run_bench(installation, options);
  });
}

int build(const Installation& installation, const Arguments& from) {
  const Backend backend = !from.backend.empty()
                              ? parse_backend(normalized(from.backend))
                              : (from.sanitize ? Backend::kCpu : default_backend());
  const BuildRequest request{.sources = {from.files.begin(), from.files.end()},
                             .output = from.output,
                             .backend = backend,
                             .sanitize = from.sanitize,
                             .executable = from.executable,
                             .flags = from.compiler_flags,
                             .support_dir = installation.support_folder(),
                             .architectures = from.architectures};
  try {
    build_plugin(request);
  } catch (const std::exception& error) {
    if (!from.backend.empty() || backend != Backend::kCuda) throw;
    fail("{}, which this machine's GPU chose; source with AMD's builtins needs --backend cpu",
         error.what());
  }
  return print(strfmt("built {} for the {} back end\n", from.output, backend_name(backend)));
}

CheckpointRequest checkpoint_request(const Arguments& from) {
  const std::string weights = only(from.weights, "--weights");
  const std::string pattern = only(from.patterns, "--pattern");
  return {from.files[0],
          from.tensor,
          weights.empty() ? nullptr : &find_weight_format(weights),
          from.ranks,
          from.rank,
          from.split,
          from.n_slice,
          from.k_slice,
          from.captured,
          from.captured_tensor,
          single_m(from, 0),
          pattern.empty() ? &kNormal : &find_pattern(pattern),
          from.seed.value_or(0)};
}

int import_file(const Installation& /*installation*/, const Arguments& from) {
  const Imported imported = run_import({checkpoint_request(from), from.activations, from.output});
  return print(imported.text, imported.disagrees ? 1 : 0);
}

int shapes(const Installation& /*installation*/, const Arguments& from) {
  return print(run_shapes({from.files[0], from.ranks, from.treat_as}, from.weights));
}

int report(const Installation& /*installation*/, const Arguments& from) {
  return run_and_report(from, [&] {
    const std::vector<Path> files(from.files.begin(), from.files.end());
    std::vector<Run> shards(files.size());
    std::ranges::transform(files, shards.begin(), read_results);
    return merge_shards(std::move(shards), files);
  });
}

int selftest(const Installation& installation, const Arguments& from) {
  const SelftestResult result =
      run_selftest(installation,
                   {gate_options(from, only(from.files, "selftest")).selection,
                    plugin_choice(from, only(from.plugins, "--kernels")), from.huge, from.verbose});
  return print(result.text, result.passed ? 0 : 1);
}

int shrink(const Installation& installation, const Arguments& from) {
  GateOptions options = gate_options(from, only(from.files, "shrink"));
  const PluginChoice plugin = plugin_choice(from, only(from.plugins, "--kernels"));
  options.subject_arguments = plugin.arguments();
  const Path output = from.output.empty() ? "repro.h5" : from.output;
  const Shrunk shrunk = run_shrink(*installation.open(plugin), options, output);
  const Summary summary = summarize(shrunk.run);
  if (summary.verdict.tally.failed == 0)
    fail("{} was written, but passed when it was tried again: the failure comes and goes",
         output.string());
  const CaseResult& failure = shrunk.run.results.front();
  return print(strfmt("shrank {} to {} in {}, and wrote {}\n{}", to_string(shrunk.original),
                      to_string(summary.shape_of(failure)), counted(shrunk.trials, "trial"),
                      output.string(), terminal_failures({shrunk.run, summary}, {})));
}

int inspect(const Installation& /*installation*/, const Arguments& from) {
  return print(inspect_file(checkpoint_request(from), from.verbose));
}

int list(const Installation& installation, const Arguments& from) {
  Arguments::Texts plugins = from.plugins;
  plugins.insert(plugins.end(), from.files.begin(), from.files.end());
  const SubjectInfo subject = installation.load({only(plugins, "--kernels")})->info();
  return print(list_configurations(subject, select_configurations(subject, from.filters)));
}

}  // namespace

int run_command(const Arguments& arguments) {
  static const std::map<std::string, int (*)(const Installation&, const Arguments&)> commands{
      {"generate", generate}, {"gate", gate},         {"judge", judge},        {"audit", audit},
      {"bench", bench},       {"build", build},       {"import", import_file}, {"shapes", shapes},
      {"report", report},     {"selftest", selftest}, {"shrink", shrink},      {"inspect", inspect},
      {"list", list}};
  set_thread_count(arguments.threads);
  return commands.at(arguments.command)(Installation::of_this_program(), arguments);
}

}  // namespace gemmgate::cli
