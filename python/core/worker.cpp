#include "python/core/worker.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "harness/worker/lifetime.hpp"
#include "harness/worker/loaded_libraries.hpp"
#include "harness/worker/shared_memory.hpp"
#include "python/core/request.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

// The operands and outputs of a request, in the memory that the parent shares.
class SharedAreas {
 public:
  SharedAreas() {
    for (int index = 0; index < worker::kAreaCount; ++index)
      areas_.emplace_back(worker::kFirstAreaDescriptor + index);
  }

  // The launcher uploads weights again only if they are other objects than last time.
  const OperandBytes& weights(const worker::Request& request) {
    if (weights_version_ != request.weights_version) weights_ = copy(request, worker::kWeightArea);
    weights_version_ = request.weights_version;
    return weights_;
  }

  OperandBytes inputs(const worker::Request& request) {
    return copy(request, worker::kFirstSlotArea + request.slot);
  }

  std::span<std::uint8_t> output(const worker::Request& request) {
    return bytes_in(request, worker::kFirstSlotArea + request.slot, request.output_offset,
                    request.output_bytes());
  }

 private:
  std::span<std::uint8_t> bytes_in(const worker::Request& request, int area, std::uint64_t offset,
                                   std::uint64_t size) {
    if (size == 0) return {};
    worker::SharedMemory& memory = areas_[area];
    if (request.area_bytes[area] > memory.mapped().size()) memory.follow();
    return memory.mapped().subspan(offset, size);
  }

  OperandBytes copy(const worker::Request& request, int area) {
    return copy_operands([&](Operand operand) {
      const worker::OperandPlace& place = request.operands[static_cast<int>(operand)];
      return bytes_in(request, area, place.offset,
                      request.area_of(operand) == area ? place.bytes : 0);
    });
  }

  std::deque<worker::SharedMemory> areas_;
  OperandBytes weights_;
  std::optional<std::uint64_t> weights_version_;
};

class Server {
 public:
  Server(const Path& path, const nb::object& plugin)
      : plugin_(plugin), libraries_(path, [&plugin](const Path& library) {
          return nb::cast<bool>(plugin.attr("is_users")(library));
        }) {}

  worker::Greeting load() {
    worker::Greeting greeting;
    worker::enter_stage(worker::Stage::kImporting);
    greeting.error = nb::cast<std::string>(plugin_.attr("load")());
    worker::end_if_forked();
    if (!greeting.error.empty()) return greeting;

    worker::enter_stage(worker::Stage::kFindingDevice);
    greeting.subject = nb::cast<SubjectInfo>(plugin_.attr("describe")());
    SubjectInfo& subject = greeting.subject;
    subject.hardware_arithmetic = !subject.architecture.empty();
    subject.libraries = take_new_libraries();
    kernels_ = subject.configurations;
    std::ranges::for_each(kernels_, complete);

    greeting.abilities = launcher_abilities(subject.on_cpu);
    greeting.abilities.leftovers = true;
    greeting.abilities.graphs = nb::cast<bool>(plugin_.attr("has_graphs"));
    greeting.abilities.queues_launches = !subject.on_cpu;
    worker::enter_stage(worker::Stage::kLaunch);
    return greeting;
  }

  worker::Reply answer(const worker::Request& request) {
    worker::Reply reply;
    try {
      act(request, reply);
    } catch (const nb::python_error& error) {
      // The function's own exceptions are outcomes by now. Its sys.exit() ends this process.
      if (!error.matches(PyExc_Exception)) throw;
      reply.error = first_line_of(error);
    } catch (const std::exception& error) {
      reply.error = explain_exception(error);
    }
    worker::end_if_forked();
    return reply;
  }

 private:
  void act(const worker::Request& request, worker::Reply& reply) {
    using enum worker::Action;
    switch (request.action) {
      case kStartDevice:  // That happened when the device was described.
        break;
      case kLaunch:
        reply.report = launch(request);
        reply.libraries = take_new_libraries();
        break;
      case kPrepareTiming:
        plugin_.attr("prepare_timing")(request.entry, request.kernel, translate(request));
        break;
      case kTime:
        reply.microseconds =
            nb::cast<double>(plugin_.attr("time")(request.entry, request.iterations));
        break;
      case kDropTimings:
        plugin_.attr("drop_timings")();
        break;
      case kDescribeCode:
      case kServeDryRuns:
        fail("a Python plug-in has neither probes nor dry runs");
    }
  }

  static std::vector<worker::Request> calls_of(const worker::Request& request) {
    if (request.conditions.second_call == SecondCall::kNone) return {request};
    return {request, request.second_call()};
  }

  Request translate(const worker::Request& request) {
    const Launch launch{.kernel = &kernels_.at(request.kernel),
                        .m = request.shape.m,
                        .lda = request.lda,
                        .ldc = request.ldc,
                        .conditions = request.conditions,
                        .padded_ldw = request.padded_ldw,
                        .placements = request.placements};
    std::vector<OperandBytes> inputs;
    for (const worker::Request& call : calls_of(request)) inputs.push_back(areas_.inputs(call));
    Problem problem = launch.kernel->problem(request.shape);
    problem.experts.count = request.experts;
    problem.experts.top_k = request.top_k;
    problem.experts.other_ranks = request.other_ranks;
    return make_request(launch, launch.kernel->call_problem(problem, launch.m),
                        areas_.weights(request), inputs);
  }

  LaunchReport launch(const worker::Request& request) {
    const nb::object report = plugin_.attr("launch")(request.kernel, translate(request));
    worker::end_if_forked();
    std::vector<std::span<std::uint8_t>> outputs;
    for (const worker::Request& call : calls_of(request)) outputs.push_back(areas_.output(call));
    return read_report(report, outputs);
  }

  std::vector<Library> take_new_libraries() {
    return libraries_.take_new(nb::cast<std::vector<Path>>(plugin_.attr("new_modules")()));
  }

  nb::object plugin_;
  worker::LoadedLibraries libraries_;
  std::vector<Configuration> kernels_;
  SharedAreas areas_;
};

// The plug-in's own threads may run meanwhile.
bool receive_from_parent(Bytes& message) {
  const nb::gil_scoped_release others_may_run;
  return worker::receive(worker::kSocketDescriptor, message) == worker::Received::kMessage;
}

}  // namespace

void serve(const Path& path, const nb::object& plugin) {
  worker::begin_worker();
  Server server(path, plugin);
  const worker::Greeting greeting = server.load();
  worker::send(worker::kSocketDescriptor, worker::encode(greeting));
  if (!greeting.error.empty()) return;
  for (Bytes message; receive_from_parent(message);) {
    const worker::Reply reply = server.answer(worker::decode<worker::Request>(message));
    worker::send(worker::kSocketDescriptor, worker::encode(reply));
    if (reply.report.ended_its_process()) break;  // another request may be waiting
  }
  worker::prepare_to_end();
}

}  // namespace gemmgate::python
