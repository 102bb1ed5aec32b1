#include "generators/importers/checkpoint.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "generators/draw.hpp"
#include "generators/importers/captured.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/families.hpp"
#include "generators/importers/layer_part.hpp"
#include "generators/quantize.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kDefaultRows = 64;

std::vector<Path> input_files(const Checkpoint& checkpoint, const Captured& captured) {
  std::vector<Path> files = checkpoint.files();
  for (const char* name : kConfigNames) files.push_back(checkpoint.path().parent_path() / name);
  files.insert(files.end(), captured.files.begin(), captured.files.end());
  return files;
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

// `inputs` is how many rows each token has.
Captured captured_for(const CheckpointRequest& request, const Layer& layer, Range k,
                      std::int64_t inputs) {
  CheckpointRequest for_rows = request;
  for_rows.m *= inputs;
  Captured captured = read_captured(for_rows, *layer.activations->element);
  const std::string file = request.activations.string();
  const std::int64_t available = captured.values.size() / captured.width;
  if (captured.width != layer.k && captured.width != k.size())
    fail("{} has rows of {}, and the layer has K = {}", file, captured.width, layer.k);
  if (inputs > 1 && (for_rows.m > available || available % inputs != 0)) {
    fail("{} has {}, and each token needs {}: one for each of its slots", file,
         counted(available, "row"), inputs);
  }
  if (request.m > available) fail("{} has only {}", file, counted(available, "row"));
  return captured;
}

// All but the weights, the bias and the routing, for which there is room.
CheckpointOperands with_activations(const Checkpoint& checkpoint, const CheckpointRequest& request,
                                    const Layer& layer, const LayerPart& part,
                                    const Experts& experts) {
  Captured captured;
  std::int64_t tokens = request.m > 0 ? request.m : kDefaultRows;
  if (!request.activations.empty()) {
    const std::int64_t inputs = experts.input_rows(1);
    captured = captured_for(request, layer, part.k, inputs);
    if (request.m == 0) tokens = std::ssize(captured.values) / captured.width / inputs;
  }
  CheckpointOperands result{.operands = allocate_operands({{tokens, part.rows(), part.k.size()},
                                                           layer.format,
                                                           layer.activations,
                                                           request.bias,
                                                           experts}),
                            .input_files = input_files(checkpoint, captured),
                            .notes = layer.notes};
  if (captured.values.empty()) {
    draw_activations(result.operands, *request.pattern, request.seed);
  } else {
    store_captured(captured, request.activations, part.k, result.operands);
  }
  if (request.bias == nullptr && layer.bias && layer.bias->holds_floats()) {
    result.notes.push_back(
        strfmt("the layer's bias is left out; --bias {} takes it", layer.bias->float_type()->name));
  }
  return result;
}

CheckpointOperands read_layer(Checkpoint& checkpoint, const CheckpointRequest& request) {
  const Layer layer =
      LayerFinder(checkpoint).find(request.tensor, request.weights, request.activation_type);
  if (request.form.any() || request.has_options_for_experts()) {
    const std::string all = name_for_all_experts(request.tensor);
    fail("{} is a single layer, so drop the options for experts{}", request.tensor,
         all.empty() ? "" : ", or name them all with --tensor " + shell_quoted(all));
  }
  const LayerPart part = choose_part(layer, request);
  CheckpointOperands result = with_activations(checkpoint, request, layer, part, {});
  read_weights(layer, part, result.operands);
  result.name = request.tensor;
  result.origin = strfmt("{}, {}", request.tensor, part.describe());
  return result;
}

// A number alone counts from the first expert.
Range chosen_experts(const std::string& text, std::int64_t count) {
  const std::optional<std::int64_t> number = parse_integer(text);
  if (!number) return sliced({0, count}, text, 'E');
  if (*number < 1 || *number > count)
    fail("--experts is {}, and the layer has {}", *number, counted(count, "expert"));
  return {0, *number};
}

void route(const CheckpointRequest& request, const Routing& routing, CheckpointOperands& result) {
  const bool may_be_exact = request.activations.empty() && !request.pattern->quantizes;
  draw_routing(result.operands, routing,
               may_be_exact ? RoutingWeights::kPowersOfTwo : RoutingWeights::kAny,
               Random(request.seed).fork(result.operands.experts.count));
  result.routing = &routing;
  std::set<std::int64_t> busy;
  for (const Slot& slot : slots_of(result.operands)) busy.insert(slot.expert);
  busy.erase(kNoExpert);
  const std::int64_t count = result.operands.experts.count;
  if (request.routing == nullptr && std::ssize(busy) < count) {
    result.notes.push_back(strfmt(
        "tokens go to only {} of the {} experts; a larger --m reaches more", busy.size(), count));
  }
}

CheckpointOperands read_experts(Checkpoint& checkpoint, const ExpertLayers& layers,
                                const CheckpointRequest& request) {
  LayerFinder finder(checkpoint);
  const auto find = [&](std::int64_t expert) {
    return finder.find_expert(layers.source(expert), request.weights, request.activation_type);
  };
  const Range chosen = chosen_experts(request.experts, layers.role.count);
  const Layer first = find(chosen.first);
  const LayerPart part = choose_part(first, request, &layers);
  const Routing& routing = request.routing != nullptr ? *request.routing : kEvenRouting;
  std::vector<std::string> notes = layers.notes;
  ExpertRole role = layers.role;
  role.count = chosen.size();
  Experts experts = choose_form(role, request.form, notes);
  experts.other_ranks = routing.has_other_ranks;

  CheckpointOperands result = with_activations(checkpoint, request, first, part, experts);
  for (std::int64_t expert = chosen.first; expert < chosen.end; ++expert) {
    throw_if_interrupted();
    const Layer layer = find(expert);
    require_alike(first, chosen.first, layer, expert);
    Operands dense = allocate_operands(result.operands.of_one_expert(1));
    read_weights(layer, part, dense);
    store_expert(dense, expert - chosen.first, result.operands);
    notes.insert(notes.end(), layer.notes.begin(), layer.notes.end());
  }
  for (const std::string& note : notes) {
    if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(note);
  }
  route(request, routing, result);
  result.name = layers.name;
  result.origin =
      strfmt("{}, experts {}..{}, {}", layers.name, chosen.first, chosen.end - 1, part.describe());
  return result;
}

}  // namespace

CheckpointOperands read_checkpoint(const CheckpointRequest& request) {
  Checkpoint checkpoint(request.file);
  if (request.tensor.empty())
    fail(
        "choose a layer of {} with --tensor; `gemmgate inspect` lists them. Operands of your own "
        "go in an HDF5 file",
        request.file.string());
  const auto experts = find_expert_layers(checkpoint, request.tensor, request.order);
  return experts ? read_experts(checkpoint, *experts, request) : read_layer(checkpoint, request);
}

CheckpointOperands read_weights_only(CheckpointRequest request) {
  Checkpoint checkpoint(request.file);
  const auto experts = find_expert_layers(checkpoint, request.tensor, request.order);
  request.form.segments = experts.has_value();
  return experts ? read_experts(checkpoint, *experts, request) : read_layer(checkpoint, request);
}

}  // namespace gemmgate
