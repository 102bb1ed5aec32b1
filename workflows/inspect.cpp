#include "workflows/inspect.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "reports/table.hpp"
#include "reports/tables.hpp"
#include "vectors/formats/fold.hpp"
#include "vectors/gguf_file.hpp"
#include "vectors/routing.hpp"
#include "workflows/layer_list.hpp"
#include "workflows/vector_source.hpp"

namespace gemmgate {
namespace {

// With experts, the error is that of the worst.
std::string describe_fold(const Operands& operands) {
  FoldLoss loss;
  std::int64_t weights = 0;
  for_each_matrix(operands, [&](const Operands& dense) {
    const FoldLoss own = measure_fold(dense);
    loss.changed += own.changed;
    loss.widest = std::max(loss.widest, own.widest);
    loss.relative_error = std::max(own.relative_error, loss.relative_error);
    weights += dense.shape.n * dense.shape.k;
  });
  if (loss.changed == 0) return strfmt("the fold loses nothing (d up to {})", loss.widest);
  return strfmt("the fold changes {} of {} weights, a relative error of {}{} (d up to {})",
                loss.changed, weights, as_error(loss.relative_error),
                operands.experts.any() ? " in the worst expert" : "", loss.widest);
}

// Adds to the counts of negative, zero, subnormal and NaN scales.
void count_scales(const Operands& dense, std::array<std::int64_t, 4>& counts) {
  const Format& format = *dense.weights;
  const double smallest_normal = format.scale->smallest_normal();
  const bool e8m0 = format.scale->is_exponent();
  for (std::int64_t group = 0; group < format.group_count(dense.shape.k); ++group) {
    for (std::int64_t n = 0; n < dense.shape.n; n += format.block_rows(dense.shape.n)) {
      const double scale = dense.scaling(Side::kW, n, group).scale;
      const bool tiny = std::abs(scale) < smallest_normal;
      counts[0] += scale < 0 ? 1 : 0;
      counts[1] += scale == 0 || (tiny && e8m0) ? 1 : 0;  // many kernels read E8M0 byte 0 as zero
      counts[2] += scale != 0 && tiny && !e8m0 ? 1 : 0;
      counts[3] += std::isnan(scale) ? 1 : 0;
    }
  }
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

}  // namespace

std::string describe_scales(const Operands& operands) {
  const Format& format = *operands.weights;
  if (format.scale == nullptr) return "none";
  const bool e8m0 = format.scale->is_exponent();
  std::array<std::int64_t, 4> counts{};
  for_each_matrix(operands, [&](const Operands& dense) { count_scales(dense, counts); });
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
  if (request.tensor.empty()) return list_layers(file, verbose);
  const CheckpointOperands layer = read_weights_only(request);
  return printable(strfmt("{}: {}; weight scales: {}", layer.origin, layer.operands.weights->name,
                          describe_scales(layer.operands))) +
         "\n";
}

}  // namespace gemmgate
