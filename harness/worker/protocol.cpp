// In both the parent and the worker.
#include "harness/worker/protocol.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>

#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "harness/results/json_types.hpp"

namespace gemmgate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Damage, buffer, place, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Abilities, weights_in_place, padded_weights, least_aligned,
                                   before_unmapped, far_rows, graphs, leftovers, call_afterwards,
                                   overlapping, other_stream, empty_batch, spare_process,
                                   compute_units, unwritten_byte, queues_launches)

namespace worker {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Greeting, error, subject, abilities, names_hash)

namespace {

constexpr std::uint64_t kLongestMessage = 64 << 20;

using Clock = std::chrono::steady_clock;

Clock::time_point from_now(double seconds) {
  if (seconds > 1e9) return Clock::time_point::max();
  return Clock::now() + std::chrono::microseconds(static_cast<std::int64_t>(seconds * 1e6));
}

// A reply travels as a list. To write and read its keys would take a tenth of a small launch.
auto fields_of(auto& reply) {
  auto& report = reply.report;
  return std::tie(reply.error, reply.microseconds, reply.libraries, reply.code, report.outcome,
                  report.message, report.damage, report.findings, report.launched,
                  report.repeated_first, report.counters_left_set, report.has_workspace,
                  report.read_unwritten_flag, report.read_compute_units, report.probes);
}

Received receive_bytes(int socket, void* data, std::size_t size, Clock::time_point deadline,
                       const std::function<bool()>& wait) {
  auto* next = static_cast<char*>(data);
  while (size > 0) {
    throw_if_interrupted();
    const ssize_t count = recv(socket, next, size, wait ? MSG_DONTWAIT : 0);
    if (count > 0) {
      next += count;
      size -= count;
      continue;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return Received::kClosed;
    if (Clock::now() > deadline) return Received::kTimedOut;
    if (wait && !wait()) return Received::kClosed;
  }
  return Received::kMessage;
}

}  // namespace

Request Request::second_call() const {
  Request second = *this;
  for (const Operand operand : kOperands) {
    if (comes_with_call(operand))
      second.operands[static_cast<int>(operand)].offset += second_call_offset;
  }
  second.output_offset += second_call_offset;
  second.is_second_call = true;
  return second;
}

// The size tells most builds between two releases apart.
std::string protocol_version() { return strfmt("{}+{}", GEMMGATE_VERSION, sizeof(Request)); }

Bytes encode(const Request& request) {
  Bytes bytes(sizeof request);
  set_element(bytes, 0, request);
  return bytes;
}
Bytes encode(const Reply& reply) { return nlohmann::json::to_cbor(fields_of(reply)); }
Bytes encode(Greeting greeting) {
  for (const Configuration& kernel : greeting.subject.configurations)
    greeting.names_hash = hash_text(strfmt("{} {}", greeting.names_hash, kernel.name));
  if (std::getenv(std::string(kBriefGreetingVariable).c_str()) != nullptr)
    greeting.subject.configurations.clear();
  return nlohmann::json::to_cbor(greeting);
}

template <>
Request decode(const Bytes& bytes) {
  return element<Request>(bytes, 0);
}

template <>
Reply decode(const Bytes& bytes) {
  const nlohmann::json list = nlohmann::json::from_cbor(bytes);
  Reply reply;
  std::size_t next = 0;
  std::apply([&](auto&... field) { (list.at(next++).get_to(field), ...); }, fields_of(reply));
  return reply;
}

template <>
Greeting decode(const Bytes& bytes) {
  return nlohmann::json::from_cbor(bytes);
}

void send(int socket, const Bytes& message) {
  Bytes framed(sizeof(std::uint64_t));
  set_element<std::uint64_t>(framed, 0, message.size());
  framed.insert(framed.end(), message.begin(), message.end());
  for (std::size_t sent = 0; sent < framed.size();) {
    const ssize_t count = ::send(socket, &framed[sent], framed.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

Received receive(int socket, Bytes& message, Timeout timeout, const std::function<bool()>& wait) {
  Clock::time_point deadline = from_now(timeout.seconds);
  const Clock::time_point last_deadline = std::max(deadline, from_now(timeout.longest_seconds));
  pollfd watched{.fd = socket, .events = POLLIN};
  for (const auto end = from_now(timeout.awake_seconds);
       Clock::now() < end && poll(&watched, 1, 0) == 0;)
    sched_yield();
  std::uint64_t size = 0;
  while (true) {
    const Received header = receive_bytes(socket, &size, sizeof size, deadline, wait);
    if (header != Received::kMessage) return header;
    if (size > 0) break;
    if (Clock::now() > last_deadline) return Received::kTimedOut;
    deadline = std::min(from_now(timeout.seconds), last_deadline);
  }
  if (size > kLongestMessage) return Received::kClosed;  // a kernel has overwritten the worker
  message.resize(size);
  return receive_bytes(socket, message.data(), size, deadline, wait);
}

}  // namespace worker
}  // namespace gemmgate
