// `gemmgate audit`.
#include "workflows/audit.hpp"

#include "base/error.hpp"
#include "cli/reporting_command.hpp"
#include "cli/shared_options.hpp"
#include "reports/reports.hpp"

namespace gemmgate::cli {
namespace {

class AuditCommand : public ReportingCommand {
 public:
  AuditCommand() : ReportingCommand({.command = "audit"}) {
    options.input("old", "FILE", audit_.before, "A plug-in, or the results of an earlier run")
        .or_folder_with(kResultsFile)
        .required();
    options.input("new", "FILE", audit_.after, "Likewise; with --pair, leave it out")
        .or_folder_with(kResultsFile);
    options.texts("--pair", "NAME", audit_.pair, "Compare two configurations of one plug-in")
        .takes(Option::Count::kPair);
    options.input("--vectors", "FILE", audit_.gate.selection.vector_file,
                  "Without it, small vectors are made to fit both sides");
    const auto allow = [this](const std::string& name) {
      audit_.allowed.push_back(parse_allowed_status(name));
    };
    options.value("--allow", "STATUS", allow, "Do not fail on changed, fixed, added or removed")
        .takes(Option::Count::kCommaList)
        .one_of({"changed", "fixed", "added", "removed"});
    options.flag("--time", audit_.time, "Also time both sides");
    add_timing(options, audit_.shapes, audit_.rounds);
    add_replay(options, audit_.gate.selection, audit_.how);
    add_strict(options, audit_.gate.selection.demands);
    add_report_options();
  }

 private:
  Run work() override {
    if (audit_.pair.empty() && audit_.after.empty())
      fail("audit needs OLD and NEW, or one plug-in and --pair A B{}", options.advice_on_lists());
    if (!audit_.time) note_unused({"--shape", "--rounds"}, "without --time");
    if (may_be_results(audit_.after)) note_unused({"--strict"}, "when NEW is earlier results");
    if (may_be_results(audit_.before) && may_be_results(audit_.after)) {
      note_unused({"--seed", "--timeout"}, "when both sides are earlier results");
    } else if (!audit_.time && options.given("--vectors")) {
      note_unused({"--seed"}, "with a vector file");
    }

    Run run = run_audit(Installation::of_this_program(), audit_);
    // A plug-in is checked when it is opened, but a new side that is recorded is never opened.
    if (audit_.how.require_gpu && !run.subject.on_gpu())
      fail("--require-gpu: {} was not recorded on a GPU", audit_.after.string());
    return run;
  }

  AuditOptions audit_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace gemmgate::cli
