#include "generators/importers/layer_roles.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gemmgate {
namespace {

// In both tables, `paths` are globs for the end of a path, separated by spaces. The first row
// that matches counts.
struct OtherPart {
  std::string_view name, paths;
};

constexpr auto kOtherParts = std::to_array<OtherPart>({
    {"the vision tower", "*vision* visual.* vit.* *projector* mlp1.*"},
    {"the audio tower", "*audio*"},
    {"the multi-token prediction layers", "mtp* eh_proj shared_head.*"},
    {"the embeddings", "*embed* *embd wte wpe"},
    {"the convolutions", "*conv1d conv"},
    {kRouter, "gate gate.wg gate.tid2eid router router.* shared_expert_gate ffn_gate_inp*"},
});
// These count only as a whole path, because layers inside a block have such names too.
constexpr std::string_view kHeadNames = "output head embed_out";

struct KnownRole {
  std::string_view name;
  Split split;
  std::string_view paths;
};

constexpr auto kRoles = std::to_array<KnownRole>({
    {"index_compress_kv", Split::kNone, "indexer.compressor.wkv indexer.kv_proj"},
    {"index_compress_gate", Split::kNone, "indexer.compressor.wgate indexer.gate_proj"},
    {"compress_kv", Split::kNone, "compressor.wkv compressor.kv_proj"},
    {"compress_gate", Split::kNone, "compressor.wgate compressor.gate_proj"},
    {"index_q", Split::kNone, "indexer.wq_b indexer.q_b_proj indexer.attn_q_b"},
    {"index_q", Split::kKvHeads, "indexer.q_proj index_q_proj"},
    {"index_k", Split::kNone, "indexer.wk indexer.k_proj indexer.attn_k index_k_proj"},
    {"index_weights", Split::kNone, "indexer*.weights_proj"},

    {"qkv", Split::kQkv, "qkv_proj query_key_value c_attn wqkv w_pack attn_qkv"},
    {"q", Split::kHeadsN, "q_proj wq attn_q"},
    {"k", Split::kKvHeads, "k_proj wk attn_k"},
    {"v", Split::kKvHeads, "v_proj wv attn_v"},
    {"q_a", Split::kNone, "q_a_proj wq_a attn_q_a"},
    {"kv_a", Split::kNone, "kv_a_proj_with_mqa wkv_a attn.wkv attn_kv_a_mqa"},
    {"q_b", Split::kHeadsN, "q_b_proj wq_b attn_q_b"},
    {"kv_b", Split::kHeadsN, "kv_b_proj wkv_b attn_kv_b"},
    {"attn_gate", Split::kHeadsN, "*attn.g_proj *attn.gate_proj"},
    {"out_a", Split::kNone, "wo_a o_a_proj"},
    {"out_b", Split::kK, "wo_b o_b_proj"},

    {"linear_qkvz", Split::kN, "in_proj_qkvz"},
    {"linear_qkv", Split::kN, "in_proj_qkv"},
    {"linear_z", Split::kN, "in_proj_z"},
    {"linear_ba", Split::kN, "in_proj_ba"},
    {"linear_b", Split::kN, "in_proj_b *attn.b_proj"},
    {"linear_a", Split::kN, "in_proj_a"},
    {"linear_f_a", Split::kNone, "f_a_proj"},
    {"linear_f_b", Split::kN, "f_b_proj"},
    {"linear_g_a", Split::kNone, "g_a_proj"},
    {"linear_g_b", Split::kN, "g_b_proj"},
    {"linear_out", Split::kK, "linear_attn.out_proj"},
    {"mamba_in", Split::kStates, "mixer.in_proj mamba.in_proj"},
    {"mamba_out", Split::kK, "mixer.out_proj mamba.out_proj"},
    {"out", Split::kHeadsK,
     "o_proj attn_output *attn.out_proj *attention.out_proj *attn.c_proj *attn.dense "
     "*attention.dense *attn.wo *attention.wo"},

    {"gate_up", Split::kN, "gate_up_proj input_linear w13 ffn_gate_up"},
    {"gate", Split::kN, "gate_proj w1 ffn_gate"},
    {"up", Split::kN, "up_proj w3 fc1 c_fc fc_in dense_h_to_4h ffn_up"},
    {"down", Split::kK, "down_proj output_linear w2 fc2 c_proj fc_out dense_4h_to_h ffn_down"},
    {"latent_in", Split::kNone, "fc1_latent_proj routed_expert_down_proj"},
    {"latent_out", Split::kNone, "fc2_latent_proj routed_expert_up_proj"},
    {"per_layer_gate", Split::kNone, "per_layer_input_gate"},
    {"per_layer_out", Split::kNone, "per_layer_projection"},
});

bool ends_like(const std::string& path, std::string_view globs) {
  return std::ranges::any_of(split(globs, ' '), [&](const std::string& glob) {
    return matches_glob("*." + glob, '.' + path);
  });
}

}  // namespace

LayerRole role_of(const std::string& path, bool is_stacked) {
  std::string name = normalized(path);
  if (ends_like(name, "lm_head") || std::ranges::count(split(kHeadNames, ' '), name) > 0)
    return {.left_out_as = "lm_head"};
  for (const OtherPart& part : kOtherParts) {
    if (ends_like(name, part.paths)) return {.left_out_as = part.name};
  }
  LayerRole role{.name = path.substr(path.rfind('.') + 1), .order = kRoles.size()};
  if (ends_like(name, "share*_expert*.* shared_mlp.* *_shexp")) {
    role.scope = "shared_";
  } else if (is_stacked || ends_like(name, "experts.*")) {
    role.scope = "expert_";
  }
  // GGUF puts the scope at the end of the name.
  if (ends_like(name, "*_exps *_shexp")) name.erase(name.rfind('_'));
  const auto* const known = std::ranges::find_if(
      kRoles, [&](const KnownRole& each) { return ends_like(name, each.paths); });
  if (known != kRoles.end()) {
    role.name = known->name;
    role.split = known->split;
    role.order = known - kRoles.begin();
  }
  return role;
}

}  // namespace gemmgate
