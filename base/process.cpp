#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

namespace gemmgate {
namespace {

constexpr int kMillisecondsToTidyUp = 1000;

[[noreturn]] void fail_to_run(const ProcessOptions& options, int error) {
  throw std::system_error(error, std::generic_category(), "cannot run " + options.command.front());
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + "=";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.starts_with(prefix)) entries.push_back(change);
  }
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::ranges::transform(strings, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

// Starts the program with `descriptors` as its own 0, 1, 2 and so on.
pid_t spawn(const ProcessOptions& options, const std::vector<int>& descriptors) {
  // Each is first copied to a number above them all, so that placing one overwrites no other.
  const int count = static_cast<int>(descriptors.size());
  std::vector<Descriptor> copies;
  for (const int descriptor : descriptors) {
    if (copies.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, count)).number() < 0)
      fail_to_run(options, errno);
  }
  const std::vector<std::string> environment = environment_with(options.environment);
  const std::vector<char*> variables = pointers_to(environment);
  const std::vector<char*> arguments = pointers_to(options.command);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; target < count; ++target)
    posix_spawn_file_actions_adddup2(&actions, copies[target].number(), target);
  // A group of its own is in the terminal's background, where SIGTTOU could stop it for printing.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTOU);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &blocked);

  pid_t pid = -1;
  const int error =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_run(options, error);
  return pid;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Ending::killed_from_outside() const {
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

std::string Ending::describe() const {
  return signal != 0 ? strsignal(signal) : "exit status " + std::to_string(status);
}

Process::Process(const ProcessOptions& options) {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::array<int, 2> ends{};
  if (nothing.number() < 0 || pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_run(options, errno);
  captured_ = Descriptor(ends[0]);
  const Descriptor capture(ends[1]);
  const auto descriptor_of = [&](Sink sink) {
    if (sink == Sink::kOurStandardError) return STDERR_FILENO;
    return (sink == Sink::kCapture ? capture : nothing).number();
  };
  std::vector<int> descriptors{nothing.number(), descriptor_of(options.output),
                               descriptor_of(options.errors)};
  for (const int descriptor : options.inherited) descriptors.push_back(descriptor);
  pid_ = spawn(options, descriptors);
}

Process::~Process() {
  if (!has_ended()) kill(-pid_, SIGTERM);
  for (int waited = 0; waited < kMillisecondsToTidyUp && !has_ended(); ++waited) usleep(1000);
  stop();
}

// The child is not reaped here, so that its group's number cannot be reused before `stop`.
bool Process::has_ended() const {
  siginfo_t info{};
  return ending_ || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

bool Process::wait_briefly(int other) {
  std::array<pollfd, 2> watched{
      {{.fd = captured_.number(), .events = POLLIN}, {.fd = other, .events = POLLIN}}};
  // The pipe closes as the child ends, which wakes us. Once it has closed, we must look more often.
  poll(watched.data(), watched.size(), captured_.number() >= 0 ? 50 : 1);
  if (watched[0].revents == POLLHUP) captured_ = Descriptor();
  return watched[1].revents != 0;
}

std::string Process::read_output() {
  int waiting = 0;
  if (ioctl(captured_.number(), FIONREAD, &waiting) != 0 || waiting == 0) return "";
  std::string text(waiting, '\0');
  text.resize(std::max<ssize_t>(read(captured_.number(), text.data(), text.size()), 0));
  return text;
}

Ending Process::stop() {
  if (ending_) return *ending_;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // It may have moved to another group.
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0) {
    // Where SIGCHLD is ignored, the system keeps no record of how a child ended.
    if (errno != EINTR) return ending_.emplace();
  }
  ending_ = WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)}
                                : Ending{.status = WEXITSTATUS(status)};
  return *ending_;
}

FinishedProcess run_process(const ProcessOptions& options, const std::function<void()>& check) {
  Process process(options);
  std::string output;
  for (bool ended = false; !ended;) {
    process.wait_briefly();
    ended = process.has_ended();
    output += process.read_output();
    if (check) check();
  }
  return {.ending = process.stop(), .output = std::move(output)};
}

}  // namespace gemmgate
