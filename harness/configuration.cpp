#include "harness/configuration.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "harness/verdict/bounds.hpp"
#include "vectors/exactness.hpp"
#include "vectors/layouts.hpp"
#include "vectors/routing_layouts.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kLargestRoutingTile = 1024;

void complete_extent(Extent& extent, char letter, std::int64_t format_multiple) {
  const auto usable = [](std::int64_t size) { return size >= 1 && size <= kMostElements; };
  if (!usable(extent.multiple)) fail("its multiple of {} is {}", letter, extent.multiple);
  if (extent.tile != 0 && !usable(extent.tile)) fail("its tile is {} in {}", extent.tile, letter);
  if (!std::ranges::all_of(extent.switches, usable))
    fail("it switches at an impossible {}", letter);
  extent.multiple = std::lcm(extent.multiple, format_multiple);
  extent.min = std::max<std::int64_t>(extent.min, 1);
  if (!usable(extent.min) || extent.at_least(1) == 0) {
    fail("it accepts no {}: none from {} to {} is a multiple of {}", letter, extent.min, extent.max,
         extent.multiple);
  }
}

void check_binades(std::int64_t binades, const Format& format) {
  if (binades == 0) return;
  if (!format.packing->offers_reference || format.packing->folds)
    fail("it declares binades, which are for mxfp4 weights, and it takes {}", format.name);
  if (binades < kLosslessFold || binades > kMostBinades) {
    fail("it keeps {} binades, which must be from {}, as every mxfp4 kernel does, to {}", binades,
         kLosslessFold, kMostBinades);
  }
}

void check_integer_sums(const Problem& formats) {
  for (const Side side : {Side::kA, Side::kW}) {
    const Format& format = formats.format(side);
    if (format.element->is_integer() && format.round == nullptr) continue;
    fail(
        "an i32 accumulator sums integer codes, and its {} {} are multiplied as floats; declare "
        "f32",
        format.name, side == Side::kA ? "activations" : "weights");
  }
}

void check_code_offset(std::int64_t offset, const Format& weights, const Accumulator& accumulator) {
  if (offset == 0) return;
  if (offset < 0 || offset > kLargestCodeOffset) {
    fail("its code offset is {}, and must be from 0 to {}, such as 128 for bf16 or 1024 for f16",
         offset, kLargestCodeOffset);
  }
  if (!weights.element->is_integer()) {
    fail("a code offset is for integer weights such as u4, and it takes {}; leave the offset out",
         weights.name);
  }
  if (weights.round != nullptr) {
    fail(
        "a code offset is for codes that are multiplied as they are, and {} weights are scaled "
        "and rounded first; leave out the offset, or round=",
        weights.name);
  }
  if (accumulator.bits < kF32Bits) {
    fail("a code offset leaves no room for a sum in the {} bits of a {} accumulator; declare f32",
         accumulator.bits, accumulator.name);
  }
}

void check_roundings(const Configuration& kernel, const Problem& formats) {
  const Accumulator& accumulator = find_accumulator(kernel.accumulator);
  if (accumulator.sums_integers) check_integer_sums(formats);
  check_code_offset(kernel.code_offset, *formats.weights, accumulator);
  if (kernel.rounds_before_bias && formats.bias == nullptr)
    fail("it rounds before the bias, and has no bias; give it one, or leave that rounding out");
}

void complete_experts(Configuration& kernel) {
  const bool has_slots = kernel.routing_weight || kernel.sums_slots || kernel.slot_inputs;
  if (kernel.routing.empty()) {
    if (has_slots || kernel.expert_parallel) fail("it has a routing, and names no layout for it");
    return;
  }
  const RoutingLayout& layout = find_routing_layout(kernel.routing);
  kernel.routing = layout.name;
  if (has_slots && !layout.is_routed)
    fail("the {} layout has no slots and no routing weights; topk, vllm and aiter do", layout.name);
  if (kernel.routing_tile < (layout.needs_tile ? 1 : 0) ||
      kernel.routing_tile > kLargestRoutingTile)
    fail("the {} layout needs the rows of its tile, from 1 to {}", layout.name,
         kLargestRoutingTile);
  if (kernel.m.tile == 0 && layout.needs_tile) kernel.m.tile = kernel.routing_tile;
  kernel.routing_tile = std::max<std::int64_t>(kernel.routing_tile, 1);
  complete_extent(kernel.experts, 'E', 1);
  complete_extent(kernel.top_k, 'T', 1);
  if (kernel.top_k.min > kernel.experts.max)
    fail("its top-k is at least {}, with at most {} experts", kernel.top_k.min, kernel.experts.max);
  if (kernel.rounds_before_bias && (kernel.routing_weight || kernel.sums_slots)) {
    fail(
        "a routing weight or a sum after a rounding is rounded again; declare the accumulator bf16 "
        "or f16 in its place");
  }
  const Problem formats = kernel.problem({});
  check_shape(formats.with_shape(formats.multiples()));
}

void complete_fields(Configuration& kernel) {
  if (kernel.name.empty()) fail("it has no name");
  complete_experts(kernel);
  const Problem formats = kernel.problem({});
  const Format& format = *formats.weights;
  const Layout layout(kernel.layout);
  layout.check_formats(formats);
  const Shape multiples = layout.multiples(formats);
  const std::int64_t k_multiple = std::lcm(
      multiples.k,
      std::lcm(k_multiple_of_standard(kernel.weights), k_multiple_of_standard(kernel.activations)));
  kernel.weights = format.name;
  kernel.activations = formats.activations->name;
  kernel.bias = formats.bias != nullptr ? formats.bias->name : "";
  kernel.layout = layout.name();
  kernel.output = kernel.output.empty() ? usual_output(*formats.activations).name
                                        : find_output_type(kernel.output).name;
  kernel.accumulator =
      find_accumulator(kernel.accumulator.empty() ? "f32" : kernel.accumulator).name;
  check_roundings(kernel, formats);
  complete_extent(kernel.m, 'M', 1);
  complete_extent(kernel.n, 'N', multiples.n);
  complete_extent(kernel.k, 'K', k_multiple);
  if (kernel.splits < 1 || kernel.splits > kLargestExtent)
    fail("its split count is {}", kernel.splits);
  if (kernel.stride_multiple < 0 || kernel.stride_multiple > kLargestExtent)
    fail("its multiple for row strides is {}", kernel.stride_multiple);
  if (kernel.weight_stride_multiple < 0 || kernel.weight_stride_multiple > kLargestExtent)
    fail("its multiple for weight strides is {}", kernel.weight_stride_multiple);
  if (kernel.alignment != 0 && (kernel.alignment > kLargestExtent ||
                                !std::has_single_bit(static_cast<std::uint64_t>(kernel.alignment))))
    fail("its alignment is {}, and must be a power of two up to {}", kernel.alignment,
         kLargestExtent);
  check_binades(kernel.binades, format);
  if (std::isnan(kernel.tolerance) || kernel.tolerance < 0 || kernel.tolerance >= 1)
    fail("its tolerance is {}, and must be from 0 to below 1", kernel.tolerance);
  for (const std::string& setting : kernel.environment) {
    if (setting.find('=') == std::string::npos || setting.starts_with('='))
      fail("'{}' is not NAME=value", setting);
  }
}

}  // namespace

std::int64_t Extent::at_most(std::int64_t size) const {
  const std::int64_t candidate = std::min(size, max) / multiple * multiple;
  return candidate >= min ? candidate : 0;
}

std::int64_t Extent::at_least(std::int64_t size) const {
  const std::int64_t candidate = round_up(std::max(size, min), multiple);
  return candidate <= max ? candidate : 0;
}

std::int64_t Extent::nearest(std::int64_t size) const {
  const std::int64_t above = at_least(size);
  return above != 0 ? above : at_most(size);
}

std::string Extent::objection(char letter, std::int64_t size) const {
  if (size < min) return strfmt("{} = {} is below {}", letter, size, min);
  if (size > max) return strfmt("{} = {} is above {}", letter, size, max);
  return size % multiple != 0 ? strfmt("{} = {} is not a multiple of {}", letter, size, multiple)
                              : "";
}

std::string Configuration::objection(Shape shape) const {
  if (!n.accepts(shape.n)) return n.objection('N', shape.n);
  return k.accepts(shape.k) ? m.objection('M', shape.m) : k.objection('K', shape.k);
}

Problem Configuration::problem(Shape shape) const {
  Problem formats = make_problem(shape, weights, activations, bias);
  formats.experts = experts_near(4, 2);
  return formats;
}

bool Configuration::has_one_group(std::int64_t depth) const {
  const Format& format = *problem({}).weights;
  return format.is_grouped() && depth <= format.block.k;
}

Experts Configuration::experts_near(std::int64_t count, std::int64_t slots) const {
  if (routing.empty()) return {};
  if (!find_routing_layout(routing).is_routed) return {.count = experts.nearest(count)};
  slots = top_k.nearest(std::min(slots, experts.max));
  return {.count = experts.nearest(std::max(count, slots)),
          .top_k = slots,
          .weighted = routing_weight,
          .summed = sums_slots,
          .slot_inputs = slot_inputs};
}

std::string Configuration::objection(const Experts& theirs) const {
  if (!theirs.any()) return "";
  if (theirs.other_ranks && !expert_parallel) return "it takes no experts of other ranks";
  if (!experts.accepts(theirs.count)) return experts.objection('E', theirs.count);
  return theirs.is_routed() ? top_k.objection('T', theirs.top_k) : "";
}

Problem Configuration::call_problem(const Problem& vector, std::int64_t rows) const {
  Problem call = vector.with_shape(with_size(vector.shape, &Shape::m, rows));
  if (!routing.empty()) call.experts.layout = &find_routing_layout(routing);
  call.experts.tile = routing_tile;
  return call;
}

std::vector<std::string> Configuration::roundings() const {
  std::vector<std::string> words;
  if (rounds_before_bias) words.emplace_back("rounds-before-bias");
  if (code_offset > 0) words.push_back(strfmt("code-offset={}", code_offset));
  return words;
}

void complete(Configuration& configuration) {
  try {
    complete_fields(configuration);
  } catch (const Error& error) {
    fail("configuration '{}': {}", configuration.name, error.what());
  }
}

std::string SubjectInfo::code_hashes() const {
  std::set<std::string> hashes;
  for (const Library& library : libraries) hashes.insert(library.hash);
  return hash + join({hashes.begin(), hashes.end()}, "");
}

const Configuration* SubjectInfo::find(std::string_view name) const {
  const auto found = std::ranges::find(configurations, name, &Configuration::name);
  return found == configurations.end() ? nullptr : &*found;
}

std::vector<const Configuration*> SubjectInfo::matching(const std::string& filter) const {
  if (const Configuration* named = find(filter)) return {named};
  std::vector<const Configuration*> matches;
  for (const Configuration& kernel : configurations) {
    if (matches_glob(filter, kernel.name)) matches.push_back(&kernel);
  }
  return matches;
}

}  // namespace gemmgate
