// The layouts that have a name, and the texts that combine them.
#include <numeric>

#include "base/error.hpp"
#include "vectors/layouts.hpp"
#include "vectors/layouts/arrangement.hpp"
#include "vectors/routing.hpp"

namespace gemmgate {
namespace {

constexpr Arrangement kRows{.name = "rows"};

constexpr std::array kArrangements{
    &kRows,      &kFragment,    &kAiterShuffle,      &kGptq,
    &kGptqV2,    &kAwq,         &kCompressedTensors, &kColumnMajorScales,
    &kTmaScales, &kAiterScales, &kAiterFilledScales, &kNvfp4Swizzle};

bool touches(const Arrangement& arrangement, Side side, Operand operand) {
  const SideOperands parts = operands_of(side);
  if (operand == parts.codes) return arrangement.moves_codes;
  return arrangement.moves_scales &&
         (operand == parts.scale || operand == parts.zero || operand == parts.offset);
}

// What follows the name to choose one side alone.
std::string_view suffix_of(Side side) { return side == Side::kA ? ":a" : ":w"; }

}  // namespace

Layout::Layout(std::string_view text) {
  if (trimmed(text).empty()) return;
  for (const std::string& part : split(normalized(text), '+')) {
    const std::size_t colon = std::min(part.find(':'), part.size());
    const Arrangement& arrangement = find_named(kArrangements, part.substr(0, colon), "layout");
    const std::string_view suffix = trimmed(std::string_view(part).substr(colon));
    if (!suffix.empty() && suffix != suffix_of(Side::kA) && suffix != suffix_of(Side::kW))
      fail("a layout's side is :a or :w, not '{}'; join several layouts with +", suffix);
    if (suffix == suffix_of(Side::kA) && arrangement.moves_codes)
      fail("the {} layout is for weights only; drop :a", arrangement.name);
    if (&arrangement == &kRows) continue;
    if (suffix != suffix_of(Side::kW) && !arrangement.moves_codes) add(arrangement, Side::kA);
    if (suffix != suffix_of(Side::kA)) add(arrangement, Side::kW);
  }
}

void Layout::add(const Arrangement& arrangement, Side side) {
  for (const Operand operand : kOperands) {
    if (touches(arrangement, side, operand) && moves(operand)) {
      fail("the layouts {} and {} both move {}; keep one, or give each its side with :a and :w",
           step_for(operand)->arrangement->name, arrangement.name, name_of(operand));
    }
  }
  steps_.push_back({&arrangement, side});
}

const Layout::Step* Layout::step_for(Operand operand) const {
  const auto found = std::ranges::find_if(
      steps_, [&](const Step& step) { return touches(*step.arrangement, step.side, operand); });
  return found == steps_.end() ? nullptr : &*found;
}

std::string Layout::name() const {
  std::vector<std::string> parts;
  for (const Arrangement* arrangement : kArrangements) {
    const auto step = std::ranges::find(steps_, arrangement, &Step::arrangement);
    if (step == steps_.end()) continue;
    const bool has_all_sides = arrangement->moves_codes ||
                               std::ranges::count(steps_, arrangement, &Step::arrangement) == 2;
    parts.push_back(strfmt("{}{}", arrangement->name, has_all_sides ? "" : suffix_of(step->side)));
  }
  return parts.empty() ? std::string(kRows.name) : join(parts, "+");
}

void Layout::check_formats(const Problem& problem) const {
  for (const auto& [arrangement, side] : steps_) {
    if (arrangement->suits(problem.format(side))) continue;
    const Side other = side == Side::kA ? Side::kW : Side::kA;
    const bool suits_other = !arrangement->moves_codes && arrangement->suits(problem.format(other));
    fail("{} {} have no {} layout: it needs {}{}", problem.format(side).name,
         side == Side::kA ? "activations" : "weights", arrangement->name, arrangement->needs,
         suits_other
             ? strfmt("; {}{} is for the other side alone", arrangement->name, suffix_of(other))
             : "");
  }
}

Shape Layout::multiples(const Problem& problem) const {
  Shape all = problem.multiples();
  for (const auto& [arrangement, side] : steps_) {
    const Shape own = arrangement->multiples(problem.format(side));
    all = {all.m, std::lcm(all.n, own.n), std::lcm(all.k, own.k)};
  }
  return all;
}

ArraySpec Layout::spec(const Problem& problem, Operand operand) const {
  if (side_of(operand) == Side::kW && problem.experts.any())
    return spec(problem.of_one_expert(0), operand).stacked(problem.experts.count);
  if (operand == Operand::kWRef && problem.weights->packing->offers_reference)
    return {ElementType::kUint8, {problem.shape.n}};
  const Step* step = step_for(operand);
  return step != nullptr ? step->arrangement->spec(problem, operand) : problem.spec(operand);
}

Bytes Layout::arrange(const Operands& operands, Operand operand) const {
  if (side_of(operand) == Side::kW && operands.experts.any())
    return stack_over_experts(operands,
                              [&](const Operands& dense) { return arrange(dense, operand); });
  const Shape steps = multiples(operands);
  if (operands.shape.n % steps.n != 0 || operands.shape.k % steps.k != 0) {
    fail("the {} layout needs N to be a multiple of {} and K of {}, and the shape is {}", name(),
         steps.n, steps.k, to_string(operands.shape));
  }
  Bytes bytes(spec(operands, operand).bytes());
  if (!bytes.empty()) step_for(operand)->arrangement->fill(operands, operand, bytes);
  return bytes;
}

// Codes in tiles have no rows. They count as N rows of equal size.
std::int64_t Layout::ldw(const Problem& problem) const {
  const ArraySpec codes = spec(problem.of_one_expert(0), Operand::kW);
  return codes.dims.size() == 2 ? codes.dims[1] * codes.element_bytes()
                                : codes.bytes() / problem.shape.n;
}

}  // namespace gemmgate
