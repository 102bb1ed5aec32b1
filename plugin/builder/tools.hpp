// Runs programs, as the build recipe needs it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "base/scratch_folder.hpp"

namespace gemmgate::building {

using Command = std::vector<std::string>;

inline void append(Command& command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
}

/// Runs a program with no shell, and with its output on standard error. Throws `failure` unless it
/// succeeds. With GEMMGATE_VERBOSE set, prints the command first. An interrupt stops the program.
void run(const Command& command, const std::string& failure);

/// The same, but it keeps what the program prints as its errors, and does not throw if that fails.
FinishedProcess run_quietly(const Command& command);

/// A program's standard output, whether it succeeds or not.
std::string output_of(const Command& command);

/// `name` itself if it has a folder, or else the first match on PATH. Empty if there is none.
std::filesystem::path find_program(const std::filesystem::path& name);

}  // namespace gemmgate::building
