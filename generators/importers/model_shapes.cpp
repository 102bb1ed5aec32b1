#include "generators/importers/model_shapes.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/expert_config.hpp"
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

// A count that the tensors gave stays.
ModelShapes with_experts(ModelShapes model, const ExpertConfig& config) {
  for (LayerShape& layer : model.layers) {
    if (!layer.experts) continue;
    if (layer.experts->count == 0) layer.experts->count = config.count;
    layer.experts->top_k = config.top_k;
  }
  return model;
}

ModelShapes shapes_in_checkpoints(const Path& model, const std::vector<Path>& files,
                                  std::int64_t ranks) {
  std::vector<TensorHeader> headers;
  for (const Path& file : files) {
    Checkpoint checkpoint(file);
    for (const std::string& name : checkpoint.names()) {
      const Tensor tensor = checkpoint.find(name).value();
      headers.push_back({name, tensor.dtype, tensor.dims, stored_shape(tensor)});
    }
  }
  ModelHints hints = is_gguf_file(model)
                         ? hints_from_gguf(model)
                         : hints_from_config(files.front().parent_path() / "config.json");
  const ExpertConfig experts = read_expert_config(config_beside(files.front()));
  hints.experts = experts.count;
  return with_experts(shapes_of_tensors(headers, hints, model.string(), ranks), experts);
}

ModelShapes shapes_in_config(const Path& file, std::int64_t ranks, const std::string& treat_as) {
  const ModelShapes model =
      parse_model_shapes(read_file(file, 1 << 24), file.string(), ranks, treat_as);
  return with_experts(model, read_expert_config(file));
}

// Without an index, only names like model-00001-of-00002 tell. Empty if none is missing.
std::string missing_shards(const std::vector<Path>& files) {
  for (const Path& file : files) {
    const std::string stem = file.stem().string();
    const std::size_t at = stem.rfind("-of-");
    if (at == std::string::npos) continue;
    const std::int64_t all = parse_integer(stem.substr(at + 4)).value_or(0);
    const std::int64_t present = std::ranges::count_if(
        files, [&](const Path& each) { return each.stem().string().ends_with(stem.substr(at)); });
    if (present < all) return strfmt("there are only {} of {} shards", present, all);
  }
  return "";
}

// Scripts choose layers by the config's names, so its layers stay as they are. The tensors add
// those that it does not have.
void put_config_first(const std::vector<LayerShape>& from_config, ModelShapes& model) {
  std::vector<LayerShape> others = std::exchange(model.layers, from_config);
  const std::vector<LayerShape> stored = others;
  for (LayerShape& layer : model.layers) {
    const auto has_shape = [&](const LayerShape& each) {
      return each.n == layer.n && each.k == layer.k;
    };
    auto same = std::ranges::find_if(
        others, [&](const LayerShape& each) { return has_shape(each) && each.name == layer.name; });
    if (same == others.end()) same = std::ranges::find_if(others, has_shape);
    if (same != others.end()) {
      if (layer.experts && same->experts) layer.experts->count = same->experts->count;
      others.erase(same);
    } else if (std::ranges::none_of(stored, has_shape)) {
      model.warnings.push_back(
          strfmt("{} is from config.json, and no tensor has its shape", layer.name));
    }
  }
  for (LayerShape& layer : others) {
    if (std::ranges::count(from_config, layer.name, &LayerShape::name) > 0)
      layer.name = "stored_" + layer.name;
    model.layers.push_back(layer);
  }
}

// Empty where the tensors must do alone.
std::optional<ModelShapes> shapes_in_config_of(const Path& folder, std::int64_t ranks) {
  try {
    return shapes_in_config(folder / "config.json", ranks, "");
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ModelShapes read_model_shapes(const Path& model, std::int64_t ranks, const std::string& treat_as) {
  const bool is_folder = std::filesystem::is_directory(model);
  const std::vector<Path> files = checkpoints_of(model);
  if (files.empty() || (is_folder && !treat_as.empty()))
    return shapes_in_config(is_folder ? model / "config.json" : model, ranks, treat_as);
  if (!treat_as.empty())
    fail("--as goes with a config.json; {} has the shapes in its tensors", model.string());

  std::optional<ModelShapes> config = is_folder ? shapes_in_config_of(model, ranks) : std::nullopt;
  std::string obstacle = missing_shards(files);
  if (!config) {
    ModelShapes shapes = shapes_in_checkpoints(model, files, ranks);
    if (!obstacle.empty()) shapes.warnings.push_back("layers may be missing, since " + obstacle);
    return shapes;
  }
  try {
    if (obstacle.empty()) {
      ModelShapes shapes = shapes_in_checkpoints(model, files, ranks);
      put_config_first(config->layers, shapes);
      return shapes;
    }
  } catch (const Error& error) {  // a download that is not done, or a clone without Git LFS
    obstacle = printable(error.what());
  }
  config->warnings.push_back("the shapes are from config.json alone, since " + obstacle);
  return *config;
}

}  // namespace gemmgate
