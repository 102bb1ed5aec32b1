// The one way in which gemmgate starts another program.
//
// This file and process.cpp use only the standard library and POSIX, because the emulator carries
// them into users' plug-ins. Errors are thrown as std::system_error.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gemmgate {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Where a child's standard output or standard error goes.
enum class Sink { kDiscard, kCapture, kOurStandardError };

struct ProcessOptions {
  /// The program and its arguments. There is no shell, and a bare name is looked up on PATH.
  std::vector<std::string> command;
  /// Changes to our own environment: NAME=value to set, or a bare NAME to remove.
  std::vector<std::string> environment;
  Sink output = Sink::kDiscard;
  Sink errors = Sink::kDiscard;
  /// The child gets these as its descriptors 3, 4 and so on.
  std::vector<int> inherited;
};

/// How a process ended.
struct Ending {
  int status = -1;  ///< what it passed to exit, if it did
  int signal = 0;   ///< what ended it, if a signal did

  bool succeeded() const { return status == 0; }
  /// Whether the signal is one that other programs send, and not the result of a fault.
  bool killed_from_outside() const;
  /// "exit status 3", or "Segmentation fault".
  std::string describe() const;
};

/// A running child, whose standard input is empty. It leads a process group of its own, so Ctrl-C
/// does not reach it, and whatever it starts can be ended with it.
class Process {
 public:
  explicit Process(const ProcessOptions& options);
  /// If the child still runs, it gets SIGTERM and a moment to tidy up before `stop`.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  bool has_ended() const;
  /// Waits until there is captured output or `other` can be read, but for some milliseconds at
  /// most. Returns whether `other` can be read.
  bool wait_briefly(int other = -1);
  /// The captured output that has come since the last call. A child blocks while it is not read.
  std::string read_output();
  /// Kills what is left of the process group, and says how the child ended.
  Ending stop();

 private:
  pid_t pid_ = -1;
  Descriptor captured_;
  std::optional<Ending> ending_;
};

struct FinishedProcess {
  Ending ending;
  std::string output;  ///< what was captured
};

/// Runs a program to its end. `check` is called often meanwhile, and may throw to stop it.
FinishedProcess run_process(const ProcessOptions& options, const std::function<void()>& check = {});

}  // namespace gemmgate
