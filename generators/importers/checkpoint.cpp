#include "generators/importers/checkpoint.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "generators/draw.hpp"
#include "generators/quantize.hpp"
#include "vectors/hdf5.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kDefaultRows = 64;

// Layers that read the hidden state are split along N, and those that write it along K.
bool splits_k(const CheckpointRequest& request) {
  const std::string axis = normalized(request.split_axis);
  if (axis == "n" || axis == "k") return axis == "k";
  if (!axis.empty()) fail("--split is '{}', and must be n or k", request.split_axis);
  const std::vector<std::string> parts = split(request.tensor, '.');
  const auto named = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(parts, names) != parts.end();
  };
  if (named({"o_proj", "out_proj", "down_proj", "w2", "fc2", "c_proj"})) return true;
  if (named({"q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "w1", "w3", "fc1", "c_fc",
             "lm_head"}))
    return false;
  fail("the name {} does not tell how tensor parallelism splits it; add --split n or --split k",
       request.tensor);
}

Range shard_of(std::int64_t size, char letter, const CheckpointRequest& request) {
  if (request.rank >= request.ranks)
    fail("--rank is {}, and must be from 0 to {}", request.rank, request.ranks - 1);
  if (size % request.ranks != 0)
    fail("{} = {} does not divide among {} ranks", letter, size, request.ranks);
  return {size / request.ranks * request.rank, size / request.ranks * (request.rank + 1)};
}

Range sliced(Range whole, const std::string& text, char letter) {
  if (text.empty()) return whole;
  const std::vector<std::string> ends = split(text, ':');
  const auto number = [&](std::string_view digits, std::int64_t absent) {
    return trimmed(digits).empty() ? absent : parse_integer(digits).value_or(-1);
  };
  const Range part =
      ends.size() == 2 ? Range{number(ends[0], 0), number(ends[1], whole.size())} : Range{};
  if (part.first < 0 || part.first >= part.end || part.end > whole.size())
    fail("the slice '{}' of {} is not FIRST:END within 0:{}", text, letter, whole.size());
  return {whole.first + part.first, whole.first + part.end};
}

// Rows of activations, each as wide as the file has them.
struct Captured {
  std::vector<float> values;
  std::int64_t width = 0;
};

std::string only_name(const std::vector<std::string>& names, const CheckpointRequest& request) {
  if (!request.activations_tensor.empty()) return request.activations_tensor;
  if (names.size() != 1)
    fail("{} holds {} tensors; name one with --captured-tensor", request.activations.string(),
         names.size());
  return names[0];
}

Captured read_captured(const CheckpointRequest& request) {
  if (!hdf5::is_hdf5_file(request.activations)) {
    Checkpoint file(request.activations);
    const std::string name = only_name(file.names(), request);
    const std::optional<Tensor> tensor = file.find(name);
    if (!tensor || tensor->dims.empty() || tensor->elements() == 0)
      fail("{} has no rows in a tensor {}", request.activations.string(), name);
    const std::int64_t rows = tensor->elements() / tensor->dims.back();
    return {tensor->read_floats({0, request.m > 0 ? std::min(request.m, rows) : rows},
                                {0, tensor->dims.back()}),
            tensor->dims.back()};
  }
  const hdf5::Group root = hdf5::Group::open_file(request.activations);
  const hdf5::Dataset dataset = root.dataset(only_name(root.children(), request));
  const ArraySpec spec = dataset.spec();
  if (spec.dims.size() != 2 || (spec.type != ElementType::kF32 && spec.type != ElementType::kHalf))
    fail("{} should be [M][K] in f32 or f16", dataset.place());
  check_limits({spec.dims[0], 1, spec.dims[1]});
  dataset.require(spec);
  Captured captured{std::vector<float>(spec.dims[0] * spec.dims[1]), spec.dims[1]};
  Bytes halves(spec.type == ElementType::kHalf ? spec.bytes() : 0);
  dataset.read(halves.empty() ? static_cast<void*>(captured.values.data()) : halves.data());
  if (!halves.empty()) decode_row(kF16, halves.data(), captured.values);
  return captured;
}

}  // namespace

CheckpointOperands read_checkpoint(const CheckpointRequest& request) {
  Checkpoint checkpoint(request.file);
  if (request.tensor.empty())
    fail("choose a layer of {} with --tensor; `gemmgate inspect` lists them",
         request.file.string());
  const Layer layer = find_layer(checkpoint, request.tensor, request.weights);
  const WeightFormat& format = *layer.format;
  Range n{0, layer.n};
  Range k{0, layer.k};
  if (request.ranks > 1 && splits_k(request)) {
    k = shard_of(layer.k, 'K', request);
  } else {
    n = shard_of(layer.n, 'N', request);
  }
  n = sliced(n, request.n_slice, 'N');
  k = sliced(k, request.k_slice, 'K');
  if (k.first % format.k_multiple != 0 || k.end % format.k_multiple != 0) {
    fail("k = {}..{} does not divide into {}'s groups of {}", k.first, k.end - 1, format.name,
         format.k_multiple);
  }

  Captured captured;
  std::int64_t rows = request.m > 0 ? request.m : kDefaultRows;
  if (!request.activations.empty()) {
    captured = read_captured(request);
    const std::int64_t available = captured.values.size() / captured.width;
    if (captured.width != layer.k && captured.width != k.size())
      fail("{} has rows of {}, and the layer has K = {}", request.activations.string(),
           captured.width, layer.k);
    if (request.m > available)
      fail("{} has only {}", request.activations.string(), counted(available, "row"));
    if (request.m == 0) rows = available;
  }

  Operands operands = allocate_operands(
      {{rows, n.size(), k.size()},
       &format,
       request.activation_type != nullptr ? request.activation_type : format.activations});
  layer.read(operands, n, k);
  if (format.stores_w_ref) operands[Operand::kWRef] = largest_scales(operands);
  if (captured.values.empty()) draw_activations(operands, *request.pattern, request.seed);
  for (std::int64_t m = 0; m < rows && !captured.values.empty(); ++m) {
    const std::span<float> row =
        std::span(captured.values)
            .subspan(m * captured.width + (captured.width == layer.k ? k.first : 0), k.size());
    if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); }))
      fail("row {} of {} holds a NaN or an infinity", m, request.activations.string());
    operands.set_token_scale(m, quantize_row(*operands.activations, row));
    operands.encode_activations(m, row);
  }
  return {std::move(operands), strfmt("{}, n = {}..{}, k = {}..{}", request.tensor, n.first,
                                      n.end - 1, k.first, k.end - 1)};
}

}  // namespace gemmgate
