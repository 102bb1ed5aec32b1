#include "generators/importers/layer.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "generators/importers/families.hpp"
#include "vectors/gguf_file.hpp"

namespace gemmgate {
namespace {

constexpr std::array<std::string_view, 3> kWeightSuffixes{".qweight", ".weight_packed", ".weight"};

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

void require_matrix(const Tensor& tensor) {
  if (tensor.dims.size() != 2 || tensor.elements() == 0)
    fail("{}, and should have two dimensions", tensor.describe());
}

// A file may hold one layer's tensors without any prefix.
std::string prefix_of(const std::string& name) {
  const bool bare = std::ranges::count(kWeightSuffixes, "." + name) > 0;
  return bare ? "" : without_weight_suffix(name) + ".";
}

Layer quantized_layer(const LayerSource& source) {
  const Tensor& codes = source.codes;
  if (codes.name == source.prefix + "qweight") {
    const bool has_word_for_each_n = source.matrix("scales").dims[1] == codes.dims[1];
    return has_word_for_each_n ? gptq_layer(source) : awq_layer(source);
  }
  if (codes.dtype == "I32" && codes.name.ends_with("weight_packed"))
    return pack_quantized_layer(source);
  if (codes.dtype == "U8" || codes.dtype == "F4") return fp4_layer(source);
  if (codes.dtype == "I8" || (codes.float_type() != nullptr && codes.float_type()->is_float()))
    return byte_layer(source);
  fail(
      "{}, which no weight format holds; save its values as x.astype(np.float32), for --weights "
      "to quantize",
      codes.describe());
}

// The text of a format.
std::string served_activations(const Format& weights, const Quantization& config) {
  if (weights.round != nullptr) return usual_activations(weights).name;
  if (!config.activations.empty()) return config.activations;
  // DeepSeek's MXFP4 layers get the same activations as the block FP8 that its config describes.
  if (&weights == &find_weight_format("mxfp4") && config.block.rows > 1 && config.block.k > 0) {
    return strfmt("e4m3{}:block=1x{}", config.has_power_of_two_scales ? ":scale=e8m0" : "",
                  config.block.k);
  }
  const Format& usual = usual_activations(weights);
  const bool usually_unquantized = usual.element->bytes() == 2;
  if (config.model_type != nullptr && (config.is_weight_only || usually_unquantized))
    return std::string(config.model_type->name);
  if (config.is_weight_only && !usually_unquantized) return "bf16";
  // The zero points of int8 weights say nothing of the activations.
  return weights.element == &kI8 && usually_unquantized ? "i8" : usual.name;
}

const Format& activations_named(const std::string& text, const std::string& layer) {
  try {
    return find_activation_format(text);
  } catch (const Error&) {
    fail("{} is served with {} activations, which no format holds; name others with --activations",
         layer, text);
  }
}

// A command that made a version 1 file goes on making the same one.
const Format* first_format_for(const Layer& layer, const Format* weights,
                               const Format* activations) {
  if (layer.first_format == nullptr) return nullptr;
  const Format* format = weights != nullptr ? weights : layer.first_format;
  const Format& beside = activations != nullptr ? *activations : usual_activations(*format);
  return fits_first_file_version(*format, beside) ? format : nullptr;
}

Layer with_formats(const Layer& stored, const Quantization& config, const std::string& name,
                   const Format* weights, const Format* activations) {
  const Format* const first = first_format_for(stored, weights, activations);
  const Format* const wanted = first != nullptr ? first : weights;
  Layer layer = restated(stored, wanted != nullptr ? *wanted : *stored.format, name);
  const std::string served =
      served_activations(layer.format->round != nullptr ? *layer.format : *stored.format, config);
  layer.activations = activations != nullptr ? activations
                      : first != nullptr     ? &usual_activations(*first)
                                             : &activations_named(served, name);
  if (first != nullptr && weights == nullptr && activations == nullptr &&
      (first != stored.format || served != layer.activations->name)) {
    layer.notes.push_back(strfmt(
        "this is {} with {} activations; for the form that it is served in, add --weights {} "
        "--activations {}",
        first->name, layer.activations->name, stored.format->name, served));
  }
  return layer;
}

}  // namespace

std::string without_weight_suffix(const std::string& name) {
  for (const std::string_view suffix : kWeightSuffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::optional<Tensor> find_codes(Checkpoint& checkpoint, const std::string& name) {
  const std::string prefix = prefix_of(name);
  for (const std::string& each :
       {prefix + "qweight", prefix + "weight_packed", prefix + "weight", name}) {
    if (std::optional<Tensor> codes = checkpoint.find(each)) return codes;
  }
  return std::nullopt;
}

LayerSource source_of(Checkpoint& checkpoint, const std::string& name) {
  const std::optional<Tensor> codes = find_codes(checkpoint, name);
  if (!codes) fail_to_find(checkpoint, name);
  require_matrix(*codes);
  const std::string prefix = prefix_of(name);
  const auto find = [&checkpoint, prefix](const std::string& word) {
    return checkpoint.find(prefix + word);
  };
  return {.checkpoint = checkpoint, .prefix = prefix, .codes = *codes, .find = find};
}

Tensor LayerSource::matrix(const char* name) const {
  const std::optional<Tensor> tensor = find(name);
  if (!tensor) fail("{} has no tensor {}{}", checkpoint.path().string(), prefix, name);
  require_matrix(*tensor);
  return *tensor;
}

Layer LayerFinder::find(const std::string& name, const Format* weights, const Format* activations) {
  return from_source(source_of(checkpoint_, name), name, weights, activations, true);
}

Layer LayerFinder::find_expert(const LayerSource& source, const Format* weights,
                               const Format* activations) {
  const std::string name = source.prefix.substr(0, source.prefix.size() - 1);
  return from_source(source, name, weights, activations, weights != nullptr);
}

Layer LayerFinder::from_source(LayerSource source, const std::string& name, const Format* weights,
                               const Format* activations, bool prefers_first_format) {
  Layer layer;
  if (source.codes.holds_floats()) {
    for (const char* scales : {"weight_scale_inv", "weight_scale_2", "weight_global_scale"}) {
      if (source.find(scales))
        fail("{}, yet there is a tensor {}{}", source.codes.describe(), source.prefix, scales);
    }
    layer = plain_layer(source, weights);
    layer.activations = activations != nullptr ? activations : &usual_activations(*weights);
  } else if (is_gguf_file(source.codes.file)) {
    layer =
        with_formats(gguf_layer(source.codes), {.activations = "q8_1"}, name, weights, activations);
  } else {
    if (!quantization_) quantization_ = read_quantization(checkpoint_.path().parent_path());
    source.config = quantization_(without_weight_suffix(name));
    if (weights != nullptr) source.named_block = weights->block;
    Layer stored = quantized_layer(source);
    if (!prefers_first_format) stored.first_format = nullptr;
    layer = with_formats(stored, source.config, name, weights, activations);
  }
  layer.bias = source.find("bias");
  return layer;
}

void require_whole_blocks(const Layer& layer, Range n, Range k) {
  const Format& format = *layer.format;
  const auto cuts = [](Range part, std::int64_t size, std::int64_t extent) {
    return part.first % size != 0 || (part.end % size != 0 && part.end != extent);
  };
  const std::int64_t group = std::lcm(format.k_multiple(), format.group_size(1));
  if (cuts(k, group, layer.k) || k.end % format.k_multiple() != 0) {
    fail("k = {}..{} does not divide into {}'s groups of {}", k.first, k.end - 1, format.name,
         group);
  }
  if (cuts(n, format.block_rows(1), layer.n)) {
    fail("n = {}..{} does not divide into {}'s blocks of {} rows", n.first, n.end - 1, format.name,
         format.block.rows);
  }
}

std::vector<std::string> layer_names(const Checkpoint& checkpoint) {
  std::set<std::string> layers;
  for (const std::string& name : checkpoint.names()) {
    if (without_weight_suffix(name) != name) layers.insert(without_weight_suffix(name));
  }
  return layers.empty() ? checkpoint.names()
                        : std::vector<std::string>(layers.begin(), layers.end());
}

}  // namespace gemmgate
