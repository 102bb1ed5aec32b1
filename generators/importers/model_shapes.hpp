// The linear layers of a model, from its checkpoint or from its Hugging Face config.json.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "generators/importers/expert_form.hpp"

namespace gemmgate {

/// One rank's part of a layer.
struct LayerShape {
  std::string name;
  std::int64_t n = 0, k = 0;
  /// Only for a layer of routed experts. N and K are then those of one expert.
  std::optional<ExpertRole> experts;
};

struct ModelShapes {
  std::string title;  ///< the config's model_type, or the checkpoint's name
  std::vector<LayerShape> layers;
  std::vector<std::string> not_covered;
  std::vector<std::string> warnings;  ///< reasons why a listed shape could be wrong
};

/// `model` is a checkpoint, a config.json, or a folder with either. With `treat_as`, the config is
/// read as that model_type, whatever its own is.
ModelShapes read_model_shapes(const Path& model, std::int64_t ranks, const std::string& treat_as);

/// The same for the text of a config.json.
ModelShapes parse_model_shapes(std::string_view config, const std::string& file_name,
                               std::int64_t ranks, const std::string& treat_as = "");

/// One rank's count of KV heads. With fewer of them than ranks, each rank has a copy of one. 0 if
/// they can be neither divided nor copied evenly.
inline std::int64_t kv_heads_of_rank(std::int64_t heads, std::int64_t ranks) {
  if (heads % ranks == 0) return heads / ranks;
  return ranks % heads == 0 ? 1 : 0;
}

}  // namespace gemmgate
