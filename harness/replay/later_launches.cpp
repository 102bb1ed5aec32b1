#include "harness/replay/later_launches.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "harness/replay/placements.hpp"

namespace gemmgate {
namespace {

// The emulator usually has 32. These are a small count, an odd one and a large one.
constexpr std::array kOtherComputeUnits{14, 27, 304};

constexpr std::string_view kKeepsAddresses =
    "it passes for as long as its buffers stay where they are, so it keeps a buffer or its address "
    "from one call to the next";

constexpr std::string_view kKeepsRouting =
    "it passes after a call with the same number of tokens for each expert, so it keeps those "
    "numbers from one call to the next";

bool sets_compute_units(const Configuration& kernel) {
  return std::ranges::any_of(kernel.environment, [](const std::string& setting) {
    return setting.starts_with(std::string(kComputeUnitsVariable) + "=");
  });
}

LaterLaunch on_other_inputs() {
  return {.condition = "other inputs",
          .prefix = "on a second launch with other inputs: ",
          .depth = Depth::kTwice,
          .variation = {.mirrored = true},
          .check = Check::kRelaunch,
          .covers = LaunchKind::Covers::kWrongValues};
}

LaterLaunch on_other_device(int compute_units, bool applies) {
  return {.condition = counted(compute_units, "compute unit"),
          .applies = applies,
          .variation = {{.fresh_counters = true, .compute_units = compute_units}},
          .check = Check::kComputeUnits,
          .may_be_declined = true,
          .cause = {CauseId::kComputeUnits,
                    strfmt("it passes with the usual count of compute units, so it divides its "
                           "work or sizes a buffer wrongly for {}",
                           compute_units)}};
}

// Poison is no value that a kernel waits for, but a flag that its last call left set is.
LaterLaunch on_leftovers(bool has_workspace, bool applies) {
  LaterLaunch later{
      .condition = "what an earlier call left in the workspace and the output",
      .applies = applies,
      .variation = {{.second_call = SecondCall::kOnLeftovers}},
      .check = Check::kRelaunch,
      .covers = LaunchKind::Covers::kWrongValues,
      .cause = {CauseId::kDirtyOutput,
                "it passes on a poisoned output, so it reads the output before it has "
                "written it"}};
  if (!has_workspace) return later;
  later.depth = Depth::kFull;  // whether a stale flag is seen depends on the order of blocks
  later.cause = {CauseId::kUnwrittenWorkspace,
                 "it passes on a poisoned workspace, so it trusts something there that this call "
                 "did not write, such as a flag that nobody clears"};
  return later;
}

std::vector<LaterLaunch> table_for(const CaseContext& context, Depth depth, const Trial& first) {
  using enum Placement::Kind;
  using enum LaunchKind::Covers;
  const Configuration& kernel = context.kernel;
  const Abilities can = context.subject.abilities();
  const bool has_experts = context.judge.vector().operands.experts.any();
  const auto unless = [&](bool promised, HazardId hazard) {
    return promised || context.strict ? HazardId::kNone : hazard;
  };

  std::vector<LaterLaunch> table{
      on_other_inputs(),
      {.depth = Depth::kFull, .repeats_first = true},
      {.condition = "padded rows",
       .depth = Depth::kFull,
       .applies = can_pad_rows(context),
       .variation = {.padded = true},
       .check = Check::kStrides,
       .covers = kStrayWrites,
       .may_be_declined = true},
      {.condition = "other weights at the same addresses",
       .applies = can.weights_in_place,
       .variation = {.reversed_columns = true},
       .check = Check::kNewWeights,
       .cause = {CauseId::kCachedOperand,
                 "it passes when the new weights lie at new addresses, so it keeps a copy of the "
                 "weights or of their scales by address"}},
      {.condition = "two calls in a row, on other buffers",
       .applies = can.call_afterwards,
       .variation = {{.second_call = SecondCall::kAfterwards}},
       .check = Check::kOtherBuffers,
       .cause = {CauseId::kKeptState, std::string(kKeepsAddresses)}},
      {.condition = "another stream",
       .applies = can.other_stream && !kernel.default_stream,
       .variation = {{.other_stream = true}},
       .check = Check::kRelaunch,
       .covers = kWrongValues,
       .cause = {CauseId::kWrongStream,
                 "it passes on the stream that it got before, so it keeps that stream"}},
      {.condition = "buffers at their least alignment",
       // A launcher may have other kernels for such buffers, which then need many shapes too.
       .depth = takes_unaligned_buffers(context) ? Depth::kFull : Depth::kExhaustive,
       .applies = can.least_aligned,
       .variation = {.placement = kLeastAligned},
       .check = Check::kAlignment,
       .may_be_declined = true,
       .cause = {CauseId::kAlignment,
                 "it passes when its buffers are well aligned, so it assumes more "
                 "alignment than it declares, or than its row strides imply"}},
      {.condition = "an unmapped page after each buffer",
       .applies = can.before_unmapped,
       .variation = {.placement = kBeforeUnmapped},
       .check = Check::kUnmapped,
       .may_be_declined = true,
       .cause = {CauseId::kReadPastEnd,
                 "it passes with guards there, so it reads past the end of a buffer and discards "
                 "the value"}},
      on_leftovers(first.report.has_workspace, can.leftovers),
      {.condition = "another routing in the call before",
       .applies = has_experts && (can.leftovers || can.call_afterwards),
       .variation = {.conditions = {.second_call = can.leftovers ? SecondCall::kOnLeftovers
                                                                 : SecondCall::kAfterwards},
                     .after_other_routing = true},
       .check = Check::kRelaunch,
       .covers = kWrongValues,
       .cause = {CauseId::kStaleRouting, std::string(kKeepsRouting)}},
      {.condition = "rows that lie gigabytes apart",
       .applies = can.far_rows && takes_far_rows(context),
       .variation = {.placement = kFarRows},
       .check = Check::kLargeOffsets,
       .hazard = unless(kernel.large_offsets, HazardId::kLargeOffsets),
       .may_be_declined = true,
       .cause = {CauseId::kOffsetWraps,
                 "it passes with short strides, so an offset is computed in 32 bits"}},
      {.condition = "M = 0",
       .applies = can.empty_batch && kernel.m.min <= 1,
       .variation = {.empty_batch = true},
       .check = Check::kEmptyBatch,
       .hazard = unless(kernel.empty_batch, HazardId::kEmptyBatch),
       .may_be_declined = true,
       .cause = {CauseId::kEmptyBatch, "its launcher does not return early on an empty batch"}},
      {.condition = "two calls at once, on two streams",
       .applies = can.overlapping && !kernel.default_stream,
       .variation = {{.second_call = SecondCall::kOverlapping}},
       .check = Check::kConcurrent,
       .hazard = unless(kernel.concurrent, HazardId::kConcurrent),
       .may_be_declined = true,
       .cause = {CauseId::kSharedScratch,
                 "each call passes alone, so the two share scratch memory or other state"}},
  };
  const bool depends_on_device =
      can.compute_units && first.report.read_compute_units && !sets_compute_units(kernel);
  for (const int count : kOtherComputeUnits)
    table.push_back(on_other_device(count, depends_on_device));
  // It comes last, because a launcher that cannot be captured then gets a new process.
  table.push_back(
      {.condition = "a graph",
       .prefix = "replayed from a graph: ",
       .depth = context.subject.info().is_emulator ? Depth::kExhaustive : Depth::kFull,
       .applies = can.graphs && !kernel.default_stream,  // the null stream cannot be captured
       .variation = {{.through_graph = true,
                      .second_call =
                          depth == Depth::kExhaustive ? SecondCall::kReplay : SecondCall::kNone}},
       .check = Check::kGraph,
       .covers = kWrongValues,
       .repeats_first = true,
       .cause = {CauseId::kGraphReplay,
                 "it passes outside a graph, so a launch needs something that a replay does not "
                 "repeat: a value or a buffer on the host, or work that was not captured"}});
  LaterLaunch rerouted = table.back();
  rerouted.prefix = "replayed from a graph that ran with another routing: ";
  rerouted.depth = Depth::kExhaustive;
  rerouted.applies = rerouted.applies && has_experts;
  rerouted.variation.after_other_routing = true;
  rerouted.cause = {CauseId::kStaleRouting, std::string(kKeepsRouting)};
  table.push_back(rerouted);
  return table;
}

}  // namespace

LaunchKind LaterLaunch::kind() const {
  const bool has_own_words = !prefix.empty() || condition.empty();
  return {has_own_words ? prefix : strfmt("with {}: ", condition), check, covers};
}

std::vector<LaterLaunch> later_launches(const CaseContext& context, Depth depth,
                                        const Trial& first) {
  if (depth == Depth::kOnce) return {};
  std::vector<LaterLaunch> chosen =
      depth == Depth::kTwice ? std::vector{on_other_inputs()} : table_for(context, depth, first);
  std::erase_if(chosen,
                [&](const LaterLaunch& each) { return !each.applies || each.depth > depth; });
  std::uint64_t schedule = first.variation.conditions.schedule;
  for (LaterLaunch& each : chosen) {
    Conditions& conditions = each.variation.conditions;
    conditions.schedule = ++schedule;  // on the emulator, another order of blocks and waves
    conditions.brief = first.variation.conditions.brief;
    if (each.hazard == HazardId::kNone) continue;
    conditions.in_spare_process = context.subject.abilities().spare_process;
    conditions.fresh_counters = true;
  }
  return chosen;
}

Cause confirmed_cause(const CaseContext& context, const LaterLaunch& later, Trial& failed) {
  const Variation& variation = later.variation;
  // A process that was lost may never have reached the replay.
  const LaunchReport& report = failed.report;
  if (variation.conditions.through_graph &&
      (report.signal != 0 || report.outcome == Outcome::kHung))
    return {};
  const bool moves_buffers = variation.placement != Placement::Kind::kUsual;
  if (!failed.ran() || (!moves_buffers && !variation.reversed_columns)) return later.cause;
  failed.keep_outputs();
  Variation control = variation;
  control.placement = Placement::Kind::kUsual;
  control.conditions.fresh_addresses = control.conditions.fresh_counters = true;
  if (context.passes(control)) return later.cause;
  // A kernel that fails now and then would fail at its usual addresses too.
  const bool keeps_addresses = moves_buffers && context.passes({{.fresh_counters = true}}) &&
                               !context.passes(control) && !context.passes(control);
  return keeps_addresses ? Cause{CauseId::kKeptState, std::string(kKeepsAddresses)} : Cause{};
}

}  // namespace gemmgate
