// gemmgate._core. gemmgate/_core.pyi has its types.
#include <dlfcn.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "python/core/callable_subject.hpp"
#include "python/core/campaign.hpp"
#include "python/core/codecs.hpp"
#include "reports/reports.hpp"
#include "vectors/hdf5/probe.hpp"

namespace nb = nanobind;

namespace gemmgate::python {
namespace {

using ShapedBytes = std::pair<std::vector<std::int64_t>, nb::bytes>;

RawArray raw(const ShapedBytes& array) {
  return {array.first,
          {static_cast<const std::uint8_t*>(array.second.data()), array.second.size()}};
}

template <class Element>
nb::bytearray as_bytes(const std::vector<Element>& elements) {
  return nb::bytearray(elements.data(), elements.size() * sizeof(Element));
}

// The reports advise in the words of plug-ins and of the command line.
std::string in_python_terms(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kTerms{{
      {"; a launcher that takes no stream needs default_stream()", ""},
      {"call.stream", "the current stream"},
      {"repeatable(false)", "repeatable=False"},
      {"batch_invariant()", "batch_invariant=True"},
      {"--verbose", "verbose=True"},
      {"--exact-bits ", "exact_bits="},
      {"; --sanitize finds the line", ""},
      {"the launcher failed: ", ""},
      {"the launcher threw, or left an error behind", "the call gave no output to judge"},
      {", and its process was started again", ""},
  }};
  for (const auto& [theirs, ours] : kTerms) {
    for (auto at = text.find(theirs); at != std::string::npos;
         at = text.find(theirs, at + ours.size()))
      text.replace(at, theirs.size(), ours);
  }
  return text;
}

// Returns the exit status that the program would have, its cause if that is 2, the terminal report
// and results.json.
nb::tuple gate(Campaign& campaign, nb::object launcher, const std::string& name,
               const std::string& backend, const std::string& device,
               const std::optional<CaseKey>& only, const std::string& folder, bool verbose) {
  SubjectInfo info{
      .path = name, .hash = as_hex(hash_text(name)), .backend = backend, .device = device};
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
    if (result.verdict != Verdict::kFail) continue;
    result.reason = in_python_terms(result.reason);
    result.failure.cause.text = in_python_terms(result.failure.cause.text);
    if (!only) result.failure.repeat = strfmt("add select=\"{}\", m={}", result.vector, result.m);
  }
  const Report report{run, summarize(run)};
  if (!folder.empty()) write_report_folder(report, folder);
  subject.rethrow_interruption();
  return nb::make_tuple(report.summary.exit_status, report.summary.problem,
                        in_python_terms(terminal_report(report, {.verbose = verbose})),
                        json_report(report));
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
      .def_rw("layout", &Configuration::layout)
      .def_rw("output", &Configuration::output)
      .def_rw("accumulator", &Configuration::accumulator)
      .def_rw("m", &Configuration::m)
      .def_rw("n", &Configuration::n)
      .def_rw("k", &Configuration::k)
      .def_rw("splits", &Configuration::splits)
      .def_rw("stride_multiple", &Configuration::stride_multiple)
      .def_rw("repeatable", &Configuration::repeatable)
      .def_rw("batch_invariant", &Configuration::batch_invariant)
      .def_rw("tolerance", &Configuration::tolerance);
  using Texts = std::vector<std::string>;
  nb::class_<VectorChoice>(module, "VectorChoice")
      .def(nb::init<std::string, Texts, Texts, Texts, std::vector<std::int64_t>, std::uint64_t,
                    int>());
  nb::class_<Campaign>(module, "Campaign")
      .def(nb::init<Configuration, const VectorChoice&>())
      .def("cases", &Campaign::cases)
      .def("gate", &gate, nb::arg("launcher"), nb::arg("name"), nb::arg("backend"),
           nb::arg("device"), nb::arg("only").none(), nb::arg("folder"), nb::arg("verbose"));
  module.def("claim_report_folder",
             [](const std::string& folder) { claim_report_folder(folder, "gate", {}); });
  module.def("record_refusal", [](const std::string& folder, const std::string& cause) {
    record_refusal(folder, "gate", cause);
  });
}

void bind_launches(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer")
      .def_ro("name", &Buffer::name)
      .def_ro("element", &Buffer::element)
      .def_ro("shape", &Buffer::shape)
      .def_ro("stride", &Buffer::stride)
      .def_ro("guard", &Buffer::guard)
      .def_ro("content", &Buffer::content);
  nb::enum_<Outcome>(module, "Outcome")
      .value("RAN", Outcome::kRan)
      .value("DECLINED", Outcome::kDeclined)
      .value("THREW", Outcome::kThrew)
      .value("CRASHED", Outcome::kCrashed);
  nb::enum_<Damage::Place>(module, "Place")
      .value("BEFORE", Damage::Place::kBefore)
      .value("INSIDE", Damage::Place::kInside)
      .value("AFTER", Damage::Place::kAfter);
  nb::class_<Damage>(module, "Damage").def(nb::init<std::string, Damage::Place, std::uint64_t>());
}

void bind_codecs(nb::module_& module) {
  module.def("decode_weights", [](const std::string& format, const ShapedBytes& w,
                                  const ShapedBytes& w_scale, const ShapedBytes& w_ref) {
    const auto [shape, weights] = decode_weights(format, raw(w), raw(w_scale), raw(w_ref));
    return nb::make_tuple(shape.n, as_bytes(weights));
  });
  module.def("round_output", [](const std::string& type, const nb::bytes& values) {
    return as_bytes(round_output(
        type, {static_cast<const double*>(values.data()), values.size() / sizeof(double)}));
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
  gemmgate::python::bind_campaign(module);
  gemmgate::python::bind_launches(module);
  gemmgate::python::bind_codecs(module);
}
