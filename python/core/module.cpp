// gemmgate._core. gemmgate/_core.pyi has its types.
#include <dlfcn.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "harness/python_vocabulary.hpp"
#include "harness/worker/protocol.hpp"
#include "python/core/callable_subject.hpp"
#include "python/core/campaign.hpp"
#include "python/core/codecs.hpp"
#include "python/core/worker.hpp"
#include "reports/folder.hpp"
#include "reports/reports.hpp"
#include "vectors/hdf5/probe.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

// An array's shape, the size of its elements, and its bytes.
using ShapedBytes = std::tuple<std::vector<std::int64_t>, std::int64_t, nb::bytes>;

RawArray raw(const ShapedBytes& array) {
  const auto& [shape, element_bytes, content] = array;
  return {shape, element_bytes, {static_cast<const std::uint8_t*>(content.data()), content.size()}};
}

template <class Element>
nb::bytearray as_bytes(const std::vector<Element>& elements) {
  return nb::bytearray(elements.data(), elements.size() * sizeof(Element));
}

// Returns the exit status that the program would have, its cause if that is 2, the terminal report
// and results.json.
nb::tuple gate(Campaign& campaign, nb::object launcher, const std::string& name,
               const std::string& backend, const std::string& device,
               const std::string& architecture, const std::optional<CaseKey>& only,
               const ReportFolder* folder, bool verbose) {
  SubjectInfo info{.path = name,
                   .hash = as_hex(hash_text(name)),
                   .backend = backend,
                   .device = device,
                   .architecture = architecture,
                   .hardware_arithmetic = !architecture.empty(),
                   .words = &kPythonVocabulary};
  info.configurations.emplace_back(campaign.kernel()).name = name;
  CallableSubject subject(std::move(info), std::move(launcher));
  Run run;
  try {
    run = campaign.run(subject, only);
  } catch (const Error&) {
    subject.rethrow_interruption();
    throw;
  }
  for (CaseResult& result : run.results) {
    if (result.verdict == Verdict::kFail && !only)
      result.failure.repeat = strfmt("add select=\"{}\", m={}", result.vector, result.m);
  }
  const Report report{run, summarize(run)};
  if (folder != nullptr) folder->write(report);
  subject.rethrow_interruption();
  return nb::make_tuple(static_cast<int>(report.summary.verdict.exit_status),
                        report.summary.verdict.problem,
                        terminal_report(report, {.verbose = verbose}), json_report(report));
}

// Those without which no function can know the product. A kernel may work out w_ref for itself,
// and may take the routing from any of its buffers.
// Functions for the formats of the first release have always been free to leave scales out.
std::vector<std::string> needed_operands(const Configuration& kernel) {
  const Problem problem = kernel.problem({});
  if (problem.bias == nullptr && !problem.experts.any() &&
      fits_first_file_version(*problem.weights, *problem.activations))
    return {};
  std::vector<std::string> names;
  for (const Operand operand : kOperands) {
    if (operand != Operand::kWRef && !is_routing(operand) && problem.spec(operand).present())
      names.emplace_back(name_of(operand));
  }
  return names;
}

// The buffers that its routing layout has, with or without a routing weight.
std::vector<std::string> layout_operands(const Configuration& kernel) {
  Problem call = kernel.call_problem(kernel.problem({}), 1);
  call.experts.weighted = call.experts.is_routed();
  std::vector<std::string> names;
  for (const Operand operand : kOperands) {
    if (is_routing(operand) && call.spec(operand).present()) names.emplace_back(name_of(operand));
  }
  return names;
}

void bind_campaign(nb::module_& module) {
  nb::class_<Extent>(module, "Extent")
      .def(nb::init<std::int64_t, std::int64_t, std::int64_t, std::int64_t,
                    std::vector<std::int64_t>>());
  nb::class_<Configuration>(module, "Configuration")
      .def(nb::init<>())
      .def_rw("name", &Configuration::name)
      .def_rw("weights", &Configuration::weights)
      .def_rw("activations", &Configuration::activations)
      .def_rw("bias", &Configuration::bias)
      .def_rw("rounds_before_bias", &Configuration::rounds_before_bias)
      .def_rw("code_offset", &Configuration::code_offset)
      .def_rw("layout", &Configuration::layout)
      .def_rw("output", &Configuration::output)
      .def_rw("accumulator", &Configuration::accumulator)
      .def_rw("m", &Configuration::m)
      .def_rw("n", &Configuration::n)
      .def_rw("k", &Configuration::k)
      .def_rw("splits", &Configuration::splits)
      .def_rw("stride_multiple", &Configuration::stride_multiple)
      .def_rw("weight_stride_multiple", &Configuration::weight_stride_multiple)
      .def_rw("alignment", &Configuration::alignment)
      .def_rw("binades", &Configuration::binades)
      .def_rw("special_codes", &Configuration::special_codes)
      .def_rw("large_offsets", &Configuration::large_offsets)
      .def_rw("concurrent", &Configuration::concurrent)
      .def_rw("empty_batch", &Configuration::empty_batch)
      .def_rw("repeatable", &Configuration::repeatable)
      .def_rw("batch_invariant", &Configuration::batch_invariant)
      .def_rw("tolerance", &Configuration::tolerance)
      .def_rw("routing", &Configuration::routing)
      .def_rw("routing_tile", &Configuration::routing_tile)
      .def_rw("experts", &Configuration::experts)
      .def_rw("top_k", &Configuration::top_k)
      .def_rw("routing_weight", &Configuration::routing_weight)
      .def_rw("sums_slots", &Configuration::sums_slots)
      .def_rw("slot_inputs", &Configuration::slot_inputs)
      .def_rw("expert_parallel", &Configuration::expert_parallel)
      .def("check", [](Configuration copy) { complete(copy); })
      .def("formats", [](const Configuration& self) { return self.problem({}).describe_formats(); })
      .def("needed_operands", &needed_operands)
      .def("layout_operands", &layout_operands);
  using Texts = std::vector<std::string>;
  nb::class_<VectorChoice>(module, "VectorChoice")
      .def(nb::init<std::string, Texts, Texts, Texts, std::vector<std::int64_t>, std::uint64_t, int,
                    bool, bool>());
  nb::class_<Campaign>(module, "Campaign")
      .def(nb::init<Configuration, const VectorChoice&>())
      .def_prop_ro("kernel", &Campaign::kernel)
      .def("cases", &Campaign::cases)
      .def("gate", &gate, nb::arg("launcher"), nb::arg("name"), nb::arg("backend"),
           nb::arg("device"), nb::arg("architecture"), nb::arg("only").none(),
           nb::arg("folder").none(), nb::arg("verbose"));
  module.def("find_architecture", [](const std::string& text) { return find_architecture(text); });
}

void bind_report_folder(nb::module_& module) {
  nb::class_<ReportFolder>(module, "ReportFolder")
      .def("__init__",
           [](ReportFolder* self, const std::string& folder) {
             new (self) ReportFolder({.folder = folder, .command = "gate"});
           })
      .def("record_refusal", &ReportFolder::record_refusal)
      .def("unlock", &ReportFolder::unlock);
}

void bind_launches(nb::module_& module) {
  nb::enum_<Placement::Kind>(module, "Placement")
      .value("USUAL", Placement::Kind::kUsual)
      .value("LEAST_ALIGNED", Placement::Kind::kLeastAligned)
      .value("BEFORE_UNMAPPED", Placement::Kind::kBeforeUnmapped)
      .value("FAR_ROWS", Placement::Kind::kFarRows);
  nb::enum_<SecondCall>(module, "SecondCall")
      .value("NONE", SecondCall::kNone)
      .value("REPLAY", SecondCall::kReplay)
      .value("ON_LEFTOVERS", SecondCall::kOnLeftovers)
      .value("AFTERWARDS", SecondCall::kAfterwards)
      .value("OVERLAPPING", SecondCall::kOverlapping);
  nb::class_<Buffer>(module, "Buffer")
      .def_ro("name", &Buffer::name)
      .def_ro("element", &Buffer::element)
      .def_ro("shape", &Buffer::shape)
      .def_ro("stride", &Buffer::stride)
      .def_ro("guard", &Buffer::guard)
      .def_ro("content", &Buffer::content)
      .def_ro("placement", &Buffer::placement)
      .def_ro("alignment", &Buffer::alignment)
      .def_ro("far_stride", &Buffer::far_stride);
  // Copies, because the launcher keeps some buffers for longer than their request.
  nb::class_<Request>(module, "Request")
      .def_ro("weights", &Request::weights, nb::rv_policy::copy)
      .def_ro("calls", &Request::calls, nb::rv_policy::copy)
      .def_ro("second_call", &Request::second_call)
      .def_ro("through_graph", &Request::through_graph)
      .def_ro("replays_graph", &Request::replays_graph)
      .def_ro("late_inputs", &Request::late_inputs)
      .def_ro("fresh_addresses", &Request::fresh_addresses)
      .def_ro("in_spare_process", &Request::in_spare_process)
      .def("plain", &Request::plain);
  nb::enum_<Outcome>(module, "Outcome")
      .value("RAN", Outcome::kRan)
      .value("DECLINED", Outcome::kDeclined)
      .value("NO_GRAPH", Outcome::kNoGraph)
      .value("THREW", Outcome::kThrew)
      .value("CRASHED", Outcome::kCrashed)
      .value("HUNG", Outcome::kHung)
      .value("NOT_POSSIBLE", Outcome::kNotPossible);
  nb::enum_<Damage::Place>(module, "Place")
      .value("BEFORE", Damage::Place::kBefore)
      .value("INSIDE", Damage::Place::kInside)
      .value("AFTER", Damage::Place::kAfter);
  module.def("use_one_thread", [] { set_thread_count(1); });
}

void bind_worker(nb::module_& module) {
  nb::class_<SubjectInfo>(module, "SubjectInfo")
      .def(nb::init<>())
      .def_rw("backend", &SubjectInfo::backend)
      .def_rw("compiler", &SubjectInfo::compiler)
      .def_rw("device", &SubjectInfo::device)
      .def_rw("architecture", &SubjectInfo::architecture)
      .def_rw("device_error", &SubjectInfo::device_error)
      .def_rw("on_cpu", &SubjectInfo::on_cpu)
      .def_rw("cache_bytes", &SubjectInfo::cache_bytes)
      .def_rw("configurations", &SubjectInfo::configurations);
  module.attr("protocol_version") = worker::protocol_version();
  module.def("serve", &serve);
  module.def("uses_triton_interpreter", &uses_triton_interpreter);
}

void bind_codecs(nb::module_& module) {
  module.def("decode", [](bool is_weights, const std::string& format,
                          const std::map<std::string, ShapedBytes>& given) {
    std::map<std::string, RawArray> arrays;
    for (const auto& [name, array] : given) arrays[name] = raw(array);
    const Decoded decoded = decode_side(is_weights ? Side::kW : Side::kA, format, arrays);
    return nb::make_tuple(decoded.rows, decoded.k, as_bytes(decoded.values));
  });
  module.def("operand_types", [](bool is_weights, const std::string& text) {
    const Format& format = find_format(text, is_weights ? Side::kW : Side::kA);
    const Problem problem{.weights = &format, .activations = &format};
    std::map<std::string, std::string> types;
    for (const Operand operand : kOperands) {
      if (const NumberType* type = problem.type_of(operand))
        types[std::string(name_of(operand))] = type->name;
    }
    return types;
  });
  module.def("round_output", [](const std::string& type, const nb::bytes& values) {
    const OutputWords words =
        round_to_words(find_output_type(type),
                       {static_cast<const double*>(values.data()), values.size() / sizeof(double)});
    return nb::bytearray(words.view().bytes().data(), words.view().bytes().size());
  });
}

// The package has the gemmgate program in bin/, beside this module.
Path packaged_program() {
  Dl_info module{};
  dladdr(reinterpret_cast<void*>(&packaged_program), &module);
  return std::filesystem::absolute(module.dli_fname).parent_path() / "bin" / "gemmgate";
}

}  // namespace
}  // namespace gemmgate::python

NB_MODULE(_core, module) {
  // Cases are module-level data in test files, and pytest keeps them until the process ends.
  nb::set_leak_warnings(false);
  module.attr("version") = GEMMGATE_VERSION;
  const nb::exception<gemmgate::Error> error(module, "Error", PyExc_ValueError);
  gemmgate::hdf5::set_probe_program(gemmgate::python::packaged_program());
  gemmgate::python::bind_report_folder(module);
  gemmgate::python::bind_campaign(module);
  gemmgate::python::bind_launches(module);
  gemmgate::python::bind_worker(module);
  gemmgate::python::bind_codecs(module);
}
