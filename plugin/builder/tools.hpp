// Programs and scratch folders, as the build recipe needs them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/process.hpp"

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

/// A new folder in `parent` that is removed with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace gemmgate::building
