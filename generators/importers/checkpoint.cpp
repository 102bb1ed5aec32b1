#include "generators/importers/checkpoint.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "generators/draw.hpp"
#include "generators/importers/captured.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/quantize.hpp"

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
  if (named({"o_proj", "out_proj", "down_proj", "w2", "fc2", "c_proj", "attn_output", "ffn_down"}))
    return true;
  if (named({"q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "w1", "w3", "fc1", "c_fc",
             "lm_head", "attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"}))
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

std::vector<Path> input_files(const Checkpoint& checkpoint, const Captured& captured) {
  std::vector<Path> files = checkpoint.files();
  for (const char* name : kConfigNames) files.push_back(checkpoint.path().parent_path() / name);
  files.insert(files.end(), captured.files.begin(), captured.files.end());
  return files;
}

void read_bias(const Layer& layer, Range n, Operands& operands) {
  if (!layer.bias) fail("the layer has no bias; drop --bias");
  Tensor bias = *layer.bias;
  if (bias.elements() != layer.n || !bias.holds_floats())
    fail("{}, and should be {} floats", bias.describe(), layer.n);
  bias.dims = {layer.n};
  const std::vector<float> values = bias.read_floats({0, 1}, n);
  for (std::int64_t i = 0; i < n.size(); ++i) {
    if (round_to(*operands.bias, values[i]) != values[i] && !std::isnan(values[i])) {
      fail("{}, and {} cannot hold its value {} exactly; use --bias {}", bias.describe(),
           operands.bias->name, values[i], bias.float_type()->name);
    }
    operands.set_number(Operand::kBias, i, values[i]);
  }
}

// Rows as wide as the layer are cut like it.
void store_captured(const Captured& captured, const Path& file, Range k, Operands& operands) {
  const std::int64_t skipped = captured.width == k.size() ? 0 : k.first;
  quantize_side(operands, Side::kA, [&](std::int64_t first, std::int64_t count) {
    std::vector<float> values;
    for (std::int64_t m = first; m < first + count; ++m) {
      const auto row = std::span(captured.values).subspan(m * captured.width + skipped, k.size());
      if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); }))
        fail("row {} of {} holds a NaN or an infinity", m, file.string());
      values.insert(values.end(), row.begin(), row.end());
    }
    return values;
  });
}

}  // namespace

CheckpointOperands read_checkpoint(const CheckpointRequest& request) {
  Checkpoint checkpoint(request.file);
  if (request.tensor.empty())
    fail(
        "choose a layer of {} with --tensor; `gemmgate inspect` lists them. Operands of your own "
        "go in an HDF5 file",
        request.file.string());
  const Layer layer =
      LayerFinder(checkpoint).find(request.tensor, request.weights, request.activation_type);
  Range n{0, layer.n};
  Range k{0, layer.k};
  if (request.ranks > 1 && splits_k(request)) {
    k = shard_of(layer.k, 'K', request);
  } else {
    n = shard_of(layer.n, 'N', request);
  }
  n = sliced(n, request.n_slice, 'N');
  k = sliced(k, request.k_slice, 'K');
  require_whole_blocks(layer, n, k);

  Captured captured;
  std::int64_t rows = request.m > 0 ? request.m : kDefaultRows;
  if (!request.activations.empty()) {
    captured = read_captured(request, *layer.activations->element);
    const std::int64_t available = captured.values.size() / captured.width;
    if (captured.width != layer.k && captured.width != k.size())
      fail("{} has rows of {}, and the layer has K = {}", request.activations.string(),
           captured.width, layer.k);
    if (request.m > available)
      fail("{} has only {}", request.activations.string(), counted(available, "row"));
    if (request.m == 0) rows = available;
  }

  Operands operands = allocate_operands(
      {{rows, n.size(), k.size()}, layer.format, layer.activations, request.bias});
  layer.read(operands, n, k);
  if (layer.format->packing->folds) operands[Operand::kWRef] = largest_scales(operands);
  std::vector<std::string> notes = layer.notes;
  if (request.bias != nullptr) {
    read_bias(layer, n, operands);
  } else if (layer.bias && layer.bias->holds_floats()) {
    notes.push_back(
        strfmt("the layer's bias is left out; --bias {} takes it", layer.bias->float_type()->name));
  }
  if (captured.values.empty()) {
    draw_activations(operands, *request.pattern, request.seed);
  } else {
    store_captured(captured, request.activations, k, operands);
  }
  return {.operands = std::move(operands),
          .origin = strfmt("{}, n = {}..{}, k = {}..{}", request.tensor, n.first, n.end - 1,
                           k.first, k.end - 1),
          .input_files = input_files(checkpoint, captured),
          .notes = std::move(notes)};
}

}  // namespace gemmgate
