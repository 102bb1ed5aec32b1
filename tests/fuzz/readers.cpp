#include "tests/fuzz/readers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "generators/importers/layer.hpp"
#include "generators/importers/model_shapes.hpp"
#include "generators/importers/prefill_file.hpp"
#include "generators/suite.hpp"
#include "reports/reports.hpp"

namespace gemmgate::fuzz {
namespace {

void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

// One file in memory, which each call replaces.
Path file_with(std::string_view content) {
  static const int descriptor = memfd_create("input", 0);
  expect(ftruncate(descriptor, 0) == 0 &&
             pwrite(descriptor, content.data(), content.size(), 0) == std::ssize(content),
         "the input can be written");
  return strfmt("/proc/self/fd/{}", descriptor);
}

void expect_whole(const Operands& operands) {
  for (const Operand operand : kOperands) {
    expect(std::ssize(operands[operand]) == operands.spec(operand).bytes(),
           "an operand has the size of its shape");
  }
}

void read_layers(std::string_view input) {
  Checkpoint checkpoint(file_with(input));
  for (const std::string& name : layer_names(checkpoint)) {
    const std::optional<Tensor> plain = checkpoint.find(name + ".weight");
    const Layer layer =
        LayerFinder(checkpoint)
            .find(name, plain && plain->holds_floats() ? &find_weight_format("mxfp4") : nullptr);
    expect(layer.n * layer.k <= 2 * std::ssize(input), "a layer is no larger than its file");
    Operands operands = allocate_operands({{1, layer.n, layer.k}, layer.format});
    layer.read(operands, {0, layer.n}, {0, layer.k});
    expect_whole(operands);
  }
}

void read_prefill(std::string_view input) {
  std::size_t bytes = 8;
  for (const PrefillCase& each : parse_prefill_file(input, "input")) {
    expect_whole(each.operands);
    bytes += 16 + each.operands.operand_bytes() + 4 * each.expected.size();
  }
  expect(bytes == input.size(), "the cases fill the file");
}

void read_config(std::string_view input) {
  for (const std::int64_t ranks : {1, 8}) {
    for (const LayerShape& layer : parse_model_shapes(input, "input", ranks).layers)
      expect(layer.n > 0 && layer.k > 0, "a layer is not empty");
  }
}

void read_suite(std::string_view input) {
  for (const VectorRequest& request : parse_suite(input, "input")) {
    const std::optional<VectorRequest> again = request_with_id(id_of(request));
    expect(again && again->problem.shape == request.problem.shape && again->seed == request.seed,
           "a vector's id leads back to it");
  }
}

void read_run(std::string_view input) {
  const Run run = parse_results(input, "input");
  const Report report{run, summarize(run), {}};
  terminal_report(report, {.verbose = true});
  junit_report(report);
  html_report(report);
  markdown_report(report);
  expect(summarize(parse_results(json_report(report), "copy")).verdict.exit_status ==
             report.summary.verdict.exit_status,
         "a copy of the results has the same verdict");
}

void read_shape(std::string_view input) {
  const Shape shape = parse_shape(input);
  expect(shape.m > 0 && shape.n > 0 && shape.k > 0, "a shape is not empty");
  expect(parse_shape(to_string(shape)) == shape, "a shape reads back");
}

void read_id(std::string_view input) {
  const std::optional<VectorRequest> request = request_with_id(std::string(trimmed(input)));
  if (!request) fail("not an id");
  expect(describe(complete_requests({*request})[0]).id == trimmed(input), "an id reads back");
}

constexpr Reader kSafetensors{"safetensors", read_layers};
constexpr Reader kGguf{"gguf", read_layers};
constexpr Reader kPrefill{"prefill", read_prefill};
constexpr Reader kConfig{"config", read_config};
constexpr Reader kSuite{"suite", read_suite};
constexpr Reader kResults{"results", read_run};
constexpr Reader kShape{"shape", read_shape};
constexpr Reader kId{"id", read_id};

}  // namespace

std::span<const Reader* const> readers() {
  static constexpr std::array kReaders{&kSafetensors, &kGguf,    &kPrefill, &kConfig,
                                       &kSuite,       &kResults, &kShape,   &kId};
  return kReaders;
}

bool accepts(const Reader& reader, std::string_view input) {
  try {
    reader.read(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace gemmgate::fuzz
