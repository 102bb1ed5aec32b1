#include "generators/importers/layer.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/quantize.hpp"

namespace gemmgate {
namespace {

constexpr std::array<std::string_view, 3> kWeightSuffixes{".qweight", ".weight_packed", ".weight"};

std::string without_suffix(const std::string& name) {
  for (const std::string_view suffix : kWeightSuffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

[[noreturn]] void fail_to_find(const Checkpoint& checkpoint, const std::string& name) {
  std::vector<std::string> names = layer_names(checkpoint);
  const auto shared_ends = [&](const std::string& other) {
    return std::ranges::mismatch(name, other).in1 - name.begin() +
           (std::mismatch(name.rbegin(), name.rend(), other.rbegin(), other.rend()).first -
            name.rbegin());
  };
  const auto nearest = std::ranges::max_element(names, {}, shared_ends);
  fail("{} has no tensor {}{}", checkpoint.path().string(), name,
       nearest == names.end()
           ? ""
           : "; the nearest layer is " + *nearest + ", and `gemmgate inspect` lists all");
}

Layer mxfp4_layer(const Tensor& packed, const Tensor& scales) {
  const std::int64_t per_element = packed.dtype == "F4" ? 1 : 2;
  const std::int64_t n = packed.dims[0];
  const std::int64_t k = packed.dims[1] * per_element;
  if (scales.dims.size() != 2 || scales.dims[0] != n || scales.dims[1] == 0)
    fail("{}, which does not go with its scales: {}", packed.describe(), scales.describe());
  if (scales.dims[1] * find_weight_format("mxfp4").block.k != k) {
    fail("group size {} is not supported, only MXFP4's {}{}: {}", k / scales.dims[1],
         find_weight_format("mxfp4").block.k, scales.dtype == "F8_E4M3" ? ", so NVFP4 is not" : "",
         scales.describe());
  }
  if (scales.dtype != "U8" && scales.dtype != "F8_E8M0")
    fail("{}, and MXFP4 scales are E8M0 bytes", scales.describe());
  return {n, k, &find_weight_format("mxfp4"), [=](Operands& operands, Range columns, Range depth) {
            operands[Operand::kW] = packed.read(columns, depth / per_element);
            const Range groups = depth / find_weight_format("mxfp4").block.k;
            const Bytes by_column = scales.read(columns, groups);
            for (std::int64_t i = 0; i < std::ssize(by_column); ++i) {
              operands[Operand::kWScale][i % groups.size() * columns.size() + i / groups.size()] =
                  by_column[i];
            }
          }};
}

Layer fp8_layer(const Tensor& codes, const Tensor& scales) {
  const std::int64_t n = codes.dims[0];
  // Beside square weights, a row of scales could as well hold one for each k.
  const bool plain_row = scales.dims == std::vector<std::int64_t>{1, n} && n != codes.dims[1];
  const bool per_channel =
      scales.elements() == n && !scales.dims.empty() && (scales.dims[0] == n || plain_row);
  if (scales.elements() != 1 && !per_channel)
    fail(
        "block-wise FP8 scales are not supported, only one per tensor, or one per channel as [N] "
        "or [N][1]: {}",
        scales.describe());
  return {n, codes.dims[1],
          codes.dtype == "F8_E4M3" ? &find_weight_format("e4m3") : &find_weight_format("e4m3fnuz"),
          [=](Operands& operands, Range columns, Range depth) {
            operands[Operand::kW] = codes.read(columns, depth);
            const std::vector<float> values = scales.read_floats();
            for (std::int64_t i = 0; i < columns.size(); ++i)
              operands.set_number(Operand::kWScale, i, values[per_channel ? columns.first + i : 0]);
          }};
}

// GPT-2 stores its weights as [K][N], under names that other models use for [N][K].
bool is_transposed(const Checkpoint& checkpoint, const std::string& name) {
  const std::string last = split(without_suffix(name), '.').back();
  if (last != "c_attn" && last != "c_fc" && last != "c_proj") return false;
  const Path config = checkpoint.path().parent_path() / "config.json";
  if (!std::filesystem::exists(config))
    fail("{} is [K][N] in GPT-2 and [N][K] in other models, and there is no {} to tell which", name,
         config.string());
  const nlohmann::json root = read_config(config);
  return root.contains("model_type") &&
         (root["model_type"] == "gpt2" || root["model_type"] == "openai-gpt");
}

// The weights of these output channels, one after the other.
std::vector<float> read_channels(const Tensor& weights, bool transposed, Range n, Range k) {
  if (!transposed) return weights.read_floats(n, k);
  const std::vector<float> stored = weights.read_floats(k, n);
  std::vector<float> values(stored.size());
  for (std::int64_t i = 0; i < std::ssize(stored); ++i)
    values[i % n.size() * k.size() + i / n.size()] = stored[i];
  return values;
}

Layer plain_layer(const Tensor& weights, bool transposed, const Format* format) {
  if (format == nullptr)
    fail("{}, which is not quantized; choose a format with --weights", weights.describe());
  if (!format->codes_can_be_chosen())
    fail("weights cannot be quantized to {} here: that takes a trellis search", format->name);
  return {
      weights.dims[transposed ? 1 : 0], weights.dims[transposed ? 0 : 1], format,
      [=](Operands& operands, Range columns, Range depth) {
        parallel_ranges(columns.size(), depth.size(), [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t first = begin; first < end; first += 256) {
            const std::int64_t count = std::min<std::int64_t>(256, end - first);
            std::vector<float> block = read_channels(
                weights, transposed, {columns.first + first, columns.first + first + count}, depth);
            const double largest = format->scale == nullptr ? format->element->largest : HUGE_VAL;
            if (!std::ranges::all_of(block, [&](float value) {
                  return std::abs(value) <= largest && std::isfinite(value);
                })) {
              fail("{} holds a NaN, an infinity, or a value too large for {}", weights.name,
                   format->name);
            }
            for (std::int64_t i = 0; i < count; ++i) {
              const std::span<float> values =
                  std::span(block).subspan(i * depth.size(), depth.size());
              Line line(*format, depth.size());
              line.values.assign(values.begin(), values.end());
              quantize(*format, {&line, 1});
              operands.store(Side::kW, first + i, line);
            }
          }
        });
      }};
}

Layer identify(Checkpoint& checkpoint, const std::string& given, const Format* wanted) {
  // A file may hold one layer's tensors without any prefix.
  const bool bare = std::ranges::count(kWeightSuffixes, "." + given) > 0;
  const std::string prefix = bare ? "" : without_suffix(given) + ".";
  if (checkpoint.find(prefix + "qweight")) return gptq_layer(checkpoint, prefix);
  std::optional<Tensor> weights = checkpoint.find(prefix + "weight_packed");
  if (!weights) weights = checkpoint.find(prefix + "weight");
  if (!weights) weights = checkpoint.find(given);
  if (!weights) fail_to_find(checkpoint, given);
  if (weights->dims.size() != 2 || weights->elements() == 0)
    fail("{}, and a linear layer's weights have two dimensions", weights->describe());

  const std::array<std::pair<const char*, const char*>, 5> unsupported{
      {{"weight_zero_point", "asymmetric zero points are"},
       {"weight_g_idx", "act-order is"},
       {"weight_scale_inv", "block-wise FP8 scales are"},
       {"weight_global_scale", "NVFP4, with its group size of 16, is"},
       {"weight_scale_2", "NVFP4, with its group size of 16, is"}}};
  for (const auto& [suffix, what] : unsupported) {
    if (checkpoint.find(prefix + suffix))
      fail("{} not supported, and there is a tensor {}{}", what, prefix, suffix);
  }
  const std::optional<Tensor> scales = checkpoint.find(prefix + "weight_scale");
  if (weights->holds_floats())
    return plain_layer(*weights, is_transposed(checkpoint, weights->name), wanted);
  const bool fp4 = weights->dtype == "U8" || weights->dtype == "F4";
  if (!fp4 && weights->dtype != "F8_E4M3" && weights->dtype != "F8_E4M3FNUZ")
    fail(
        "{}, which no weight format holds; save its values as x.astype(np.float32), for --weights "
        "to quantize",
        weights->describe());
  if (!scales) fail("{}, and there is no {}weight_scale", weights->describe(), prefix);
  return fp4 ? mxfp4_layer(*weights, *scales) : fp8_layer(*weights, *scales);
}

}  // namespace

Layer find_layer(Checkpoint& checkpoint, const std::string& name, const Format* wanted) {
  Layer layer = identify(checkpoint, name, wanted);
  if (layer.format == &find_weight_format("mxfp4") && wanted == &find_weight_format("mxfp4-folded"))
    layer.format = wanted;
  if (wanted != nullptr && wanted != layer.format)
    fail("{} is already quantized to {}, not {}", name, layer.format->name, wanted->name);
  return layer;
}

std::vector<std::string> layer_names(const Checkpoint& checkpoint) {
  std::set<std::string> layers;
  for (const std::string& name : checkpoint.names()) {
    if (without_suffix(name) != name) layers.insert(without_suffix(name));
  }
  return layers.empty() ? checkpoint.names()
                        : std::vector<std::string>(layers.begin(), layers.end());
}

}  // namespace gemmgate
