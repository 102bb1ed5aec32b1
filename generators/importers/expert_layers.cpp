#include "generators/importers/expert_layers.hpp"

#include <set>

#include "base/error.hpp"
#include "generators/importers/expert_config.hpp"
#include "generators/importers/expert_stack.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kExpertsPart = "experts.";

// The name of an expert's layer, on either side of its number.
struct NumberedName {
  std::string before, after;

  std::string with(std::string_view number) const {
    return strfmt("{}{}{}", before, number, after);
  }
};

std::optional<NumberedName> numbered_name(const std::string& name) {
  const std::string layer = without_weight_suffix(name);
  if (const std::size_t star = layer.find('*'); star != std::string::npos)
    return NumberedName{layer.substr(0, star), layer.substr(star + 1)};
  const std::size_t at = layer.rfind(kExpertsPart);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t end = at + kExpertsPart.size();
  return NumberedName{layer.substr(0, end), layer.substr(end - 1)};
}

std::set<std::int64_t> numbers_of(const Checkpoint& checkpoint, const NumberedName& name) {
  std::set<std::int64_t> numbers;
  for (const std::string& tensor : checkpoint.names_from(name.before)) {
    const std::string rest = without_weight_suffix(tensor.substr(name.before.size()));
    if (!rest.ends_with(name.after)) continue;
    const std::int64_t number =
        parse_integer(rest.substr(0, rest.size() - name.after.size())).value_or(-1);
    if (number >= 0 && number < kLargestExtent) numbers.insert(number);
  }
  return numbers;
}

ExpertLayers describe(const std::string& name, std::int64_t count, const ExpertConfig& config) {
  LayerRole role = role_of(name, true);
  // gpt-oss has these names outside of Hugging Face. Its gate and up rows alternate.
  if (name.ends_with("mlp1_weight")) role.split = Split::kN;
  if (name.ends_with("mlp2_weight")) role.split = Split::kK;
  return {.name = name,
          .role = {.count = count, .top_k = config.top_k, .is_down = role.split == Split::kK},
          .split = role.split,
          .has_two_halves = role.name == "gate_up" && !config.interleaves_gates};
}

Order order_named(const std::string& text) {
  const std::string order = normalized(text);
  if (order != "nk" && order != "kn")
    fail("--order is '{}', and must be nk or kn", printable(text));
  return order == "nk" ? Order::kNFirst : Order::kKFirst;
}

ExpertLayers stacked(const ExpertStack& stack, ExpertConfig config, const std::string& order_text) {
  config.interleaves_gates |= stack.has_blocks();
  ExpertLayers layers = describe(stack.name(), stack.count(), config);
  const std::int64_t token_width = layers.split == Split::kUnknown ? 0 : config.token_width;
  const Order order = order_text.empty() ? stack.infer_order(token_width, layers.role.is_down)
                                         : order_named(order_text);
  layers.source = [stack, order](std::int64_t index) { return stack.expert(index, order); };
  return layers;
}

ExpertLayers one_by_one(Checkpoint& checkpoint, const NumberedName& name,
                        const std::set<std::int64_t>& numbers, const ExpertConfig& config) {
  ExpertLayers layers = describe(name.with("*"), *numbers.rbegin() + 1, config);
  if (layers.role.count < config.count) {
    layers.notes.push_back(strfmt("the config has {} experts, and the checkpoint none past {}",
                                  config.count, *numbers.rbegin()));
  }
  layers.source = [&checkpoint, name, numbers](std::int64_t index) {
    if (!numbers.contains(index)) {
      fail("{} has no {}, only experts {}; choose among those with --experts",
           checkpoint.path().string(), name.with(std::to_string(index)),
           as_ranges({numbers.begin(), numbers.end()}));
    }
    return source_of(checkpoint, name.with(std::to_string(index)));
  };
  return layers;
}

}  // namespace

std::optional<ExpertLayers> find_expert_layers(Checkpoint& checkpoint, const std::string& name,
                                               const std::string& order) {
  const auto config = [&] { return read_expert_config(config_beside(checkpoint.path())); };
  if (const std::optional<ExpertStack> stack = ExpertStack::find(checkpoint, name))
    return stacked(*stack, config(), order);
  const std::optional<NumberedName> numbered = numbered_name(name);
  if (!numbered || find_codes(checkpoint, name)) return std::nullopt;
  const std::set<std::int64_t> numbers = numbers_of(checkpoint, *numbered);
  if (numbers.empty()) return std::nullopt;
  if (!order.empty()) fail("--order goes with a stack, and these experts are stored one by one");
  return one_by_one(checkpoint, *numbered, numbers, config());
}

std::string name_for_all_experts(const std::string& layer) {
  const std::size_t at = layer.rfind(kExpertsPart);
  if (at == std::string::npos) return "";
  const std::size_t first = at + kExpertsPart.size();
  const std::size_t end = layer.find_first_not_of("0123456789", first);
  if (end == first || end == std::string::npos || layer[end] != '.') return "";
  return layer.substr(0, first) + '*' + layer.substr(end);
}

void require_alike(const Layer& first, std::int64_t first_index, const Layer& other,
                   std::int64_t other_index) {
  const auto text = [](const Layer& layer) {
    return strfmt("{} {}x{} with {} activations", layer.format->name, layer.n, layer.k,
                  layer.activations->name);
  };
  if (text(first) != text(other)) {
    fail("expert {} is {}, and expert {} is {}; choose experts of one kind with --experts",
         first_index, text(first), other_index, text(other));
  }
}

}  // namespace gemmgate
