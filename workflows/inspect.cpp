#include "workflows/inspect.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "reports/table.hpp"
#include "reports/tables.hpp"
#include "vectors/formats/fold.hpp"
#include "vectors/gguf_file.hpp"
#include "vectors/routing.hpp"
#include "workflows/vector_source.hpp"

namespace gemmgate {
namespace {

std::string describe_fold(const Operands& operands) {
  const FoldLoss loss = measure_fold(operands);
  if (loss.changed == 0) return strfmt("the fold loses nothing (d up to {})", loss.widest);
  return strfmt("the fold changes {} of {} weights, a relative error of {} (d up to {})",
                loss.changed, operands.shape.n * operands.shape.k, as_error(loss.relative_error),
                loss.widest);
}

std::string inspect_vectors(const Path& file, bool verbose) {
  const VectorSource source = vectors_in(file, Checked::kAsLoaded);
  Table table{
      {"vector", "weights", "activations", "pattern", "MxNxK", ">exact bits", "weight scales"}};
  std::string purposes;
  for (const VectorInfo& info : source.vectors) {
    throw_if_interrupted();
    const Problem& problem = info.problem;
    table.rows.push_back(
        {info.id, std::string(problem.weights->name), std::string(problem.activations->name),
         info.pattern,
         to_string(problem.shape) + (problem.experts.any() ? ", " + problem.experts.text() : "") +
             (info.repeat_to > 0 ? strfmt(", rows repeated to {}", info.repeat_to) : ""),
         info.exact_bits > 0 ? std::to_string(info.exact_bits) : "-",
         describe_scales(source.load(info).operands)});
    if (verbose) purposes += printable(strfmt("{}: {}", info.id, info.purpose)) + "\n";
  }
  return strfmt("{}{}{} in {}, all intact\n", table.text(), purposes,
                counted(source.vectors.size(), "vector"),
                as_size(std::filesystem::file_size(file)));
}

std::string inspect_checkpoint(const Path& file) {
  Checkpoint checkpoint(file);
  LayerFinder finder(checkpoint);
  Table table{{"layer", "format", "NxK", "activations"}};
  for (const std::string& name : layer_names(checkpoint)) {
    throw_if_interrupted();
    const std::optional<Tensor> plain =
        checkpoint.find(checkpoint.find(name) ? name : name + ".weight");
    if (plain && plain->dims.size() < 2) continue;  // a norm or a bias
    const bool floats = plain && plain->holds_floats();
    try {
      const Layer layer = floats ? finder.find_plain(name) : finder.find(name);
      table.rows.push_back({name, floats ? normalized(plain->dtype) : layer.format->name,
                            strfmt("{}x{}", layer.n, layer.k),
                            floats ? "-" : layer.activations->name});
    } catch (const Error& error) {
      table.rows.push_back({name, "-", "-", error.what()});
    }
  }
  return table.text();
}

}  // namespace

std::string describe_scales(const Operands& operands) {
  if (operands.experts.any())
    return "of expert 0: " + describe_scales(weights_of_expert(operands, 0));
  const Format& format = *operands.weights;
  if (format.scale == nullptr) return "none";
  const double smallest_normal = format.scale->smallest_normal();
  const bool e8m0 = format.scale->is_exponent();
  std::array<std::int64_t, 4> counts{};
  for (std::int64_t group = 0; group < format.group_count(operands.shape.k); ++group) {
    for (std::int64_t n = 0; n < operands.shape.n; n += format.block_rows(operands.shape.n)) {
      const double scale = operands.scaling(Side::kW, n, group).scale;
      const bool tiny = std::abs(scale) < smallest_normal;
      counts[0] += scale < 0 ? 1 : 0;
      counts[1] += scale == 0 || (tiny && e8m0) ? 1 : 0;  // many kernels read E8M0 byte 0 as zero
      counts[2] += scale != 0 && tiny && !e8m0 ? 1 : 0;
      counts[3] += std::isnan(scale) ? 1 : 0;
    }
  }
  const std::string text = e8m0 ? strfmt("{} zero bytes, {} NaN", counts[1], counts[3])
                                : strfmt("{} negative, {} zero, {} subnormal, {} NaN", counts[0],
                                         counts[1], counts[2], counts[3]);
  return format.packing->offers_reference ? text + "; " + describe_fold(operands) : text;
}

std::string inspect_file(const CheckpointRequest& request, bool verbose) {
  const Path& file = request.file;
  const bool is_checkpoint = std::filesystem::is_directory(file) ||
                             file.extension() == ".safetensors" || file.extension() == ".gguf" ||
                             is_gguf_file(file) || file.string().ends_with(".index.json");
  if (!is_checkpoint) return inspect_vectors(file, verbose);
  if (request.tensor.empty()) return inspect_checkpoint(file);
  const CheckpointOperands layer = read_checkpoint(request);
  return printable(strfmt("{}: {}; weight scales: {}", layer.origin, layer.operands.weights->name,
                          describe_scales(layer.operands))) +
         "\n";
}

}  // namespace gemmgate
