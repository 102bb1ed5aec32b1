#include "plugin/builder/tools.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "base/interrupt.hpp"
#include "base/process.hpp"

namespace gemmgate::building {

namespace fs = std::filesystem;

namespace {

void show(const Command& command) {
  if (std::getenv("GEMMGATE_VERBOSE") != nullptr)
    std::fprintf(stderr, "%s\n", join(command, " ").c_str());
}

}  // namespace

FinishedProcess run_quietly(const Command& command) {
  show(command);
  return run_process(
      {.command = command, .output = Sink::kOurStandardError, .errors = Sink::kCapture},
      throw_if_interrupted);
}

void run(const Command& command, const std::string& failure) {
  show(command);
  const ProcessOptions options{
      .command = command, .output = Sink::kOurStandardError, .errors = Sink::kOurStandardError};
  if (!run_process(options, throw_if_interrupted).ending.succeeded()) throw Error(failure);
}

std::string output_of(const Command& command) {
  return run_process({.command = command, .output = Sink::kCapture}, throw_if_interrupted).output;
}

fs::path find_program(const fs::path& name) {
  const auto runs = [](const fs::path& file) {
    return access(file.c_str(), X_OK) == 0 && !fs::is_directory(file);
  };
  if (name.has_parent_path()) return runs(name) ? name : "";
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (runs(folder / name)) return folder / name;
  }
  return "";
}

}  // namespace gemmgate::building
