// The buffers that a problem's formats give it.
#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "vectors/routing_layouts.hpp"

namespace gemmgate {
namespace {

// Of an array with one element for each block.
std::vector<std::int64_t> block_dims(const Format& format, std::int64_t rows, std::int64_t k) {
  if (format.scales_lie_among_codes()) return {};
  if (!format.is_grouped()) return {format.scales_span_rows() ? 1 : rows};
  if (format.packing->scales_by_group) return {format.group_count(k), rows};
  return {ceil_div(rows, format.block.rows), format.group_count(k)};
}

std::vector<std::int64_t> routing_dims(const Experts& experts, std::int64_t m, Operand operand) {
  if (operand == Operand::kGroupEnds && experts.any() && !experts.is_routed())
    return {experts.count};
  if ((operand == Operand::kTopkIds && experts.is_routed()) ||
      (operand == Operand::kTopkWeights && experts.weighted))
    return {m, experts.top_k};
  if (experts.layout == nullptr || experts.layout->dims == nullptr) return {};
  return experts.layout->dims(experts, m, operand);
}

void check_experts_of(const Problem& problem) {
  const Experts& experts = problem.experts;
  check_experts(experts);
  if (!experts.any()) return;
  if (problem.block_multiples().m > 1) {
    fail("rows that share the scales of {} cannot go to different experts; use block=1x{}",
         problem.activations->name, problem.activations->block.k);
  }
  const auto [m, n, k] = problem.shape;
  check_limits({m * experts.slots_per_token(), n, k});
}

}  // namespace

std::string_view name_of(Operand operand) {
  constexpr std::array<std::string_view, kOperands.size()> kNames{
      "a",          "a_scale",        "w",          "w_scale",   "w_ref",
      "a_zero",     "a_offset",       "a_global",   "w_zero",    "w_offset",
      "w_global",   "bias",           "group_ends", "topk_ids",  "topk_weights",
      "sorted_ids", "sorted_weights", "expert_ids", "row_counts"};
  return kNames[static_cast<int>(operand)];
}

const NumberType* Problem::type_of(Operand operand) const {
  const Format& owner = format(side_of(operand));
  const SideOperands parts = operands_of(side_of(operand));
  if (operand == parts.codes) return &owner.stored_type();
  if (operand == parts.scale || operand == Operand::kWRef) return owner.scale;
  if (operand == parts.offset) return owner.offset;
  if (operand == parts.global || operand == Operand::kTopkWeights ||
      operand == Operand::kSortedWeights)
    return &kF32;
  return operand == Operand::kBias ? bias : nullptr;
}

ArraySpec Problem::spec(Operand operand) const {
  const Side side = side_of(operand);
  if (is_routing(operand)) {
    return {type_of(operand) != nullptr ? ElementType::kFloat : ElementType::kInt32,
            routing_dims(experts, shape.m, operand)};
  }
  if (side == Side::kW && experts.any())
    return of_one_expert(0).spec(operand).stacked(experts.count);
  const Format& owner = format(side);
  const SideOperands parts = operands_of(side);
  if (operand == parts.codes) return owner.packing->codes_spec(owner, rows(side), shape.k);
  if (operand == parts.zero) {
    return owner.has_zeros ? ArraySpec{ElementType::kInt32, block_dims(owner, rows(side), shape.k)}
                           : ArraySpec{};
  }
  const NumberType* type = type_of(operand);
  const bool is_absent = type == nullptr || (operand == parts.global && !owner.has_global) ||
                         (operand == Operand::kWRef && !owner.packing->folds);
  if (is_absent) return {};
  if (operand == parts.global) return {storage_of(*type), {1}};
  if (operand == Operand::kWRef || operand == Operand::kBias) return {storage_of(*type), {shape.n}};
  return {storage_of(*type), block_dims(owner, rows(side), shape.k)};
}

std::int64_t Problem::operand_bytes() const {
  std::int64_t total = 0;
  for (const Operand operand : kOperands) total += spec(operand).bytes();
  return total;
}

Shape Problem::multiples() const {
  return {.m = activations->row_multiple(),
          .n = weights->row_multiple(),
          .k = std::lcm(activations->k_multiple(), weights->k_multiple())};
}

Shape Problem::block_multiples() const {
  const auto [m, n, k] = multiples();
  return {.m = std::lcm(m, activations->block_rows(1)),
          .n = std::lcm(n, weights->block_rows(1)),
          .k = std::lcm(k, std::lcm(activations->group_size(1), weights->group_size(1)))};
}

std::string Problem::describe_formats() const {
  if (experts.any())
    return strfmt("{}, for {}", of_one_expert(0).describe_formats(), experts.describe_form());
  if (bias == nullptr)
    return strfmt("{} activations and {} weights", activations->name, weights->name);
  return strfmt("{} activations, {} weights and a bias in {}", activations->name, weights->name,
                bias->name);
}

Problem make_problem(Shape shape, std::string_view weights, std::string_view activations,
                     std::string_view bias) {
  const Format& format = find_weight_format(weights);
  return {shape, &format,
          activations.empty() ? &usual_activations(format) : &find_activation_format(activations),
          find_bias_type(bias)};
}

const NumberType* find_bias_type(std::string_view name) {
  if (name.empty() || normalized(name) == "none") return nullptr;
  return &find_named(std::array{&kBf16, &kF16, &kF32}, name, "bias type");
}

void check_shape(const Problem& problem) {
  const Shape shape = problem.shape;
  check_limits(shape);
  check_experts_of(problem);
  for (const Format* format : {problem.weights, problem.activations}) {
    if (shape.k % format->k_multiple() != 0) {
      fail("{} needs K to be a multiple of {}, and shape {} has K = {}", format->name,
           format->k_multiple(), to_string(shape), shape.k);
    }
  }
  if (shape.n % problem.weights->row_multiple() != 0) {
    fail("{} needs N to be a multiple of {}, and shape {} has N = {}", problem.weights->name,
         problem.weights->row_multiple(), to_string(shape), shape.n);
  }
}

void check_repeats(const Problem& problem, std::int64_t rows) {
  const std::int64_t block = problem.block_multiples().m;
  if (rows > problem.shape.m && problem.shape.m % block != 0) {
    fail("rows of {} repeat only in whole blocks, so M must be a multiple of {}, and it is {}",
         problem.activations->name, block, problem.shape.m);
  }
}

}  // namespace gemmgate
