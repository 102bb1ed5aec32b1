#include "vectors/operand_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "vectors/routing.hpp"
#include "vectors/saved_operand.hpp"

namespace gemmgate {
namespace {

bool has_dataset(const hdf5::Group& group, Operand operand) {
  return group.has(std::string(name_of(operand)));
}

bool is_wanted(const hdf5::Group& group, const Problem& problem, Operand operand) {
  if (operand == Operand::kWRef && problem.weights->packing->offers_reference &&
      has_dataset(group, operand))
    return true;
  return problem.spec(operand).present();
}

SavedOperand saved_operand(const hdf5::Group& group, const Problem& problem, Operand operand) {
  return {group.array(std::string(name_of(operand))), problem, operand};
}

// The dimensions of a side's codes, without any further ones of 1.
std::vector<std::int64_t> dims_of_codes(const hdf5::Group& group, const Problem& formats,
                                        Side side) {
  const Operand operand = operands_of(side).codes;
  const SavedArray codes = group.array(std::string(name_of(operand)));
  const std::size_t rank = formats.of_one_expert(0).spec(operand).dims.size();
  std::vector<std::int64_t> dims = codes.dims;
  if (side == Side::kW && formats.experts.any()) {
    if (dims.size() <= rank)
      fail("{}, and with a routing it needs a leading dimension for the experts", codes.describe());
    dims.erase(dims.begin());
  }
  while (dims.size() > rank && std::ranges::count(dims, 1) > 0)
    dims.erase(std::ranges::find(dims, 1));
  if (dims.size() == 1) dims.insert(dims.begin(), 1);  // one row
  if (dims.size() == rank) return dims;
  if (side == Side::kA)
    fail("{}, and should have 2 dimensions; save x.reshape(-1, x.shape[-1])", codes.describe());
  if (dims.size() == rank + 1 && !formats.experts.any()) {
    fail("{}, and should have {} dimensions for {}; stacked experts need group_ends or topk_ids",
         codes.describe(), rank, formats.weights->name);
  }
  fail("{}, and should have {} dimensions for {}; docs/formats.md has the layout", codes.describe(),
       rank + (formats.experts.any() ? 1 : 0), formats.weights->name);
}

// How many of the datasets have the dimensions that the problem wants.
std::int64_t fitting_datasets(const hdf5::Group& group, const Problem& problem) {
  return std::ranges::count_if(kOperands, [&](Operand operand) {
    return has_dataset(group, operand) && is_wanted(group, problem, operand) &&
           saved_operand(group, problem, operand).has_right_dims();
  });
}

// The datasets tell all but whether the slots are summed, which `formats` or an attribute says.
Problem with_experts_of_datasets(const hdf5::Group& group, Problem formats) {
  Experts& experts = formats.experts;
  const bool is_routed = has_dataset(group, Operand::kTopkIds);
  if (!is_routed && !has_dataset(group, Operand::kGroupEnds)) return formats;
  const std::vector<std::int64_t> w = group.array("w").dims;
  experts.count = w.empty() ? 1 : std::max<std::int64_t>(w[0], 1);
  if (!is_routed) return formats;
  const SavedArray ids = group.array("topk_ids");
  if (ids.dims.empty() || ids.elements() == 0) fail("{}, and should be [M][T]", ids.describe());
  experts.top_k = ids.elements() / ids.dims[0];
  experts.weighted = has_dataset(group, Operand::kTopkWeights);
  if (experts.top_k > 1 && dims_of_codes(group, formats, Side::kA)[0] == ids.elements())
    experts.slot_inputs = true;
  if (group.has_attribute("slots")) set_slot_flags(experts, group.text("slots"));
  return formats;
}

bool has_other_ranks(const hdf5::Group& group, const Problem& problem) {
  Operands routing{problem};
  for (const Operand operand : kOperands) {
    if (is_routing(operand) && problem.spec(operand).present())
      routing[operand] = saved_operand(group, problem, operand).read();
  }
  return std::ranges::count(slots_of(routing), kNoExpert, &Slot::expert) > 0;
}

Problem with_shape_of_datasets(const hdf5::Group& group, const Problem& formats) {
  std::vector<std::int64_t> a = dims_of_codes(group, formats, Side::kA);
  a[0] /= formats.experts.input_rows(1);
  const std::vector<std::int64_t> w = dims_of_codes(group, formats, Side::kW);
  const std::int64_t n = w.size() == 2 ? w[0] : w[1] * formats.weights->row_multiple();
  const std::int64_t step = formats.activations->k_multiple();
  const std::int64_t step_width = formats.with_shape({1, 1, step}).spec(Operand::kA).dims[1];
  const Problem packed = formats.with_shape({a[0], n, a[1] * step / step_width});
  const Problem unpacked = formats.with_shape({a[0], n, a[1]});
  if (may_be_saved_unpacked(*formats.activations)) {
    const bool fits_better = fitting_datasets(group, unpacked) > fitting_datasets(group, packed);
    if (fits_better || a[1] % step_width != 0) return unpacked;
  } else if (a[1] % step_width != 0) {
    fail("{}, and a row of {} is a multiple of {} bytes; docs/formats.md has the layout",
         group.array("a").describe(), formats.activations->name, step_width);
  }
  return packed;
}

[[noreturn]] void refuse_left_over(const hdf5::Group& group, const Problem& problem,
                                   Operand operand) {
  const std::string place = group.place(std::string(name_of(operand)));
  if (is_routing(operand)) {
    fail("{} would be ignored; a routing is group_ends, or else topk_ids with any topk_weights",
         place);
  }
  if (operand == Operand::kBias)
    fail("{} would be ignored; give its type with --bias bf16, f16 or f32, or remove it", place);
  const SideOperands parts = operands_of(side_of(operand));
  const char* key = operand == parts.zero     ? "zero=block"
                    : operand == parts.offset ? "offset="
                    : operand == parts.global ? "global"
                    : operand == parts.scale  ? "scale="
                                              : "a fold";
  fail("{} would be ignored: {} has no such operand; name a format with {}, or remove it", place,
       problem.format(side_of(operand)).name, key);
}

}  // namespace

Problem read_problem(const hdf5::Group& group, const Problem& formats) {
  Problem problem = with_shape_of_datasets(group, with_experts_of_datasets(group, formats));
  try {
    check_shape(problem);
  } catch (const Error& error) {
    fail("{}: {}", group.place(), error.what());
  }
  for (const Operand operand : kOperands) {
    const bool wanted = is_wanted(group, problem, operand);
    if (wanted && !has_dataset(group, operand)) {
      fail("{} is missing; with {} it is {}", group.place(std::string(name_of(operand))),
           problem.describe_formats(), as_dims(problem.spec(operand).dims));
    }
    if (wanted) saved_operand(group, problem, operand).check();
    if (!wanted && has_dataset(group, operand)) refuse_left_over(group, problem, operand);
  }
  problem.experts.other_ranks = problem.experts.any() && has_other_ranks(group, problem);
  return problem;
}

Operands read_operands(const hdf5::Group& group, const Problem& problem) {
  require_memory(problem.operand_bytes(), "shape " + to_string(problem.shape));
  Operands operands{problem, {}};
  for (const Operand operand : kOperands) {
    if (is_wanted(group, problem, operand))
      operands[operand] = saved_operand(group, problem, operand).read();
  }
  return operands;
}

}  // namespace gemmgate
