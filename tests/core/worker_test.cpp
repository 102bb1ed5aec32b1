#include <sys/socket.h>
#include <unistd.h>

#include <future>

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
  const worker::Received received = worker::receive(ends[0], message, 1, longest_seconds);
  answered.wait();
  for (const int end : ends) close(end);
  return received;
}

TEST_CASE("signs of life put off a timeout, unless it was chosen") {
  CHECK(wait_for_slow_worker(600) == worker::Received::kMessage);
  CHECK(wait_for_slow_worker(0) == worker::Received::kTimedOut);
}

}  // namespace
}  // namespace gemmgate::test
