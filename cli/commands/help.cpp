// `gemmgate help`.
#include "cli/output.hpp"
#include "cli/parser.hpp"

namespace gemmgate::cli {
namespace {

class HelpCommand : public Command {
 public:
  HelpCommand() {
    options.text("command", "NAME", name_, "Without it, the commands are listed")
        .one_of(command_names());
  }

 private:
  int run() override {
    if (name_.empty()) {
      print(program_help());
    } else {
      const CommandEntry& entry = find_command(name_);
      print(command_help(entry, entry.make()->options));
    }
    return 0;
  }

  std::string name_;
};

}  // namespace

std::unique_ptr<Command> help_command() { return std::make_unique<HelpCommand>(); }

}  // namespace gemmgate::cli
