// A command of the program. Each has a file in cli/commands, and a row in command.cpp.
#pragma once

#include <memory>
#include <span>

#include "cli/options.hpp"
#include "harness/verdict/run_verdict.hpp"

namespace gemmgate::cli {

/// A command's constructor binds its options to its members, and run() hands those to a workflow.
class Command {
 public:
  Command() = default;
  virtual ~Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  /// Stores the parsed options, and runs. Returns exit status 0 or 1, and throws for 2.
  virtual int execute();

  Options options;
  Words notes;  ///< for standard error, after the run

 protected:
  virtual int run() = 0;

  void add_threads_and_verbose();
  /// Notes each of these options that was given, and has no effect `when`, as in "without --time".
  void note_unused(const Words& names, std::string_view when);

  bool verbose_ = false;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

std::span<const CommandEntry> all_commands();
Words command_names();
/// Fails on an unknown name, with a suggestion if there is one.
const CommandEntry& find_command(std::string_view name);

std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> build_command();
std::unique_ptr<Command> completion_command();
std::unique_ptr<Command> gate_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> help_command();
std::unique_ptr<Command> import_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> judge_command();
std::unique_ptr<Command> list_command();
std::unique_ptr<Command> mutate_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> selftest_command();
std::unique_ptr<Command> shapes_command();
std::unique_ptr<Command> shrink_command();

}  // namespace gemmgate::cli
