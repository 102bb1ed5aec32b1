// Weights in f32, f16 or bf16, which are quantized as they are read.
#include <algorithm>

#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/unpacking.hpp"
#include "generators/quantize.hpp"

namespace gemmgate {
namespace {

// GPT-2 stores its weights as [K][N], under names that other models use for [N][K].
Order order_of(const LayerSource& source) {
  const std::string path = '.' + source.prefix;
  if (!path.ends_with(".c_attn.") && !path.ends_with(".c_fc.") && !path.ends_with(".c_proj."))
    return Order::kNFirst;
  const Path config = source.checkpoint.path().parent_path() / "config.json";
  if (!std::filesystem::exists(config))
    fail("{} is [K][N] in GPT-2 and [N][K] in other models, and there is no {} to tell which",
         source.codes.name, config.string());
  const nlohmann::json root = read_config(config);
  const bool is_gpt2 = root.contains("model_type") &&
                       (root["model_type"] == "gpt2" || root["model_type"] == "openai-gpt");
  return is_gpt2 ? Order::kKFirst : Order::kNFirst;
}

std::vector<float> read_values(const Tensor& weights, Order order, const Format& format, Range n,
                               Range k) {
  std::vector<float> values(n.size() * k.size());
  decode_row(*weights.float_type(), read_part(weights, order, n, k).data(), values);
  const bool is_scaled = format.scale != nullptr || format.has_global;
  const double largest = is_scaled ? kF32.largest : format.element->largest;
  if (!std::ranges::all_of(values, [&](float value) { return std::abs(value) <= largest; }))
    fail("{} holds a NaN, an infinity, or a value too large for {}", weights.name, format.name);
  return values;
}

}  // namespace

Layer plain_layer(const LayerSource& source, const Format* format) {
  const Tensor& weights = source.codes;
  const Order order = order_of(source);
  if (format == nullptr)
    fail("{}, which is not quantized; choose a format with --weights", weights.describe());
  if (!format->codes_can_be_chosen())
    fail("weights cannot be quantized to {} here: that takes a trellis search", format->name);
  return {.n = weights.dims[order == Order::kNFirst ? 0 : 1],
          .k = weights.dims[order == Order::kNFirst ? 1 : 0],
          .format = format,
          .read = [=](Operands& operands, Range n, Range k) {
            quantize_side(operands, Side::kW, [&](std::int64_t first, std::int64_t count) {
              return read_values(weights, order, *format,
                                 {n.first + first, n.first + first + count}, k);
            });
          }};
}

}  // namespace gemmgate
