// In the worker.
#include "harness/worker/dry_runner.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <utility>

#include "base/memory.hpp"
#include "harness/paths/surveyor.hpp"
#include "harness/worker/allocation_log.hpp"
#include "harness/worker/dry_run_messages.hpp"
#include "harness/worker/lifetime.hpp"
#include "harness/worker/memory_scan.hpp"
#include "vectors/layouts.hpp"

namespace gemmgate::worker {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::uint64_t kStandInBytes = 1 << 20;
constexpr std::size_t kMostEvents = 50'000;  // of each kind, in one trace
// A launcher is too slow once it has used its allowance and its time for each call. One slow call
// counts for little, because it may have loaded a kernel, or met a busy machine.
constexpr auto kAllowance = 3s;
constexpr auto kTimeForEachCall = 1ms, kMostThatCounts = 50ms;
// Time without a core counts for less, so that a busy machine seldom changes the plan.
constexpr int kWaitingDiscount = 8;

std::chrono::nanoseconds busy_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void add_work(void* trace, const gemmgate_operation* operation) {
  std::vector<QueuedWork>& work = static_cast<Trace*>(trace)->work;
  if (work.size() == kMostEvents) return;
  const auto& [size, kind, kernel, grid, block] = *operation;
  work.push_back({.kind = static_cast<QueuedWork::Kind>(
                      std::min<std::uint64_t>(kind, GEMMGATE_OPERATION_OTHER)),
                  .kernel = kernel != nullptr ? kernel : "",
                  .grid = std::to_array(grid),
                  .block = std::to_array(block)});
}

void add_branch(void* trace, std::uint64_t place) {
  std::vector<std::uint64_t>& branches = static_cast<Trace*>(trace)->branches;
  if (branches.size() < kMostEvents) branches.push_back(place);
}

void add_comparison(void* trace, std::uint64_t place, std::int64_t left, std::int64_t right) {
  Trace& traced = *static_cast<Trace*>(trace);
  if (traced.comparisons.size() < kMostEvents)
    traced.comparisons.push_back({place, left, right, traced.branches.size()});
}

class DryRunner {
 public:
  DryRunner(const Plugin& plugin, const Configuration& kernel, std::uint64_t index,
            void (*send_reply)(const Bytes&))
      : plugin_(plugin),
        index_(index),
        problem_(kernel.call_problem(kernel.problem(nearest_shape(kernel, {1, 1, 1})),
                                     kernel.m.at_least(1))),
        layout_(kernel.layout),
        send_reply_(send_reply) {
    plugin.start_device();
    call_ = {.struct_size = sizeof call_,
             .m = problem_.shape.m,
             .n = problem_.shape.n,
             .k = problem_.shape.k,
             .stream = kernel.default_stream ? nullptr : plugin.stream(),
             .experts = problem_.experts.count,
             .top_k = problem_.experts.top_k,
             .padded_rows = problem_.experts.padded_rows(problem_.shape.m)};
    for (const Operand operand : kOperands) {
      if (layout_.spec(problem_, operand).present())
        address_of(call_, static_cast<int>(operand)) = stand_in();
    }
    call_.c = stand_in();
    if (kernel.has_scratch) plugin.size_buffers(index, call_);
    call_.workspace = stand_in(call_.workspace_bytes);
    call_.counters = stand_in(call_.counters_bytes);
    if (kernel.has_scratch) plugin.register_scratch(index, call_);
  }

  void run(Shape shape, Trace& trace) {
    gemmgate_call call = call_;
    std::tie(call.m, call.n, call.k, call.lda, call.ldc) =
        std::tuple(shape.m, shape.n, shape.k, shape.k, shape.n);
    problem_.shape = shape;
    call.padded_rows = problem_.experts.padded_rows(shape.m);
    call.ldw = layout_.ldw(problem_);
    const gemmgate_tracer tracer{sizeof tracer, &trace, add_work, add_branch, add_comparison};
    note_dry_run(shape);
    const Clock::time_point start = Clock::now();
    const std::chrono::nanoseconds busy_before = busy_time();
    const int status = plugin_.dry_run(index_, call, tracer);
    keep_time(std::max(busy_time() - busy_before, (Clock::now() - start) / kWaitingDiscount));
    note_dry_run({});
    trace.has_workspace = call.workspace_bytes > 0;
    trace.has_counters = call.counters_bytes > 0;
    if (status == GEMMGATE_OK) return;
    trace.ending = status == GEMMGATE_DECLINED ? Trace::Ending::kDeclined : Trace::Ending::kFailed;
    if (status == GEMMGATE_NEEDS_DEVICE) trace.ending = Trace::Ending::kNeedsDevice;
    trace.message = plugin_.last_message();
  }

 private:
  void* stand_in(std::uint64_t bytes = 0) {
    return buffers_.emplace_back(plugin_, std::max(bytes, kStandInBytes)).data();
  }

  void keep_time(std::chrono::nanoseconds used) {
    const Clock::time_point now = Clock::now();
    time_left_ += kTimeForEachCall - std::min<Clock::duration>(used, kMostThatCounts);
    if (time_left_ < 0s) throw CannotDryRun{"it takes more than a millisecond for each call"};
    if (now - last_sign_of_life_ < 500ms) return;
    last_sign_of_life_ = now;
    send_reply_({});
  }

  const Plugin& plugin_;
  std::uint64_t index_;
  Problem problem_;
  Layout layout_;
  void (*send_reply_)(const Bytes&);
  std::vector<DeviceMemory> buffers_;
  gemmgate_call call_{};
  Clock::duration time_left_ = kAllowance;
  Clock::time_point last_sign_of_life_ = Clock::now();
};

// Thousands of calls would drown what a launcher prints in its real launches.
void discard_output() {
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, descriptor);
}

}  // namespace

void serve_dry_runs(const Plugin& plugin, const SubjectInfo& subject, std::uint64_t kernel,
                    void (*send_reply)(const Bytes&)) {
  discard_output();
  Configuration configuration = subject.configurations[kernel];
  std::optional<DryRunner> runner;
  std::optional<Surveyor> surveyor;
  MemoryScan memory;
  bool has_run = false;
  const auto run = [&](Shape shape, Trace& trace) {
    if (!std::exchange(has_run, true)) memory.ignore_new_data();
    runner->run(shape, trace);
  };
  const auto shapes_in_memory = [&] {
    std::vector<Shape> shapes = memory.find_shapes(configuration);
    close_allocation_log();
    return shapes;
  };
  const DryRuns runs{run, shapes_in_memory};
  for (Bytes message; receive(kSocketDescriptor, message) == Received::kMessage;) {
    const DryRunRequest request = decode_dry_run_request(message);
    DryRunReply reply;
    try {
      if (!surveyor) {
        if (!plugin.has_dry_runs())
          throw CannotDryRun{"its plug-in is from an earlier gemmgate; build it again"};
        complete(configuration);
        runner.emplace(plugin, configuration, kernel, send_reply);
        surveyor.emplace(configuration, runs, subject.on_gpu(), request.only_affordable);
      }
      reply.answer = surveyor->answer(request.question);
    } catch (const CannotDryRun& obstacle) {
      reply.obstacle = obstacle;
    } catch (const KernelStopped& stop) {
      reply.obstacle = {stop.message};
    } catch (const std::exception& error) {
      reply.obstacle = {explain_exception(error)};
    }
    send_reply(encode(reply));
  }
  end_worker();
}

}  // namespace gemmgate::worker
