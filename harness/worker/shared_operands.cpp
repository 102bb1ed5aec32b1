// In the parent.
#include "harness/worker/shared_operands.hpp"

#include <algorithm>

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

// Lays operands out one after the other in an area, and records where they are.
void publish(SharedMemory& area, const std::vector<Published>& operands) {
  std::uint64_t end = 0;
  for (const auto& [place, bytes] : operands) {
    place.offset = end;
    place.bytes = bytes.size();
    end = round_up(end + bytes.size(), 256);
  }
  std::uint8_t* memory = area.reserve(end);
  for (const Published& each : operands) {
    if (each.bytes.empty()) continue;
    std::uint8_t* target = memory + each.place.offset;
    parallel_ranges(each.bytes.size() / 64 + 1, 16, [&](std::int64_t first, std::int64_t last) {
      const auto piece =
          each.bytes.first(std::min<std::size_t>(last * 64, each.bytes.size())).subspan(first * 64);
      std::ranges::copy(piece, target + first * 64);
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
  publish(areas_[kWeightArea], list);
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
  std::optional<ArrangedOperands> second;
  OperandPlaces second_places;
  std::vector<Published> list;
  describe(first, problem, request.operands, list);
  if (launch.conditions.second_call != SecondCall::kNone)
    describe(second.emplace(layout, problem, launch.second_inputs), problem, second_places, list);
  publish(areas_[kActivationArea], list);
  request.second_call_offset = second_places.front().offset;
  return request;
}

MutableOutputView SharedOperands::output_in(int slot, const Request& request,
                                            const NumberType& type) {
  const std::size_t size = request.output_bytes();
  return {type, {areas_[kFirstOutputArea + slot].reserve(size), size}};
}

}  // namespace gemmgate::worker
