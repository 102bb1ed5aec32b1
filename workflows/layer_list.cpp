#include "workflows/layer_list.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "generators/importers/expert_layers.hpp"
#include "generators/importers/expert_stack.hpp"
#include "generators/importers/stored_weights.hpp"
#include "reports/table.hpp"

namespace gemmgate {
namespace {

// For each layer's name, its format, its shape, its activations and its experts.
using Rows = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> cells_of(const Layer& layer, const Tensor& codes) {
  const bool floats = codes.holds_floats();
  return {floats ? normalized(codes.dtype) : layer.format->name, strfmt("{}x{}", layer.n, layer.k),
          floats ? "-" : layer.activations->name};
}

// Plain weights need a format, and any will do, since no weight is read.
const Format* format_for(const Tensor& codes) {
  return codes.holds_floats() ? &find_weight_format("f16") : nullptr;
}

void add_layer(LayerFinder& finder, const std::string& name, const Tensor& codes, Rows& rows) {
  try {
    rows[name] = cells_of(finder.find(name, format_for(codes)), codes);
  } catch (const Error& error) {
    rows[name] = {"-", "-", error.what()};
  }
}

// Returns whether the experts can be imported together.
bool add_experts(Checkpoint& checkpoint, LayerFinder& finder, const std::string& name, Rows& rows) {
  try {
    const std::optional<ExpertLayers> layers = find_expert_layers(checkpoint, name);
    if (!layers) return false;
    const LayerSource source = layers->source(0);
    const Layer first = finder.find_expert(source, format_for(source.codes));
    for (std::int64_t expert = 1; expert < layers->role.count; ++expert) {
      const LayerSource other = layers->source(expert);
      require_alike(first, 0, finder.find_expert(other, format_for(other.codes)), expert);
    }
    rows[name] = cells_of(first, source.codes);
    rows[name].push_back(layers->role.describe());
    return true;
  } catch (const Error& error) {
    rows[name] = {"-", "-", error.what()};
    return false;
  }
}

std::set<std::string> stack_names(Checkpoint& checkpoint) {
  std::set<std::string> names;
  for (const std::string& name : checkpoint.names()) {
    if (accompanies_weights(name)) continue;
    try {
      if (const auto stack = ExpertStack::find(checkpoint, name)) names.insert(stack->name());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a missing shard shows no stacks
    }
  }
  return names;
}

}  // namespace

std::string list_layers(const Path& file, bool verbose) {
  Checkpoint checkpoint(file);
  LayerFinder finder(checkpoint);
  Rows rows;
  const std::set<std::string> stacks = stack_names(checkpoint);
  for (const std::string& name : stacks) add_experts(checkpoint, finder, name, rows);
  std::map<std::string, bool> is_grouped;  // for each name of experts that are stored one by one
  for (const std::string& name : layer_names(checkpoint)) {
    throw_if_interrupted();
    // Where no tensor is named as weights, all are listed, and so are the scales of a stack.
    const auto is_part_of = [&](const std::string& stack) {
      return name == stack || (name.starts_with(stack) && checkpoint.find(name));
    };
    if (std::ranges::any_of(stacks, is_part_of)) continue;
    const std::optional<Tensor> codes = find_codes(checkpoint, name);
    if (!codes || codes->dims.size() < 2) continue;  // a norm or a bias
    const std::string all = name_for_all_experts(name);
    if (!all.empty() && !is_grouped.contains(all))
      is_grouped[all] = add_experts(checkpoint, finder, all, rows);
    if (all.empty() || verbose || !is_grouped[all]) add_layer(finder, name, *codes, rows);
  }
  Table table{{"layer", "format", "NxK", "activations"}};
  for (auto& [name, cells] : rows) {
    cells.insert(cells.begin(), name);
    if (cells.size() > table.headings.size()) table.headings.emplace_back("experts");
    table.rows.push_back(std::move(cells));
  }
  return table.text();
}

}  // namespace gemmgate
