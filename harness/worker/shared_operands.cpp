// In the parent.
#include "harness/worker/shared_operands.hpp"

#include <algorithm>
#include <cstring>

#include "base/parallel.hpp"
#include "harness/verdict/judge.hpp"
#include "harness/worker/arranged_operands.hpp"

namespace gemmgate::worker {
namespace {

struct Published {
  OperandPlace& place;
  std::span<const std::uint8_t> bytes;
};

using OperandPlaces = std::array<OperandPlace, kOperands.size()>;

// Describes each of the `arranged` operands in `places`, and lists its bytes for publishing.
void describe(const ArrangedOperands& arranged, const Problem& problem, OperandPlaces& places,
              std::vector<Published>& list) {
  for (const Operand operand : kOperands) {
    const ArraySpec& spec = arranged.spec(operand);
    if (!spec.present()) continue;
    OperandPlace& place = places[static_cast<int>(operand)];
    ArraySpec one_row = spec;
    one_row.dims[0] = 1;
    place.present = true;
    place.pitch = one_row.bytes();
    place.guard = guard_word(problem.type_of(operand));
    list.push_back({place, arranged.bytes(operand)});
  }
}

// Lays operands out one after the other from `start`, and returns where the next thing may lie.
std::uint64_t lay_out(const std::vector<Published>& operands, std::uint64_t start) {
  for (const auto& [place, bytes] : operands) {
    place.offset = start;
    place.bytes = bytes.size();
    start = round_up(start + bytes.size(), kUsualAlignment);
  }
  return start;
}

void publish(const std::vector<Published>& operands, std::uint8_t* area) {
  constexpr std::int64_t kPage = 4096;
  for (const Published& each : operands) {
    const std::int64_t size = std::ssize(each.bytes);
    if (size == 0) continue;
    parallel_ranges(ceil_div(size, kPage), kPage / 4, [&](std::int64_t first, std::int64_t last) {
      std::memcpy(area + each.place.offset + first * kPage, &each.bytes[first * kPage],
                  std::min(last * kPage, size) - first * kPage);
    });
  }
}

}  // namespace

std::array<int, kAreaCount> SharedOperands::descriptors() const {
  std::array<int, kAreaCount> descriptors{};
  std::ranges::transform(areas_, descriptors.begin(), &SharedMemory::descriptor);
  return descriptors;
}

void SharedOperands::use_weights(const Operands& operands) {
  operands_ = &operands;
  published_layout_.clear();
}

void SharedOperands::publish_weights(const Configuration& kernel) {
  if (published_layout_ == kernel.layout) return;
  const Layout layout(kernel.layout);
  const ArrangedOperands weights(layout, *operands_);
  std::vector<Published> list;
  published_.operands = {};
  describe(weights, *operands_, published_.operands, list);
  published_.area_bytes[kWeightArea] = lay_out(list, 0);
  publish(list, areas_[kWeightArea].reserve(published_.area_bytes[kWeightArea]));
  published_.ldw = layout.ldw(*operands_);
  ++published_.weights_version;
  published_layout_ = kernel.layout;
}

Request SharedOperands::request_for(const Launch& launch) {
  publish_weights(*launch.kernel);
  Request request = published_;
  request.shape = {.m = launch.m, .n = operands_->shape.n, .k = operands_->shape.k};
  request.lda = launch.lda;
  request.ldc = launch.ldc;
  const NumberType& output = find_output_type(launch.kernel->output);
  request.output_word_bytes = output.bytes();
  request.poison = poison_filler(output);
  request.conditions = launch.conditions;
  request.slot = launch.slot;
  request.output_role = launch.output_role;
  request.padded_ldw = launch.padded_ldw;
  request.placements = launch.placements;

  const Layout layout(launch.kernel->layout);
  const Problem problem = launch.kernel->call_problem(*operands_, launch.m);
  request.output_rows = problem.output_rows();
  request.experts = problem.experts.count;
  request.top_k = problem.experts.top_k;
  request.other_ranks = problem.experts.other_ranks;
  request.padded_rows = problem.experts.padded_rows(launch.m);
  const ArrangedOperands first(layout, problem, launch.inputs);
  std::vector<Published> list;
  describe(first, problem, request.operands, list);
  request.output_offset = lay_out(list, 0);
  // A second call's inputs and output follow, and have the same sizes.
  const std::uint64_t call_bytes =
      round_up(request.output_offset + request.output_bytes() + 1, kUsualAlignment);
  const bool has_second_call = launch.conditions.second_call != SecondCall::kNone;
  request.second_call_offset = has_second_call ? call_bytes : 0;
  const int area = kFirstSlotArea + launch.slot;
  request.area_bytes[area] = request.second_call_offset + call_bytes;
  std::uint8_t* memory = areas_[area].reserve(request.area_bytes[area]);
  publish(list, memory);
  if (has_second_call) {
    const ArrangedOperands second(layout, problem, launch.second_inputs);
    std::vector<Published> second_list;
    OperandPlaces places;
    describe(second, problem, places, second_list);
    lay_out(second_list, call_bytes);
    publish(second_list, memory);
  }
  return request;
}

MutableOutputView SharedOperands::output_of(const Request& request, const NumberType& type) const {
  return {type, areas_[kFirstSlotArea + request.slot].mapped().subspan(request.output_offset,
                                                                       request.output_bytes())};
}

}  // namespace gemmgate::worker
