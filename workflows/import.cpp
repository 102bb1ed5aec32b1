#include "workflows/import.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "generators/generate.hpp"
#include "generators/importers/own_operands.hpp"
#include "generators/importers/prefill_file.hpp"
#include "generators/reference.hpp"
#include "vectors/gguf_file.hpp"

namespace gemmgate {
namespace {

constexpr std::uint64_t kLargestPrefillFile = std::uint64_t{4} << 30;

std::string id_for(std::string label, const Operands& operands, const Routing* routing = nullptr) {
  std::ranges::replace_if(
      label, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '_');
  const std::string experts = routing != nullptr ? experts_in_id(operands.experts, *routing) : "";
  return strfmt("{}{}-{}-{}", operands.weights->name, experts, label, to_string(operands.shape));
}

std::string line_for(const VectorInfo& info) {
  return strfmt("{}: {}\n", info.id,
                info.exact_bits > 0 ? strfmt("exact at {} bits", info.exact_bits)
                                    : "not exact, so it is judged by the bound");
}

std::string add(VectorWriter& writer, const Operands& operands, const std::string& id,
                const std::string& purpose) {
  const VectorInfo info = describe_operands(operands, id, "imported", purpose);
  writer.add(info, operands, [&](const RowSink& sink) { compute_reference(operands, sink); });
  return line_for(info);
}

std::string as_notes(const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& note : notes) text += strfmt("note: {}\n", note);
  return text;
}

Imported import_operands(const CheckpointRequest& source, VectorWriter& writer) {
  const OwnOperands own = read_own_operands(source);
  const std::string purpose = "operands from " + source.file.filename().string();
  return {.text = add(writer, own.operands, id_for("imported", own.operands), purpose) +
                  as_notes(own.notes)};
}

Imported import_layer(const CheckpointRequest& source, const Path& output, VectorWriter& writer) {
  const CheckpointOperands layer = read_checkpoint(source);
  for (const Path& input : layer.input_files) require_distinct(input, output);
  const std::string_view activations =
      source.activations.empty() ? source.pattern->name : "captured";
  return {.text = add(writer, layer.operands, id_for(layer.name, layer.operands, layer.routing),
                      strfmt("real weights, {}, with {} activations", layer.origin, activations)) +
                  as_notes(layer.notes),
          .drew_routing = layer.routing != nullptr};
}

Imported import_prefill_file(const CheckpointRequest& source, VectorWriter& writer) {
  const Path& file = source.file;
  if (source.bias != nullptr) fail("{} has no bias; drop --bias", file.string());
  Imported imported;
  int number = 0;
  for (PrefillCase& each :
       parse_prefill_file(read_file(file, kLargestPrefillFile), file.string())) {
    const Format* const own = each.operands.activations;
    if (source.activation_type != nullptr && source.activation_type != own)
      fail("{} has {} activations, not {}", file.string(), own->name, source.activation_type->name);
    const std::string id = id_for(strfmt("case{}", ++number), each.operands);
    if (source.weights != nullptr && source.weights != each.operands.weights) continue;
    VectorInfo info = describe_operands(each.operands, id, "imported",
                                        strfmt("case {} of {}", number, file.filename().string()));
    const Vector vector = vector_of(std::move(info), std::move(each.operands));
    writer.add(vector);
    const std::string disagreement = describe_disagreement(each.expected, vector);
    imported.text += strfmt(
        "{}: {}\n", id, disagreement.empty() ? "the file's expected values agree" : disagreement);
    imported.disagrees = imported.disagrees || !disagreement.empty();
  }
  if (imported.text.empty())
    fail("{} has no case with {} weights", file.string(), source.weights->name);
  return imported;
}

enum class SourceKind { kOperands, kCheckpoint, kPrefillFile };

SourceKind kind_of(const Path& file) {
  if (std::filesystem::is_directory(file)) return SourceKind::kCheckpoint;
  if (hdf5::is_hdf5_file(file)) return SourceKind::kOperands;
  std::string start(16, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  if (is_prefill_file(start)) return SourceKind::kPrefillFile;
  if (is_gguf_file(file) || is_safetensors_file(file) || file.extension() == ".json")
    return SourceKind::kCheckpoint;
  fail(
      "{} is not an HDF5, safetensors, GGUF or prefill vector file; save operands with h5py, as "
      "file[\"a\"] = a and so on, or a checkpoint with safetensors",
      file.string());
}

}  // namespace

Imported run_import(const ImportOptions& options) {
  CheckpointRequest source = options.source;
  if (!options.activation_type.empty())
    source.activation_type = &find_activation_format(options.activation_type);
  if (options.output.extension() == ".safetensors")
    fail("{} is a checkpoint's name, and the output is a vector file", options.output.string());
  if (source.activations.empty() && !source.activations_tensor.empty())
    fail("--captured-tensor goes with --captured");
  const SourceKind kind = kind_of(source.file);
  const bool checkpoint_options = !source.tensor.empty() || source.ranks > 1 || source.rank > 0 ||
                                  source.m > 0 || !source.n_slice.empty() ||
                                  !source.k_slice.empty() || !source.activations.empty();
  if (kind != SourceKind::kCheckpoint && checkpoint_options)
    fail("{} is imported whole: --tensor, slices and activations are for checkpoints",
         source.file.string());
  if (kind != SourceKind::kCheckpoint && source.has_options_for_experts())
    fail(
        "{} is imported whole: --experts, --top-k, --segments, --routing and --order are for "
        "checkpoints",
        source.file.string());

  VectorWriter writer(options.output);
  Imported imported;
  if (kind == SourceKind::kOperands) {
    imported = import_operands(source, writer);
  } else if (kind == SourceKind::kCheckpoint) {
    imported = import_layer(source, options.output, writer);
  } else {
    imported = import_prefill_file(source, writer);
  }
  writer.commit();
  imported.text += strfmt("wrote {} ({})\n", options.output.string(),
                          as_size(std::filesystem::file_size(options.output)));
  return imported;
}

}  // namespace gemmgate
