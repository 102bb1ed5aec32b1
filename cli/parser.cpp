#include "cli/parser.hpp"

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "cli/spelling.hpp"

namespace gemmgate::cli {
namespace {

using Count = Option::Count;

constexpr const char* kExitStatuses =
    "Exit status: 0, all passed. 1, a kernel failed or bits changed. 2, bad input, or the run "
    "could not be done.";

void define_option(CLI::App& app, Option& option) {
  const std::string names =
      (option.short_name.empty() ? "" : option.short_name + ",") + option.name;
  if (option.flag != nullptr) {
    app.add_flag(names, *option.flag, option.help);
    return;
  }
  const CLI::callback_t keep = [&option](const CLI::results_t& values) {
    option.given = values;
    return true;
  };
  // Options::store counts the values, and has the better message.
  CLI::Option& defined = *app.add_option(names, keep, option.help)->take_all();
  defined.type_name(option.value_name)->required(option.is_required);
  if (option.count == Count::kPair) {
    defined.expected(2);
  } else if (option.count != Count::kOne) {
    defined.expected(1, -1);
  }
  defined.allow_extra_args(option.count == Count::kWordList);
}

void define_command(CLI::App& app, const CommandEntry& command, Options& options) {
  app.name(strfmt("gemmgate {}", command.name))->description(command.summary);
  app.footer(kExitStatuses)->allow_extras();
  for (Option& option : options.table) define_option(app, option);
}

std::string name_in(const std::string& word) { return word.substr(0, word.find('=')); }

const Option* find_short(const Options& options, char letter) {
  const auto found =
      std::ranges::find(options.table, std::string{'-', letter}, &Option::short_name);
  return found == options.table.end() ? nullptr : &*found;
}

// The option that `--name` or `--name=value` names, or the last one of a group such as `-vo`.
const Option* find_option(const Options& options, const std::string& word) {
  if (word.starts_with("--")) {
    const auto found = std::ranges::find(options.table, name_in(word), &Option::name);
    return found == options.table.end() ? nullptr : &*found;
  }
  const Option* last = nullptr;
  for (const char letter : word.starts_with('-') ? word.substr(1) : "") {
    last = find_short(options, letter);
    if (last == nullptr || last->flag == nullptr) break;
  }
  return last;
}

// The option that the word seems to be, or empty.
std::string closest_option(const Options& options, const std::string& word) {
  Words names{"--help"};
  for (const Option& option : options.table) {
    if (!option.is_positional()) names.push_back(option.name);
  }
  return closest_word(name_in(word), names);
}

// A word such as `-dash`, which is like none of the options, can only be meant as a value.
bool reads_as_option(const Options& options, const std::string& word) {
  return word == "--" || word == "-h" || find_option(options, word) != nullptr ||
         (word.starts_with("--") && !closest_option(options, word).empty());
}

// Says what is wrong if word i is empty, or is an option that has no value.
std::string describe_missing_value(const Options& options, const Words& words, std::size_t i) {
  const std::string& word = words[i];
  if (word.empty()) return "an argument is empty; is a shell variable unset?";
  const Option* option = find_option(options, word);
  if (option == nullptr) return "";
  const bool awaits_value =
      option->flag == nullptr &&
      (word.starts_with("--") ? word == option->name
                              : word.find(option->short_name.back()) == word.size() - 1);
  const bool is_last = i + 1 == words.size();
  if (word == option->name + "=" || (awaits_value && !is_last && words[i + 1].empty()))
    return strfmt("{} has an empty value; is a shell variable unset?", option->name);
  if (!awaits_value) return "";
  if (is_last) return strfmt("{} needs a value; is a shell variable unset?", word);
  if (!reads_as_option(options, words[i + 1])) return "";
  return strfmt(
      "{0} needs a value, and {1} follows it; is a shell variable unset? If that is the value, "
      "write {2}={1}",
      word, words[i + 1], option->name);
}

// CLI11 gives an option that lacks its value the next word, whatever that is. An unset shell
// variable would then switch off the next option, or come to mean "the default". Such words are
// left out, and the rest is still parsed, so that the refusal can reach the report folder.
Words without_missing_values(Options& options, const Words& words) {
  Words kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string fault = describe_missing_value(options, words, i);
    if (fault.empty()) kept.push_back(words[i]);
    if (options.refusal.empty()) options.refusal = fault;
  }
  return kept;
}

// CLI11 ends a list of words at `--`, so one goes before a word that does not belong to the list.
void end_lists(const Options& options, Words& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const Option* option = find_option(options, words[i]);
    if (option == nullptr || !option->ends_list) continue;
    const std::size_t second_value = words[i] == option->name ? i + 2 : i + 1;
    for (std::size_t j = second_value; j < words.size() && !words[j].starts_with('-'); ++j) {
      if (!option->ends_list(words[j])) continue;
      words.insert(words.begin() + j, "--");
      break;
    }
  }
}

void refuse_leftovers(const CommandEntry& command, const Options& options, Words leftovers) {
  std::erase(leftovers, "--");
  if (leftovers.empty()) return;
  options.throw_refusal();
  const auto unknown = std::ranges::find_if(
      leftovers, [](const std::string& word) { return word.starts_with('-'); });
  if (unknown == leftovers.end())
    fail("{} is one argument too many; see `gemmgate help {}`", leftovers[0], command.name);
  std::string advice = strfmt("see `gemmgate help {}`", command.name);
  if (options.after_dashes != nullptr) advice = "compiler flags go last, after --";
  if (const std::string meant = closest_option(options, *unknown); !meant.empty())
    advice = strfmt("did you mean {}?", meant);
  fail("{} has no option {}; {}", command.name, name_in(*unknown), advice);
}

}  // namespace

Request parse(const CommandEntry& command, Options& options, Words words) {
  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && options.after_dashes != nullptr) {
    options.after_dashes->assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  words = without_missing_values(options, words);
  end_lists(options, words);

  CLI::App app;
  define_command(app, command, options);
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    options.throw_refusal();
    return Request::kHelp;
  } catch (const CLI::ParseError& error) {
    options.throw_refusal();
    // A required option is missing most often because it is misspelt.
    refuse_leftovers(command, options, app.remaining());
    fail("{}{}; see `gemmgate help {}`", error.what(), options.advice_on_lists(), command.name);
  }
  refuse_leftovers(command, options, app.remaining());
  return Request::kRun;
}

std::string command_help(const CommandEntry& command, Options& options) {
  CLI::App app;
  define_command(app, command, options);
  return app.help();
}

std::string program_help() {
  CLI::App app("Exact test vectors and a verification gate for quantized GEMM kernels.",
               "gemmgate");
  app.footer(kExitStatuses);
  app.add_flag("--version")->description("Print the version and exit");
  app.require_subcommand(0, 1);
  for (const CommandEntry& command : all_commands())
    app.add_subcommand(command.name, command.summary);
  return app.help();
}

}  // namespace gemmgate::cli
