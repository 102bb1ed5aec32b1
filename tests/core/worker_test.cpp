#include <sys/socket.h>
#include <unistd.h>

#include <future>

#include "base/files.hpp"
#include "base/memory.hpp"
#include "base/process.hpp"
#include "harness/worker/protocol.hpp"
#include "tests/support/catch.hpp"

namespace gemmgate::test {
namespace {

// A worker that answers after 1.5 seconds, and gives signs of life until then.
worker::Received wait_for_slow_worker(double longest_seconds) {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const std::future<void> answered = std::async(std::launch::async, [&] {
    for (int sign = 0; sign < 75; ++sign, usleep(20'000)) worker::send(ends[1], {});
    worker::send(ends[1], {7});
  });
  Bytes message;
  const worker::Received received =
      worker::receive(ends[0], message, {.seconds = 1, .longest_seconds = longest_seconds},
                      [] { return usleep(1000) == 0; });
  answered.wait();
  for (const int end : ends) close(end);
  return received;
}

TEST_CASE("signs of life put off a timeout, unless it was chosen") {
  CHECK(wait_for_slow_worker(600) == worker::Received::kMessage);
  CHECK(wait_for_slow_worker(0) == worker::Received::kTimedOut);
}

TEST_CASE("a process gets its environment, and says what it printed and how it ended") {
  const auto run_script = [](const char* script) {
    return run_process({.command = {"sh", "-c", script},
                        .environment = {"HOME", "TILE=16"},
                        .output = Sink::kCapture});
  };
  const FinishedProcess exited = run_script("echo ${HOME-none} $TILE; echo lost >&2; exit 3");
  CHECK(exited.output == "none 16\n");
  CHECK(exited.ending.status == 3);
  CHECK(run_script("head -c 1000000 /dev/zero").output.size() == 1'000'000);
  CHECK(run_script("kill -KILL $$").ending.killed_from_outside());
  CHECK_THROWS_WITH(run_process({.command = {"no-such-program"}}),
                    ContainsSubstring("cannot run no-such-program"));
}

TEST_CASE("the memory limit is the lowest of a control group and those above it") {
  const Path root = std::filesystem::temp_directory_path() / strfmt("gemmgate-cgroup-{}", getpid());
  make_folder(root / "job/step");
  make_folder(root / "memory/job");
  write_file(root / "job/step/memory.max", "max\n");
  write_file(root / "job/memory.max", "4000\n");
  write_file(root / "memory/job/memory.limit_in_bytes", "3000\n");
  const auto limit_of = [&](std::string_view membership) {
    write_file(root / "membership", membership);
    return cgroup_memory_limit(root / "membership", root);
  };
  CHECK(limit_of("0::/job/step\n") == 4000);
  CHECK(limit_of("5:cpu:/\n4:memory:/job\n0::/\n") == 3000);
  CHECK(std::isinf(limit_of("0::/\n")));
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace gemmgate::test
