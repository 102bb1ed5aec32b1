// Reads a command line, and lays out the help. parser.cpp is the only file that sees CLI11, which
// is slow to compile.
#pragma once

#include "cli/command.hpp"

namespace gemmgate::cli {

enum class Request { kRun, kHelp };

/// Fills in the flags, and Option::given, from the words that follow the command's name. Fails if
/// they cannot be told apart into options and values.
Request parse(const CommandEntry& command, Options& options, Words words);

std::string command_help(const CommandEntry& command, Options& options);
std::string program_help();

}  // namespace gemmgate::cli
