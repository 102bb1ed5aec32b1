// In the worker.
#include "harness/worker/buffer_pool.hpp"

#include <utility>

#include "base/error.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::uint64_t kLargestKeptBuffer = 64 << 20;
// An allocator may give an old block again, so fresh buffers start further into theirs each time.
constexpr std::uint64_t kFreshShifts = 1021, kFreshStep = 1024;

bool is_input(std::size_t index) { return index < kOperands.size(); }
bool is_weights(std::size_t index) { return is_input(index) && !comes_with_call(index); }

// The usual buffers are needed for every launch. A lack of room for others costs only a condition.
template <class Place>
void if_there_is_room(Place place) {
  try {
    place();
  } catch (const Error& error) {
    throw KernelStopped{.outcome = Outcome::kNotPossible, .message = error.what()};
  }
}

void set_addresses(PlacedCall& call) {
  const auto address = [&](std::size_t index) {
    return call.far_rows[index] != nullptr ? call.far_rows[index]->data()
                                           : call.buffers[index]->data();
  };
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand)
    address_of(call.arguments, operand) = address(operand);
  call.arguments.c = address(kOutputBuffer);
  call.arguments.workspace = address(kWorkspaceBuffer);
  call.arguments.counters = call.buffers[kCountersBuffer]->data();
}

}  // namespace

BufferPool::BufferPool(const Plugin& plugin, HostOperands& host) : plugin_(plugin), host_(host) {
  for (Buffers* buffers : {&usual_, &moved_, &second_}) {
    for (const Operand operand : kOperands)
      buffers->emplace_back(plugin, std::string(name_of(operand)));
    for (const char* name : {"c", "workspace", "counters"}) buffers->emplace_back(plugin, name);
  }
}

// An input's size is left out, as its repacker may decide that.
BufferLayout BufferPool::layout_of(const Request& request, const gemmgate_call& call,
                                   std::size_t index) const {
  const Placement usual{.alignment =
                            std::max(plugin_.kernel(request.kernel).alignment, kUsualAlignment)};
  BufferLayout layout{.guard = kNanWord, .placement = usual};
  if (is_input(index)) {
    const OperandPlace& place = request.operands[index];
    layout.exists_if_empty = place.present && comes_with_call(index) && request.shape.m == 0;
    layout.pitch = place.pitch;
    layout.guard = request.conditions.zeroed_guards[index] ? 0 : place.guard;
  } else if (index == kOutputBuffer) {
    layout.exists_if_empty = true;
    layout.pitch = request.output_pitch();
    layout.bytes = request.output_bytes();
    layout.guard = request.poison;
  } else if (index == kWorkspaceBuffer) {
    layout.bytes = call.workspace_bytes;
    layout.pitch = plugin_.kernel(request.kernel).has_scratch != 0 ? 0 : 4 * request.shape.n;
  } else {
    layout.bytes = call.counters_bytes;
  }
  return layout;
}

bool BufferPool::leaves_usual_address(const Request& request, std::size_t index) const {
  if (index >= kWorkspaceBuffer && plugin_.kernel(request.kernel).has_scratch != 0) return false;
  if (request.conditions.fresh_addresses) return true;
  if (index == GEMMGATE_OPERAND_W && request.padded_ldw != 0) return true;
  if (index == kCountersBuffer) return false;
  const Placement::Kind kind = request.placements[index].kind;
  return kind == Placement::Kind::kLeastAligned || kind == Placement::Kind::kBeforeUnmapped;
}

bool BufferPool::load_weights(const Request& request, const gemmgate_call& call) {
  const auto key =
      std::tuple_cat(host_.weights_key(request),
                     std::tuple(request.conditions.zeroed_guards,
                                layout_of(request, call, GEMMGATE_OPERAND_W).placement.alignment));
  if (loaded_weights_ == key) return false;
  forget_weights();  // in case that this throws
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
    if (!is_weights(operand)) continue;
    const std::span<const std::uint8_t> contents = host_.operand(request, operand);
    BufferLayout layout = layout_of(request, call, operand);
    layout.bytes = contents.size();
    usual_[operand].load(contents, layout);
    usual_[operand].deliver(plugin_.stream());
  }
  loaded_weights_ = key;
  return true;
}

void BufferPool::place_in(Buffers& buffers, const Request& request, std::size_t index,
                          PlacedCall& call) {
  GuardedBuffer& buffer = buffers[index];
  call.buffers[index] = &buffer;
  BufferLayout layout = layout_of(request, call.arguments, index);
  if (&buffers == &moved_) {
    if (index < kBufferCount) layout.placement = request.placements[index];
    if (request.conditions.fresh_addresses)
      layout.shift = (1 + fresh_launches_ % kFreshShifts) * kFreshStep;
  }
  if (!is_input(index)) return buffer.place(layout);

  const std::span<const std::uint8_t> contents =
      is_weights(index) ? usual_[index].original() : host_.operand(request, index);
  layout.bytes = contents.size();
  if (index == GEMMGATE_OPERAND_W && request.padded_ldw != 0) {
    layout.pitch = call.arguments.ldw = request.padded_ldw;
    layout.bytes = request.shape.n * layout.pitch;
  }
  buffer.load(contents, layout);
  if (is_weights(index)) {
    buffer.deliver(plugin_.stream());
    call.weights_are_new = true;
  } else {
    buffer.fill(request.operands[index].guard, plugin_.stream());
  }
}

void BufferPool::spread_rows(const Request& request, std::size_t index, PlacedCall& call) {
  const BufferLayout layout = layout_of(request, call.arguments, index);
  const GuardedBuffer& dense = *call.buffers[index];
  const std::int64_t stride = request.placements[index].stride;
  const FarLayout far{.rows = dense.size() / layout.pitch,
                      .row_bytes = layout.pitch,
                      .stride = static_cast<std::uint64_t>(stride),
                      .maps_between = request.conditions.maps_between_rows};
  FarRows& rows = far_rows_.try_emplace({index, far}, plugin_, far).first->second;
  rows.stand_in_for(dense.data(), layout.guard);
  call.far_rows[index] = &rows;
  if (index == GEMMGATE_OPERAND_W) {
    call.arguments.ldw = stride;
    rows.spread(plugin_.stream());
    call.weights_are_new = true;
  } else if (index == GEMMGATE_OPERAND_A) {
    call.arguments.lda = stride * request.shape.k / layout.pitch;
  } else {
    call.arguments.ldc = stride / request.output_word_bytes;
  }
}

PlacedCall BufferPool::place(const Request& request) {
  PlacedCall call{.arguments = host_.sized_call(request), .host_output = host_.output(request)};
  // A second call in the same buffers needs the addresses of the first.
  if (request.conditions.fresh_addresses && !request.is_second_call) ++fresh_launches_;
  const std::pair n_and_k(request.shape.n, request.shape.k);
  if (std::exchange(last_n_and_k_, n_and_k) != n_and_k) far_rows_.clear();
  call.weights_are_new = load_weights(request, call.arguments);
  for (std::size_t index = 0; index < kBuffersOfCall; ++index) {
    if (leaves_usual_address(request, index)) {
      if_there_is_room([&] { place_in(moved_, request, index, call); });
    } else if (is_weights(index)) {
      call.buffers[index] = &usual_[index];
    } else {
      place_in(usual_, request, index, call);
    }
    if (index < kBufferCount && request.placements[index].kind == Placement::Kind::kFarRows)
      if_there_is_room([&] { spread_rows(request, index, call); });
  }
  set_addresses(call);
  return call;
}

PlacedCall BufferPool::place_second(const Request& request, const PlacedCall& first) {
  PlacedCall call{
      .arguments = first.arguments, .buffers = first.buffers, .host_output = host_.output(request)};
  const bool overlaps = request.conditions.second_call == SecondCall::kOverlapping;
  if (overlaps) call.arguments.stream = plugin_.second_stream();
  std::vector<std::size_t> own{kOutputBuffer};
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
    if (comes_with_call(operand)) own.push_back(operand);
  }
  if (plugin_.kernel(request.kernel).has_scratch == 0) {
    own.push_back(kWorkspaceBuffer);
    if (overlaps) own.push_back(kCountersBuffer);
  }
  for (const std::size_t index : own)
    if_there_is_room([&] { place_in(second_, request, index, call); });
  set_addresses(call);
  return call;
}

void BufferPool::trim(std::uint64_t most_far_bytes) {
  std::uint64_t far_bytes = 0;
  for (const auto& [layout, rows] : far_rows_) far_bytes += rows.mapped_bytes();
  if (far_bytes > most_far_bytes) far_rows_.clear();
  for (Buffers* buffers : {&moved_, &second_}) {
    for (GuardedBuffer& buffer : *buffers) {
      if (buffer.size() > kLargestKeptBuffer) buffer.release();
    }
  }
}

}  // namespace gemmgate::worker
