// The JSON configs that come with a Hugging Face model.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace gemmgate {

/// The files beside a checkpoint that can say how its weights are stored.
inline constexpr std::array kConfigNames{"config.json", "quantize_config.json",
                                         "quantization_config.json", "quant_config.json",
                                         "hf_quant_config.json"};

/// Like parse_json, but the Infinity and NaN that Python writes are read too, as empty lists.
nlohmann::json parse_config(std::string text, const std::string& file_name);
nlohmann::json read_config(const Path& file);

}  // namespace gemmgate
