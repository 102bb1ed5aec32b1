#include "generators/importers/stored_weights.hpp"

#include <algorithm>
#include <map>

namespace gemmgate {
namespace {

// How the name of a tensor of weights ends. A stack of experts may have no ending at all.
constexpr auto kWeightEndings = std::to_array<std::string_view>(
    {".weight", ".qweight", ".weight_packed", "_blocks", ".blocks"});

// The tensors of one layer, by the last word of their names.
struct LayerTensors {
  const std::map<std::string_view, const TensorHeader*>& all;
  std::string path;

  const TensorHeader* find(std::initializer_list<const char*> words) const {
    for (const char* word : words) {
      for (const char separator : {'.', '_'}) {
        if (const auto found = all.find(path + separator + word); found != all.end())
          return found->second;
      }
    }
    return nullptr;
  }
};

struct MatrixSize {
  std::int64_t n = 0, k = 0;
};

// The last two dimensions. Zeros if there are none.
MatrixSize size_of(const TensorHeader* tensor) {
  if (tensor == nullptr || tensor->dims.size() < 2) return {};
  return {tensor->dims.end()[-2], tensor->dims.back()};
}

std::int64_t values_in_words(std::int64_t words, std::int64_t bits) {
  return bits > 0 && bits <= 8 && words * 32 % bits == 0 ? words * 32 / bits : 0;
}

// Both have scales [groups][N]. GPTQ packs its words along K, and AWQ along N.
MatrixSize gptq_or_awq_size(const TensorHeader& codes, const LayerTensors& layer,
                            std::int64_t bits) {
  const auto [rows, columns] = size_of(&codes);
  const std::int64_t n = size_of(layer.find({"scales"})).k;
  if (n == 8 * columns || n == 4 * columns) return {n, rows};
  if (n != columns) return {};
  const TensorHeader* groups = layer.find({"g_idx"});
  if (groups != nullptr && groups->dims.size() == 1 && groups->dims[0] > 0)
    return {n, groups->dims[0]};
  // The zero points are as wide as the weights, and are packed along N.
  const std::int64_t zero_words = size_of(layer.find({"qzeros"})).k;
  if (zero_words > 0 && zero_words * 32 % n == 0) bits = zero_words * 32 / n;
  return {n, values_in_words(rows, bits)};
}

// compressed-tensors packs integers along K, and pads the last word.
MatrixSize packed_words_size(const TensorHeader& codes, const LayerTensors& layer,
                             std::int64_t bits) {
  const auto [n, words] = size_of(&codes);
  const TensorHeader* shape = layer.find({"weight_shape"});
  if (shape != nullptr && shape->contents.size() == 2 && shape->contents[0] == n &&
      shape->contents[1] > words && shape->contents[1] <= 32 * words)
    return {n, shape->contents[1]};
  return {n, values_in_words(words, bits)};
}

// Bytes may hold one weight or several. Scales of one byte tell, because their blocks are fixed:
// 16 weights to an E4M3 scale in NVFP4, and 32 to an E8M0 scale in the MX formats.
MatrixSize packed_bytes_size(const TensorHeader& codes, const LayerTensors& layer,
                             std::int64_t bits) {
  const auto [rows, bytes] = size_of(&codes);
  const TensorHeader* scales = layer.find({"weight_scale", "scale", "scales", "weight_scale_inv"});
  const std::string scale_type = scales == nullptr ? "" : scales->dtype;
  if (scale_type != "F8_E4M3" && scale_type != "F8_E8M0" && scale_type != "U8") {
    const bool one_each =
        codes.dtype == "I8" && codes.name.ends_with(".weight") && (bits == 0 || bits == 8);
    return one_each ? MatrixSize{rows, bytes} : MatrixSize{};
  }
  const std::int64_t block = scale_type == "F8_E4M3" ? 16 : 32;
  const auto fills = [&](std::int64_t length, std::int64_t blocks) {
    return std::ranges::any_of(std::array{4, 6, 8},
                               [&](int width) { return blocks * block * width == 8 * length; });
  };
  const auto [scale_rows, scale_columns] = size_of(scales);
  if (scale_rows == rows && fills(bytes, scale_columns)) return {rows, scale_columns * block};
  if (scale_columns == bytes && fills(rows, scale_rows)) return {bytes, scale_rows * block};
  return {};
}

StoredWeight measure(const TensorHeader& codes, const LayerTensors& layer, std::int64_t bits) {
  StoredWeight weight{
      .path = layer.path, .is_stacked = codes.dims.size() > 2, .stack_size = codes.dims[0]};
  MatrixSize size;
  if (codes.name.ends_with("blocks")) {  // [N][K/32][16], as gpt-oss keeps MXFP4
    weight.is_stacked = codes.dims.size() > 3;
    if (codes.dtype == "U8" && codes.dims.size() > 2 && codes.dims.back() == 16)
      size = {codes.dims.end()[-3], 32 * codes.dims.end()[-2]};
  } else if (codes.dims.size() > 3) {
    return weight;
  } else if (codes.name.ends_with(".qweight")) {
    if (codes.dtype == "I32") size = gptq_or_awq_size(codes, layer, bits);
  } else if (codes.dtype == "U8" || codes.dtype == "I8") {
    size = packed_bytes_size(codes, layer, bits);
  } else if (codes.name.ends_with(".weight_packed")) {
    if (codes.dtype == "I32") size = packed_words_size(codes, layer, bits);
  } else if (!std::ranges::count(std::to_array<std::string_view>(
                                     {"I16", "U16", "I32", "U32", "I64", "U64", "BOOL"}),
                                 codes.dtype)) {
    size = size_of(&codes);
    weight.may_be_transposed = weight.is_stacked;
    // GPT-2 keeps [K][N], which shows in the length of the bias.
    const TensorHeader* bias = layer.find({"bias"});
    if (!weight.is_stacked && bias != nullptr && bias->dims == std::vector{size.k})
      std::swap(size.n, size.k);
  }
  if (size.n > 0 && size.k > 0) {
    weight.n = size.n;
    weight.k = size.k;
  }
  return weight;
}

}  // namespace

bool accompanies_weights(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  return std::ranges::any_of(std::array{"scale", "zero", "bias", "g_idx"}, [&](const char* word) {
    return last.find(word) != std::string_view::npos;
  });
}

std::vector<StoredWeight> find_stored_weights(std::span<const TensorHeader> tensors,
                                              std::int64_t weight_bits) {
  std::map<std::string_view, const TensorHeader*> all;
  for (const TensorHeader& tensor : tensors) all[tensor.name] = &tensor;
  std::vector<StoredWeight> weights;
  for (const auto& [name, tensor] : all) {
    if (tensor->dims.size() < 2 || std::ranges::count(tensor->dims, 0) > 0 ||
        accompanies_weights(name))
      continue;
    const auto* const ending = std::ranges::find_if(
        kWeightEndings, [&name = name](std::string_view each) { return name.ends_with(each); });
    if (ending != kWeightEndings.end()) {
      const std::string path(name.substr(0, name.size() - ending->size()));
      weights.push_back(measure(*tensor, {all, path}, weight_bits));
    } else if (tensor->dims.size() == 3 || name.ends_with("weight")) {
      weights.push_back(measure(*tensor, {all, tensor->name}, weight_bits));
    } else {
      weights.push_back({.path = tensor->name});
    }
  }
  return weights;
}

}  // namespace gemmgate
