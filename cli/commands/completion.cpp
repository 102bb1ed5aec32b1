// `gemmgate completion`: scripts for three shells, made from the commands' tables of options.
#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace gemmgate::cli {
namespace {

Words spellings_of(const Option& option) {
  if (option.short_name.empty()) return {option.name};
  return {option.short_name, option.name};
}

// Each branch sets the words to offer, and whether to offer file names beside them.
std::string bash_branches(const CommandEntry& command) {
  const std::unique_ptr<Command> made = command.make();
  Words names{"--help"};
  std::string for_values;
  std::string for_arguments = "words=''";
  for (const Option& option : made->options.table) {
    const std::string offer =
        strfmt("words='{}'{}", join(option.choices, " "), option.names_a_path() ? " files=-f" : "");
    if (option.is_positional()) {
      for_arguments = offer;
      continue;
    }
    names.push_back(option.name);
    if (option.flag != nullptr) continue;
    for (const std::string& name : spellings_of(option))
      for_values += strfmt("    '{} {} '*) {} ;;\n", command.name, name, offer);
  }
  return for_values + strfmt("    '{0} '*' -'*) words='{1}' ;;\n    '{0} '*) {2} ;;\n",
                             command.name, join(names, " "), for_arguments);
}

std::string bash_script() {
  std::string branches;
  for (const CommandEntry& command : all_commands()) branches += bash_branches(command);
  return strfmt(R"(_gemmgate() {{
  local word=$2 before=$3 words='' files=''
  # bash splits --name=value at the equals sign.
  if [[ $word == = ]]; then word=''; fi
  if [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then words='{} --help --version'; else
    case "${{COMP_WORDS[1]}} $before $word" in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen $files -W "$words" -- "$word")
}}
complete -o filenames -F _gemmgate gemmgate
)",
                join(command_names(), " "), branches);
}

// An argument of zsh's _arguments, such as '*--filter=[Only these]:GLOB: '.
std::string zsh_specification(const Option& option, const std::string& spelling) {
  std::string action = option.choices.empty() ? " " : strfmt("({})", join(option.choices, " "));
  if (option.names_a_path()) {
    action = option.choices.empty() ? "_files"
                                    : strfmt("{{compadd {}; _files}}", join(option.choices, " "));
  }
  const char* repeats = option.count == Option::Count::kOne ? "" : "*";
  const std::string value = strfmt(":{}:{}", join(split(option.value_name, ':'), "\\:"), action);
  if (option.is_positional()) return shell_quoted(repeats + value);
  const std::string help = join(split(option.help, ']'), "\\]");
  if (option.flag != nullptr) return shell_quoted(strfmt("{}[{}]", spelling, help));
  return shell_quoted(
      strfmt("{}{}{}[{}]{}", repeats, spelling, spelling == option.name ? "=" : "+", help, value));
}

std::string zsh_script() {
  Words commands;
  std::string branches;
  for (const CommandEntry& command : all_commands()) {
    commands.push_back(shell_quoted(strfmt("{}:{}", command.name, command.summary)));
    branches += strfmt("    {}) _arguments '--help[Print the options]'", command.name);
    const std::unique_ptr<Command> made = command.make();
    for (const Option& option : made->options.table) {
      for (const std::string& spelling : spellings_of(option))
        branches += " \\\n      " + zsh_specification(option, spelling);
    }
    branches += " ;;\n";
  }
  return strfmt(R"(#compdef gemmgate
_gemmgate() {{
  if ((CURRENT == 2)); then
    local -a commands=({})
    _describe command commands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# The script is either loaded from a folder of $fpath, or sourced.
if [[ $funcstack[1] == _gemmgate ]]; then _gemmgate "$@"; else compdef _gemmgate gemmgate; fi
)",
                join(commands, "\n      "), branches);
}

std::string fish_line(const CommandEntry& command, const Option& option) {
  std::string line = strfmt("complete -c gemmgate -n '__gemmgate_runs {}'", command.name);
  if (!option.is_positional()) {
    line += strfmt(" -l {} -d {}", option.name.substr(2), shell_quoted(option.help));
    if (!option.short_name.empty()) line += " -s " + option.short_name.substr(1);
    if (option.flag == nullptr) line += " -r";
  }
  if (!option.choices.empty()) line += " -a " + shell_quoted(join(option.choices, " "));
  return line + (option.names_a_path() ? " -F\n" : " -f\n");
}

std::string fish_script() {
  std::string script = R"(function __gemmgate_runs
  set -l words (commandline -opc)
  test "$words[2]" = $argv[1]
end
)";
  for (const CommandEntry& command : all_commands()) {
    script += strfmt("complete -c gemmgate -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                     shell_quoted(command.summary));
    const std::unique_ptr<Command> made = command.make();
    for (const Option& option : made->options.table) script += fish_line(command, option);
  }
  return script;
}

struct Shell {
  std::string_view name;
  std::string (*script)();
};

constexpr Shell kBash{.name = "bash", .script = bash_script};
constexpr Shell kZsh{.name = "zsh", .script = zsh_script};
constexpr Shell kFish{.name = "fish", .script = fish_script};
constexpr std::array kShells{&kBash, &kZsh, &kFish};

class CompletionCommand : public Command {
 public:
  CompletionCommand() {
    options.text("shell", "NAME", shell_, "bash, zsh or fish").one_of(names_in(kShells)).required();
  }

 private:
  int run() override {
    print(find_named(kShells, shell_, "shell").script());
    return 0;
  }

  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace gemmgate::cli
