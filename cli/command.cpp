#include "cli/command.hpp"

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "cli/spelling.hpp"

namespace gemmgate::cli {
namespace {

constexpr CommandEntry kCommands[] = {
    {.name = "generate", .summary = "Make exact reference vectors", .make = generate_command},
    {.name = "gate",
     .summary = "Replay vectors through every kernel configuration",
     .make = gate_command},
    {.name = "judge",
     .summary = "Give the verdict on outputs that were made elsewhere",
     .make = judge_command},
    {.name = "audit", .summary = "Tell whether a change altered any bit", .make = audit_command},
    {.name = "bench",
     .summary = "Time the configurations that pass, side by side",
     .make = bench_command},
    {.name = "build", .summary = "Compile HIP sources into a plug-in", .make = build_command},
    {.name = "import",
     .summary = "Make vectors from operands or from a checkpoint",
     .make = import_command},
    {.name = "shapes", .summary = "Print a model's linear layers as NxK", .make = shapes_command},
    {.name = "report",
     .summary = "Merge shards, and write reports from results",
     .make = report_command},
    {.name = "selftest",
     .summary = "Run the gate on kernels that are wrong on purpose",
     .make = selftest_command},
    {.name = "mutate",
     .summary = "Change your kernels in small ways, and count what the gate notices",
     .make = mutate_command},
    {.name = "shrink",
     .summary = "Reduce a failing case to a small vector file",
     .make = shrink_command},
    {.name = "inspect",
     .summary = "Show what a vector file or a checkpoint holds",
     .make = inspect_command},
    {.name = "list", .summary = "Show a plug-in's configurations", .make = list_command},
    {.name = "help", .summary = "Show the commands, or the options of one", .make = help_command},
    {.name = "completion",
     .summary = "Print a script that completes commands in a shell",
     .make = completion_command},
};

}  // namespace

std::span<const CommandEntry> all_commands() { return kCommands; }

Words command_names() {
  Words names;
  for (const CommandEntry& command : kCommands) names.emplace_back(command.name);
  return names;
}

const CommandEntry& find_command(std::string_view name) {
  for (const CommandEntry& command : kCommands) {
    if (name == command.name) return command;
  }
  Words known = command_names();
  known.emplace_back("--version");
  const std::string meant = closest_word(std::string(name), known);
  if (!meant.empty()) fail("unknown command '{}'; did you mean {}?", name, meant);
  fail("unknown command '{}' (known: {})", name, join(command_names()));
}

int Command::execute() {
  options.store();
  return run();
}

void Command::add_threads_and_verbose() {
  const auto set_threads = [](const std::string& text) {
    set_thread_count(integer_in(text, 1, 1024));
  };
  options.value("--threads", "COUNT", set_threads, "Host threads; by default all cores");
  options.flag("--verbose", verbose_, "Leave nothing out").short_name = "-v";
}

void Command::note_unused(const Words& names, std::string_view when) {
  for (const std::string& name : names) {
    if (options.given(name)) notes.push_back(strfmt("{} has no effect {}", name, when));
  }
}

}  // namespace gemmgate::cli
