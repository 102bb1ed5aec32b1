// The device operations on the emulator. Fills and searches are host work queued on the stream:
// as kernels they would be slow, and the sanitizer would take them for the user's accesses.
#include <hipemu/control.h>
#include <hipemu/probes.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

using std::uint64_t;
using Bytes = const unsigned char*;

constexpr uint64_t kChunk = 2048;

// One chunk of the fill, in step with `memory`.
std::array<unsigned char, kChunk> fill_chunk(const void* memory, std::uint16_t word) {
  const bool odd = reinterpret_cast<std::uintptr_t>(memory) % 2 != 0;
  const std::uint16_t pair = odd ? __builtin_bswap16(word) : word;
  std::array<unsigned char, kChunk> chunk;
  for (uint64_t i = 0; i < kChunk; i += 2) std::memcpy(&chunk[i], &pair, 2);
  return chunk;
}

// `right` is one repeating chunk if `right_step` is 0.
void lower_to_difference(Bytes left, Bytes right, uint64_t right_step, uint64_t bytes,
                         uint64_t* first) {
  for (uint64_t offset = 0; offset < bytes; offset += kChunk, right += right_step) {
    const uint64_t count = std::min(kChunk, bytes - offset);
    if (std::memcmp(left + offset, right, count) == 0) continue;
    const uint64_t found = std::mismatch(right, right + count, left + offset).first - right;
    *first = std::min(*first, offset + found);
    return;
  }
}

int enqueue(void* stream, std::function<void()> work) {
  return check(hipemu::enqueue(as_stream(stream), std::move(work)), "queueing work");
}

int fill(void* memory, std::uint16_t word, uint64_t bytes, void* stream) {
  return enqueue(stream, [=] {
    const auto chunk = fill_chunk(memory, word);
    for (uint64_t offset = 0; offset < bytes; offset += kChunk) {
      std::memcpy(static_cast<char*>(memory) + offset, chunk.data(),
                  std::min(kChunk, bytes - offset));
    }
  });
}

int find_unfilled(const void* memory, std::uint16_t word, uint64_t bytes, uint64_t* first,
                  void* stream) {
  return enqueue(stream, [=] {
    lower_to_difference(static_cast<Bytes>(memory), fill_chunk(memory, word).data(), 0, bytes,
                        first);
  });
}

int find_difference(const void* left, const void* right, uint64_t bytes, uint64_t* first,
                    void* stream) {
  return enqueue(stream, [=] {
    lower_to_difference(static_cast<Bytes>(left), static_cast<Bytes>(right), kChunk, bytes, first);
  });
}

int copy_rows_unseen(void* to, uint64_t to_pitch, const void* from, uint64_t from_pitch,
                     uint64_t row_bytes, uint64_t rows, void* stream) {
  return check(
      hipemu::copy_unseen(to, to_pitch, from, from_pitch, row_bytes, rows, as_stream(stream)),
      "copying");
}

int copy_unseen(void* to, const void* from, uint64_t bytes, void* stream) {
  return copy_rows_unseen(to, bytes, from, bytes, bytes, 1, stream);
}

// Until it is marked otherwise, the sanitizer takes this memory as defined.
int allocate_defined(uint64_t bytes, void** memory) {
  const std::string action = "allocating " + std::to_string(bytes) + " bytes";
  return check(hipMallocManaged(memory, std::max<uint64_t>(bytes, 1)), action.c_str());
}

int status_of(hipemu::FaultKind kind) {
  if (kind == hipemu::FaultKind::kDeadlock) return GEMMGATE_DEADLOCKED;
  return kind == hipemu::FaultKind::kOutOfMemory ? GEMMGATE_OUT_OF_MEMORY : GEMMGATE_FAILED;
}

// The fault is taken even if the launcher has already seen it and carried on.
int wait_and_take_fault() {
  static_cast<void>(hipDeviceSynchronize());
  const hipError_t error = hipGetLastError();
  const std::string fault = hipemu::take_fault();
  return fault.empty() ? check(error, "the kernel")
                       : refuse(fault, status_of(hipemu::fault_kind()));
}

int delay(uint64_t /*microseconds*/, void* stream) {
  return check(hipemu::hold_back(as_stream(stream)), "delaying a stream");
}

int mark(void* memory, uint64_t bytes, int state, const char* label, void* stream) {
  using hipemu::MemoryState;
  constexpr MemoryState kStates[] = {MemoryState::kDefined, MemoryState::kUndefined,
                                     MemoryState::kReadOnly, MemoryState::kNoAccess};
  if (state < 0 || state > GEMMGATE_MEMORY_NO_ACCESS) return refuse("no such memory state");
  return check(
      hipemu::mark(memory, bytes, kStates[state], label != nullptr ? label : "", as_stream(stream)),
      "marking memory");
}

int reserve(uint64_t bytes, void** range, uint64_t* page_bytes) {
  *page_bytes = hipemu::page_bytes();
  const hipError_t error = hipemu::reserve(range, bytes);
  const int status =
      check(error, ("reserving " + std::to_string(bytes) + " bytes of addresses").c_str());
  // Under `ulimit -v` there may be no room for gigabytes of addresses, and the rest still works.
  return error == hipErrorOutOfMemory ? GEMMGATE_DECLINED : status;
}

int map(void* first_page, uint64_t bytes) {
  return check(hipemu::map(first_page, bytes), "mapping pages");
}

int unreserve(void* range) { return check(hipemu::unreserve(range), "freeing addresses"); }

int interleave_streams(int on) {
  hipemu::interleave_streams(on != 0);
  return GEMMGATE_OK;
}

int set_unwritten_byte(int byte) {
  if (byte < 0 || byte > 0xFF) return refuse("a byte lies between 0 and 255");
  hipemu::set_unwritten_byte(byte);
  return GEMMGATE_OK;
}

int (*describe_through_hip)(gemmgate_device_info*) = nullptr;
uint64_t own_queries = 0;

// Describing the device reads its properties, which must not be taken for the user's doing.
int describe_uncounted(gemmgate_device_info* info) {
  if (std::string error = hipemu::environment_error(); !error.empty())
    return refuse(std::move(error));
  const uint64_t before = hipemu::compute_unit_queries();
  const int status = describe_through_hip(info);
  own_queries += hipemu::compute_unit_queries() - before;
  return status;
}

int compute_units_were_read() { return hipemu::compute_unit_queries() > own_queries ? 1 : 0; }

int seed_schedule(uint64_t seed) {
  hipemu::seed_schedule(seed);
  return GEMMGATE_OK;
}

int take_findings(void (*visit)(void*, const gemmgate_finding*), void* context) {
  for (const hipemu::Finding& found : hipemu::take_findings()) {
    const gemmgate_finding finding = {sizeof(finding),
                                      found.kind.c_str(),
                                      found.message.c_str(),
                                      found.kernel.c_str(),
                                      found.file.c_str(),
                                      found.line,
                                      {found.block.x, found.block.y, found.block.z},
                                      {found.thread.x, found.thread.y, found.thread.z}};
    visit(context, &finding);
  }
  return GEMMGATE_OK;
}

int take_launches(void (*visit)(void*, const char*), void* context) {
  for (const std::string& name : hipemu::take_launches()) visit(context, name.c_str());
  return GEMMGATE_OK;
}

int list_probes(void (*visit)(void*, const gemmgate_probe*), void* context) {
  static_assert(hipemu::kProbeWatching == GEMMGATE_PROBE_WATCHING &&
                hipemu::kMutantIsOn == GEMMGATE_MUTANT_IS_ON &&
                static_cast<int>(hipemu::ProbeKind::kMutant) == GEMMGATE_PROBE_MUTANT);
  for (const hipemu::ProbedFunction& function : hipemu::probed_functions()) {
    for (const hipemu::Probe& each : std::span(function.probes, function.probe_count)) {
      const gemmgate_probe probe = {.struct_size = sizeof(probe),
                                    .file = function.file,
                                    .source = function.source,
                                    .function = function.name,
                                    .on_device = function.on_device,
                                    .kind = static_cast<uint64_t>(each.kind),
                                    .line = each.line,
                                    .column = each.column,
                                    .text = each.text,
                                    .state = each.state};
      visit(context, &probe);
    }
  }
  return GEMMGATE_OK;
}

}  // namespace

BackendInfo backend_info() { return {"cpu", hipemu::sanitized()}; }

int queue_waiting_work() { return GEMMGATE_OK; }

void complete_device(gemmgate_device& operations) {
  hipemu::collect_reports();
  describe_through_hip = std::exchange(operations.describe, describe_uncounted);
  operations.allocate = allocate_defined;
  operations.copy = copy_unseen;
  operations.copy_rows = copy_rows_unseen;
  operations.fill = fill;
  operations.find_unfilled = find_unfilled;
  operations.find_difference = find_difference;
  operations.synchronize = wait_and_take_fault;
  operations.delay = delay;
  operations.mark = mark;
  operations.seed_schedule = seed_schedule;
  operations.take_findings = take_findings;
  operations.take_launches = take_launches;
  operations.progress = hipemu::blocks_started;
  operations.reserve = reserve;
  operations.map = map;
  operations.unreserve = unreserve;
  operations.interleave_streams = interleave_streams;
  operations.set_unwritten_byte = set_unwritten_byte;
  operations.compute_units_were_read = compute_units_were_read;
  operations.list_probes = list_probes;
}

}  // namespace gemmgate::runtime
