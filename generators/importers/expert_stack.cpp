#include "generators/importers/expert_stack.hpp"

#include "base/error.hpp"
#include "generators/importers/layer_roles.hpp"
#include "vectors/gguf_file.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kBytesInBlock = 16;  // 32 weights of MXFP4

// What may follow a stack's name in that of its weights. A single layer's order comes first.
constexpr auto kEndings = std::to_array<std::string_view>(
    {".qweight", ".weight_packed", ".weight", "_blocks", ".blocks", ""});

std::string without_ending(const std::string& name, std::string_view ending) {
  return name.ends_with(ending) ? name.substr(0, name.size() - ending.size()) : name;
}

// Convolutions have three dimensions too, and so have GGUF's matrices for each head.
bool holds_experts(const Tensor& codes) {
  if (codes.dims.size() != (codes.name.ends_with("blocks") ? 4 : 3) || codes.elements() == 0)
    return false;
  return is_gguf_file(codes.file) ? codes.name.find("exps") != std::string::npos
                                  : codes.name.find("conv") == std::string::npos;
}

// Empty unless exactly one of the two holds.
std::optional<Order> either(bool n_is_first, bool k_is_first) {
  if (n_is_first == k_is_first) return std::nullopt;
  return n_is_first ? Order::kNFirst : Order::kKFirst;
}

}  // namespace

std::optional<ExpertStack> ExpertStack::find(Checkpoint& checkpoint, const std::string& name) {
  std::string stem = name;
  for (const std::string_view ending : kEndings) {
    if (stem == name) stem = without_ending(name, ending);
  }
  for (const std::string_view ending : kEndings) {
    const std::optional<Tensor> codes = checkpoint.find(stem + std::string(ending));
    if (!codes) continue;
    if (!holds_experts(*codes)) break;
    return ExpertStack(checkpoint, stem, *codes);
  }
  return std::nullopt;
}

std::optional<Tensor> ExpertStack::companion(const std::string& word, std::int64_t index) const {
  // "weight_scale_inv" may be down_proj.weight_scale_inv, down_proj_weight_scale_inv or
  // down_proj_scale_inv. Beside w2_weight, "bias" is w2_bias.
  const std::string last = word.starts_with("weight_") ? word.substr(word.find('_') + 1) : word;
  std::vector names{name_ + '.' + word, name_ + '_' + word, name_ + '_' + last,
                    without_ending(name_, "_weight") + '_' + word};
  if (has_blocks() && word == "weight_scale")
    names = {without_ending(codes_.name, "blocks") + "scales"};
  for (const std::string& name : names) {
    std::optional<Tensor> tensor = checkpoint_->find(name);
    if (!tensor) continue;
    const bool is_for_all =
        tensor->elements() == 1 || (word == "weight_shape" && tensor->dims.size() == 1);
    if (is_for_all) return tensor;
    if (tensor->dims[0] != count())
      fail("{}, and should have one part for each of {}", tensor->describe(),
           counted(count(), "expert"));
    return tensor->at(index);
  }
  if (has_blocks() && word == "weight_scale")
    fail("{}, and there is no {}", codes_.describe(), names[0]);
  return std::nullopt;
}

// A bias has N numbers. So have the scales along one side, unless they are for blocks of rows.
std::optional<Order> ExpertStack::order_by_companions() const {
  for (const char* word : {"weight_scale", "weight_scale_inv", "bias"}) {
    const std::optional<Tensor> tensor = companion(word, 0);
    if (!tensor || tensor->elements() <= 1) continue;
    if (const auto order =
            either(tensor->dims.front() == codes_.dims[1], tensor->dims.back() == codes_.dims[2]))
      return order;
  }
  return std::nullopt;
}

// Only one order makes the fused gate and up projection twice as wide as the down projection's K.
std::optional<Order> ExpertStack::order_by_other_projection(bool is_down) const {
  const std::string module = name_.substr(0, name_.rfind('.') + 1);
  for (const std::string& name : checkpoint_->names_from(module)) {
    const std::string path = name.substr(0, name.find('.', module.size()));
    if (role_of(path, true).name != (is_down ? "gate_up" : "down")) continue;
    const std::optional<ExpertStack> other = find(*checkpoint_, path);
    if (!other) continue;
    const std::vector<std::int64_t>& fused = (is_down ? other->codes_ : codes_).dims;
    const std::vector<std::int64_t>& down = (is_down ? codes_ : other->codes_).dims;
    return either(fused[1] == 2 * down[2] && fused[2] == down[1],
                  fused[2] == 2 * down[1] && fused[1] == down[2]);
  }
  return std::nullopt;
}

Order ExpertStack::infer_order(std::int64_t token_width, bool is_down) const {
  // These packings have one order each, which their families know.
  if (has_blocks() || codes_.dtype == "I32" || codes_.dtype == "U32" || codes_.dtype == "F4" ||
      is_gguf_file(codes_.file))
    return Order::kNFirst;
  std::optional<Order> order = order_by_companions();
  if (!order) {
    order = either(codes_.dims[is_down ? 1 : 2] == token_width,
                   codes_.dims[is_down ? 2 : 1] == token_width);
  }
  if (!order) order = order_by_other_projection(is_down);
  if (!order) {
    fail("{}, and nothing tells whether that is [E][N][K] or [E][K][N]; add --order nk or kn",
         codes_.describe());
  }
  return *order;
}

LayerSource ExpertStack::expert(std::int64_t index, Order order) const {
  const bool is_transposed = order == Order::kKFirst;
  Tensor codes = codes_.at(index);
  if (has_blocks()) {
    if (codes.dtype != "U8" || codes.dims.back() != kBytesInBlock)
      fail("{}, and MXFP4's blocks are U8 [E][N][K/32][16]", codes_.describe());
    codes = codes.as_bytes();
  }
  const bool can_be_transposed = !has_blocks() && !is_gguf_file(codes.file) &&
                                 (codes.float_type() != nullptr || codes.dtype.ends_with('8'));
  if (is_transposed && !can_be_transposed)
    fail("{}, a packing that has only one order; drop --order", codes_.describe());
  const auto find_part = [stack = *this, index, is_transposed](const std::string& word) {
    const std::optional<Tensor> part = stack.companion(word, index);
    return part && is_transposed && part->dims.size() == 2 ? part->transposed() : part;
  };
  return {.checkpoint = *checkpoint_,
          .prefix = name_ + '.',
          .codes = is_transposed ? codes.transposed() : codes,
          .find = find_part};
}

}  // namespace gemmgate
