#include "generators/importers/model_shapes.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/tensor_shapes.hpp"
#include "vectors/gguf_file.hpp"
#include "vectors/safetensors.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {
namespace {

// The files to open as checkpoints. None if the model is only a config.
std::vector<Path> checkpoints_of(const Path& model) {
  if (!std::filesystem::is_directory(model)) {
    const bool has_tensors = model.extension() == ".json"
                                 ? model.string().ends_with("index.json")
                                 : model.extension() == ".safetensors" || is_gguf_file(model) ||
                                       is_safetensors_file(model);
    return has_tensors ? std::vector{model} : std::vector<Path>{};
  }
  std::vector<Path> shards;
  for (const auto& entry : std::filesystem::directory_iterator(model)) {
    if (entry.path().extension() == ".safetensors") shards.push_back(entry.path());
  }
  if (shards.empty()) return {};
  for (const char* name : {"model.safetensors.index.json", "model.safetensors"}) {
    if (std::filesystem::exists(model / name)) return {model / name};
  }
  std::ranges::sort(shards);
  return shards;
}

// compressed-tensors keeps a packed weight's N and K as the contents of a tensor.
std::vector<std::int64_t> stored_shape(const Tensor& tensor) {
  const bool is_integer = tensor.dtype == "I64" || tensor.dtype == "I32";
  if (!tensor.name.ends_with("weight_shape") || !is_integer || tensor.elements() != 2) return {};
  const Bytes bytes = tensor.read();
  const std::size_t width = bytes.size() / 2;
  std::vector<std::int64_t> values(2);
  for (std::size_t i = 0; i < 2; ++i) std::memcpy(&values[i], &bytes[i * width], width);
  return values;
}

ModelHints hints_from_config(const Path& file) {
  using nlohmann::json;
  if (!std::filesystem::exists(file)) return {};
  const json root = read_config(file);
  const json& text = root.contains("text_config") ? root["text_config"] : root;
  const auto size = [](const json& keys, const char* place) -> std::int64_t {
    const json::json_pointer pointer(place);
    if (!keys.contains(pointer) || !keys[pointer].is_number_unsigned()) return 0;
    return keys[pointer] <= kLargestExtent ? keys[pointer].get<std::int64_t>() : 0;
  };
  // Several groups may have several widths, and then no one width holds for the checkpoint.
  const json::json_pointer groups("/quantization_config/config_groups");
  const bool one_group = root.contains(groups) && root[groups].size() == 1;
  return {.heads = std::max(size(text, "/num_attention_heads"), size(text, "/n_head")),
          .head_dim = size(text, "/head_dim"),
          .state_groups = std::max(size(text, "/n_groups"), size(text, "/mamba_n_groups")),
          .weight_bits = one_group ? size(root[groups].front(), "/weights/num_bits")
                                   : size(root, "/quantization_config/bits")};
}

// Each key starts with the name of the architecture.
ModelHints hints_from_gguf(const Path& file) {
  ModelHints hints;
  for (const auto& [key, value] : read_gguf_header(file).numbers) {
    const std::string name = key.substr(key.find('.') + 1);
    if (value > kLargestExtent) continue;
    if (name == "attention.head_count") hints.heads = value;
    if (name == "attention.key_length") hints.head_dim = value;
    if (name == "ssm.group_count") hints.state_groups = value;
  }
  return hints;
}

}  // namespace

ModelShapes read_model_shapes(const Path& model, std::int64_t ranks, const std::string& treat_as) {
  const bool is_folder = std::filesystem::is_directory(model);
  const std::vector<Path> files = checkpoints_of(model);
  if (files.empty() || (is_folder && !treat_as.empty())) {
    const Path config = is_folder ? model / "config.json" : model;
    return parse_model_shapes(read_file(config, 1 << 24), config.string(), ranks, treat_as);
  }
  if (!treat_as.empty())
    fail("--as goes with a config.json; {} has the shapes in its tensors", model.string());
  std::vector<TensorHeader> headers;
  for (const Path& file : files) {
    Checkpoint checkpoint(file);
    for (const std::string& name : checkpoint.names()) {
      const Tensor tensor = checkpoint.find(name).value();
      headers.push_back({name, tensor.dtype, tensor.dims, stored_shape(tensor)});
    }
  }
  const ModelHints hints = is_gguf_file(model)
                               ? hints_from_gguf(model)
                               : hints_from_config(files.front().parent_path() / "config.json");
  return shapes_of_tensors(headers, hints, model.string(), ranks);
}

}  // namespace gemmgate
