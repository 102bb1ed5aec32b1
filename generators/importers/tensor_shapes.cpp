#include "generators/importers/tensor_shapes.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "generators/importers/layer_roles.hpp"
#include "vectors/shape.hpp"

namespace gemmgate {
namespace {

struct Linear {
  StoredWeight weight;
  LayerRole role;
  std::string obstacle;  ///< why it could not be split
};

// The layers whose paths differ only in the last part: one attention, one MLP or one expert.
struct Module {
  std::vector<Linear> layers;
  std::int64_t query_norm = 0;  ///< the length of its q_norm, if it has one

  Linear* find(const std::string& scope, std::string_view name) {
    const auto found = std::ranges::find_if(layers, [&](const Linear& layer) {
      return layer.role.scope == scope && layer.role.name == name;
    });
    return found == layers.end() ? nullptr : &*found;
  }
};

// Layers that read the same input run as one GEMM.
struct Fusion {
  std::string_view name, parts;
  bool keeps_parts = false;  ///< because some stacks run them apart
};

constexpr auto kFusions = std::to_array<Fusion>({
    {"qkv", "q k v"},
    {"qkv", "q k k"},  // where the keys serve as the values
    {"qkv_a", "q_a kv_a", true},
    {"gate_up", "gate up"},
    {"linear_qkvz", "linear_qkv linear_z"},
    {"linear_ba", "linear_b linear_a"},
    {"compress", "compress_kv compress_gate"},
    {"index_compress", "index_compress_kv index_compress_gate"},
});

void note_once(std::vector<std::string>& notes, std::string_view note) {
  if (std::ranges::count(notes, note) == 0) notes.emplace_back(note);
}

std::string module_of(const std::string& path) { return path.substr(0, path.rfind('.') + 1); }

// "model.layers.*.mlp.experts.*.w1": what all layers of one kind have in common.
std::string without_indices(const std::string& path) {
  std::vector<std::string> parts = split(path, '.');
  std::ranges::replace_if(parts, [](const auto& part) { return parse_integer(part) >= 0; }, "*");
  return join(parts, ".");
}

std::int64_t block_index(const std::string& path) {
  for (const std::string& part : split(path, '.')) {
    if (const auto index = parse_integer(part)) return *index;
  }
  return 0;
}

// As far as this layer shows: the size of its stack, or its own number and one.
std::int64_t count_of_experts(const StoredWeight& weight, const ModelHints& hints) {
  if (weight.is_stacked) return weight.stack_size;
  const std::vector<std::string> parts = split(weight.path, '.');
  const auto word = std::ranges::find(parts, "experts");
  const std::int64_t number = parts.end() - word > 1 ? parse_integer(word[1]).value_or(-1) : -1;
  return std::max(hints.experts, number < kLargestExtent ? number + 1 : 0);
}

// A stack of experts is [E][N][K] or [E][K][N]. Only one order makes gate_up's N twice down's K.
// Without that pair, the hidden size shows which side is which.
void orient_stacks(Module& module, std::int64_t hidden) {
  const Linear* const first = module.find("expert_", "gate_up");
  const Linear* const second = module.find("expert_", "down");
  const bool paired = first != nullptr && second != nullptr;
  const bool pair_is_transposed =
      paired && first->weight.k == 2 * second->weight.n && first->weight.n == second->weight.k;
  for (Linear& layer : module.layers) {
    StoredWeight& weight = layer.weight;
    const std::int64_t inner_side = layer.role.split == Split::kK ? weight.k : weight.n;
    if (weight.may_be_transposed && (paired ? pair_is_transposed : inner_side == hidden))
      std::swap(weight.n, weight.k);
  }
}

// Some names mean one thing here and another there, which the sizes give away.
void correct_roles(Module& module) {
  std::set<std::string> roles;
  bool has_doubles = false;
  for (Linear& layer : module.layers) {
    const Linear* const down = module.find(layer.role.scope, "down");
    if (layer.role.name == "up" && down != nullptr && layer.weight.n == 2 * down->weight.k)
      layer.role.name = "gate_up";
    // Beside low-rank queries, this is the latent that serves as key and value.
    const Linear* const queries = module.find("", "q_b");
    if (layer.role.name == "kv_proj" && queries != nullptr) layer.role = role_of("wkv_a", false);
    // This holds one matrix for each group of heads, and each is a GEMM of its own.
    if (layer.role.name == "out_a" && queries != nullptr) {
      const std::int64_t groups = queries->weight.n / layer.weight.k;
      if (groups > 0 && layer.weight.n % groups == 0) layer.weight.n /= groups;
    }
    has_doubles |= !roles.insert(layer.role.scope + layer.role.name).second;
  }
  if (!has_doubles) return;
  for (Linear& layer : module.layers) {
    layer.role.name = layer.weight.path.substr(module_of(layer.weight.path).size());
    layer.role.split = Split::kUnknown;
  }
}

// Replaces each layer's shape with one rank's, or sets its obstacle.
void split_among_ranks(Module& module, const ModelHints& hints, std::int64_t ranks,
                       ModelShapes& model) {
  const auto size = [&](std::string_view name, std::int64_t StoredWeight::* side) {
    const Linear* const layer = module.find("", name);
    return layer == nullptr ? 0 : layer->weight.*side;
  };
  const std::int64_t queries =
      size("q", &StoredWeight::n) > 0 ? size("q", &StoredWeight::n) : size("out", &StoredWeight::k);
  const std::int64_t keys = size("k", &StoredWeight::n);
  // A q_norm that is shorter than the queries has one head's length. Unlike the config's head_dim,
  // that holds for this very layer.
  const bool norm_is_head = module.query_norm > 0 && module.query_norm < queries;
  std::int64_t head_dim = norm_is_head ? module.query_norm : hints.head_dim;
  if (head_dim == 0 && hints.heads > 0 && queries % hints.heads == 0)
    head_dim = queries / hints.heads;
  const std::int64_t heads = hints.heads == 0 && norm_is_head ? queries / head_dim : hints.heads;

  for (Linear& layer : module.layers) {
    const auto divided = [&](std::int64_t count, std::string_view what) {
      if (count % ranks != 0 && layer.obstacle.empty())
        layer.obstacle = strfmt("{} = {} does not divide among {} ranks", what, count, ranks);
      return count / ranks;
    };
    const auto in_heads = [&](std::int64_t width, std::string_view what) {
      divided(heads, "the number of heads");
      return divided(width, what);
    };
    // Values may be narrower than keys, so the keys give the number of heads.
    const auto in_kv_heads = [&](std::int64_t width, std::int64_t key_width) {
      const std::int64_t count = head_dim > 0 ? key_width / head_dim : 0;
      if (count == 0 || key_width % head_dim != 0 || width % count != 0) {
        note_once(model.warnings,
                  "keys and values were split evenly, which is wrong if there are fewer KV heads "
                  "than ranks; a config.json beside the checkpoint would tell");
        return divided(width, "N");
      }
      const std::int64_t own = kv_heads_of_rank(count, ranks);
      return width / count * (own > 0 ? own : divided(count, "the number of KV heads"));
    };
    std::int64_t& n = layer.weight.n;
    std::int64_t& k = layer.weight.k;
    switch (layer.role.split) {
      case Split::kNone:
        break;
      case Split::kN:
        n = divided(n, "N");
        break;
      case Split::kK:
        k = divided(k, "K");
        break;
      case Split::kHeadsN:
        n = in_heads(n, "N");
        break;
      case Split::kHeadsK:
        k = in_heads(k, "K");
        break;
      case Split::kKvHeads:
        n = in_kv_heads(n, layer.role.name == "v" && keys > 0 ? keys : n);
        break;
      case Split::kQkv:
        if (const std::int64_t rest = n - queries; queries > 0 && rest > 0 && rest % 2 == 0) {
          n = in_heads(queries, "N") + 2 * in_kv_heads(rest / 2, rest / 2);
        } else {
          layer.obstacle = "nothing tells where its queries end";
        }
        break;
      case Split::kStates:
        if (hints.state_groups == 0) layer.obstacle = "no config.json gives its n_groups";
        divided(hints.state_groups, "n_groups");
        n = divided(n, "N");
        break;
      case Split::kUnknown:
        layer.obstacle = "its name does not tell how ranks split it";
        break;
    }
  }
}

void fuse(Module& module, const std::string& scope, const Fusion& fusion) {
  const std::vector<std::string> names = split(fusion.parts, ' ');
  const Linear* const first = module.find(scope, names.front());
  if (first == nullptr) return;
  Linear fused = *first;
  fused.role.name = fusion.name;
  fused.weight.n = 0;
  for (const std::string& name : names) {
    const Linear* const part = module.find(scope, name);
    if (part == nullptr || part->weight.k != fused.weight.k) return;
    fused.weight.n += part->weight.n;
    if (fusion.keeps_parts) fused.role.order = part->role.order;
    if (fused.obstacle.empty()) fused.obstacle = part->obstacle;
  }
  std::erase_if(module.layers, [&](const Linear& layer) {
    return !fusion.keeps_parts && layer.role.scope == scope &&
           std::ranges::count(names, layer.role.name) > 0;
  });
  module.layers.push_back(fused);
}

// The first block's shape of a role has the plain name. Another says where it first occurs.
void list_once(std::vector<Linear> layers, const ModelHints& hints, ModelShapes& model) {
  std::ranges::stable_sort(
      layers, {}, [](const Linear& layer) { return std::tie(layer.role.scope, layer.role.order); });
  std::map<std::tuple<std::string, std::int64_t, std::int64_t>, std::size_t> places;
  std::set<std::string> names;
  for (const auto& [weight, role, obstacle] : layers) {
    std::string name = printable(role.scope + role.name);
    if (!obstacle.empty()) {
      note_once(model.not_covered, strfmt("{}, because {}", name, obstacle));
      continue;
    }
    const auto [place, is_new] =
        places.try_emplace({name, weight.n, weight.k}, model.layers.size());
    if (is_new) {
      if (names.contains(name)) name = strfmt("layer{}_{}", block_index(weight.path), name);
      if (names.contains(name)) name = printable(weight.path);
      names.insert(name);
      model.layers.push_back({name, weight.n, weight.k});
    }
    if (role.scope != "expert_") continue;
    std::optional<ExpertRole>& experts = model.layers[place->second].experts;
    experts = {.count = std::max(experts ? experts->count : 0, count_of_experts(weight, hints)),
               .is_down = role.split == Split::kK};
  }
}

}  // namespace

ModelShapes shapes_of_tensors(std::span<const TensorHeader> tensors, const ModelHints& hints,
                              const std::string& title, std::int64_t ranks) {
  ModelShapes model{.title = printable(title)};
  std::map<std::pair<std::int64_t, std::string>, Module> modules;
  const auto module_at = [&](const std::string& path) -> Module& {
    return modules[{block_index(path), module_of(path)}];
  };
  std::map<std::string, LayerRole> roles;  // a model may have 100,000 layers, of a few kinds
  std::int64_t hidden = 0;
  for (const StoredWeight& weight : find_stored_weights(tensors, hints.weight_bits)) {
    const std::string kind = without_indices(weight.path);
    if (!roles.contains(kind)) roles[kind] = role_of(kind, weight.is_stacked);
    const LayerRole& role = roles[kind];
    if (role.name == "out") hidden = weight.n;
    if (role.left_out_as == kRouter && hidden == 0) hidden = weight.k;
    if (!role.left_out_as.empty()) {
      note_once(model.not_covered, role.left_out_as);
    } else if (weight.n == 0 || std::max(weight.n, weight.k) > kLargestExtent ||
               (weight.is_stacked && role.split == Split::kUnknown)) {
      note_once(model.not_covered, printable(kind) + ", whose tensors do not tell N and K");
    } else {
      module_at(weight.path).layers.push_back({weight, role, ""});
    }
  }
  for (const TensorHeader& tensor : tensors) {
    if (tensor.dims.size() == 1 && tensor.name.ends_with("q_norm.weight"))
      module_at(tensor.name.substr(0, tensor.name.rfind('.'))).query_norm = tensor.dims[0];
  }

  std::vector<Linear> layers;
  for (auto& [place, module] : modules) {
    orient_stacks(module, hidden);
    correct_roles(module);
    if (ranks > 1) split_among_ranks(module, hints, ranks, model);
    for (const char* scope : {"", "expert_", "shared_"}) {
      for (const Fusion& fusion : kFusions) fuse(module, scope, fusion);
    }
    layers.insert(layers.end(), module.layers.begin(), module.layers.end());
  }
  list_once(std::move(layers), hints, model);
  if (model.layers.empty()) {
    fail("{} has no linear layer to list{}{}", title,
         model.not_covered.empty() ? "" : "; not covered: ", join(model.not_covered, "; "));
  }
  return model;
}

}  // namespace gemmgate
