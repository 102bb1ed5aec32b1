#include "generators/importers/layer_part.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate {
namespace {

// Layers that read the hidden state are split along N, and those that write it along K.
bool splits_k(const CheckpointRequest& request, Split known) {
  const std::string axis = normalized(request.split_axis);
  if (axis == "n" || axis == "k") return axis == "k";
  if (!axis.empty()) fail("--split is '{}', and must be n or k", request.split_axis);
  if (known == Split::kN || known == Split::kK) return known == Split::kK;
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

// A rank has its share of the gate's rows, and then the same share of the up projection's.
void choose_from_halves(std::int64_t n, const CheckpointRequest& request, LayerPart& part) {
  if (n % (2 * request.ranks) != 0)
    fail("the two halves of N = {} do not divide among {} ranks", n, request.ranks);
  const Range gate = shard_of(n / 2, 'N', request);
  const Range gap{gate.end, gate.first + n / 2};
  part.n = sliced({gate.first, gate.end + gate.size()}, request.n_slice, 'N');
  if (part.n.first < gate.end && part.n.end > gate.end) part.gap = gap;
  if (part.n.first >= gate.end) part.n.first += gap.size();
  if (part.n.end > gate.end) part.n.end += gap.size();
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

void read_block(const Layer& layer, Range n, Range k, Operands& operands) {
  layer.read(operands, n, k);
  if (layer.format->packing->folds) operands[Operand::kWRef] = largest_scales(operands);
  if (operands.bias != nullptr) read_bias(layer, n, operands);
}

}  // namespace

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

std::string LayerPart::describe() const {
  const std::string middle = gap.size() > 0 ? strfmt("{} and {}..", gap.first - 1, gap.end) : "";
  return strfmt("n = {}..{}{}, k = {}..{}", n.first, middle, n.end - 1, k.first, k.end - 1);
}

LayerPart choose_part(const Layer& layer, const CheckpointRequest& request,
                      const ExpertLayers* experts) {
  LayerPart part{.n = {0, layer.n}, .k = {0, layer.k}};
  if (request.ranks > 1 &&
      splits_k(request, experts != nullptr ? experts->split : Split::kUnknown)) {
    part.k = shard_of(layer.k, 'K', request);
    part.n = sliced(part.n, request.n_slice, 'N');
  } else if (request.ranks > 1 && experts != nullptr && experts->has_two_halves) {
    choose_from_halves(layer.n, request, part);
  } else {
    part.n = sliced(shard_of(layer.n, 'N', request), request.n_slice, 'N');
  }
  part.k = sliced(part.k, request.k_slice, 'K');
  if (part.gap.size() > 0) {
    require_whole_blocks(layer, {part.n.first, part.gap.first}, part.k);
    require_whole_blocks(layer, {part.gap.end, part.n.end}, part.k);
  } else {
    require_whole_blocks(layer, part.n, part.k);
  }
  return part;
}

void read_weights(const Layer& layer, const LayerPart& part, Operands& operands) {
  if (part.gap.size() == 0) return read_block(layer, part.n, part.k, operands);
  Operands with_gap = allocate_operands(operands.with_shape({1, part.n.size(), part.k.size()}));
  read_block(layer, part.n, part.k, with_gap);
  const auto source = [&](std::int64_t row) {
    return part.n.first + row < part.gap.first ? row : row + part.gap.size();
  };
  copy_rows(with_gap, Side::kW, source, operands);
}

}  // namespace gemmgate
