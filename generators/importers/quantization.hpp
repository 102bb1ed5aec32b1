// What the configs beside a checkpoint say of how a layer is quantized and served.
#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"
#include "vectors/format.hpp"

namespace gemmgate {

/// The tensors have the last word, since a config may leave out its exceptions. 0 and empty texts
/// mean that the config does not say.
struct Quantization {
  std::int64_t bits = 0;
  Block block{.rows = 0, .k = 0};
  bool has_power_of_two_scales = false;

  // For GPTQ and AWQ.
  std::optional<bool> symmetric;
  bool act_order = false;
  std::string
      checkpoint_format;  ///< "gptq" stores each zero point less one, and "gptq_v2" as it is
  std::string awq_version;

  bool is_weight_only = false;
  std::string activations;                 ///< a format's text, which may name none that exists
  const NumberType* model_type = nullptr;  ///< f16 or bf16
};

using QuantizationOfLayer = std::function<Quantization(const std::string& layer)>;

/// Reads the configs of GPTQ, AWQ, AutoRound, fp8, compressed-tensors, ModelOpt and Quark.
QuantizationOfLayer read_quantization(const Path& folder);

}  // namespace gemmgate
