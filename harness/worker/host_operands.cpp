// In the worker.
#include "harness/worker/host_operands.hpp"

namespace gemmgate::worker {

HostOperands::HostOperands(const Plugin& plugin) : plugin_(plugin) {
  for (int index = 0; index < kAreaCount; ++index)
    areas_.emplace_back(kFirstAreaDescriptor + index);
}

// Pinned memory copies several times as fast. Where it cannot be had, the copies still work.
std::uint8_t* HostOperands::area(const Request& request, int index) {
  SharedMemory& memory = areas_[index];
  if (request.area_bytes[index] > memory.mapped().size()) {
    plugin_.check(plugin_.device().synchronize());
    if (pinned_[index]) plugin_.device().unpin(memory.mapped().data());
    memory.follow();
    pinned_[index] =
        plugin_.device().pin(memory.mapped().data(), memory.mapped().size()) == GEMMGATE_OK;
  }
  return memory.mapped().data();
}

std::uint8_t* HostOperands::shared(const Request& request, int index) {
  const OperandPlace& place = request.operands[index];
  if (place.bytes == 0) return nullptr;
  return area(request, request.area_of(kOperands[index])) + place.offset;
}

std::span<const std::uint8_t> HostOperands::operand(const Request& request, int index) {
  const bool has_no_rows =
      request.shape.m == 0 && comes_with_call(index) && request.operands[index].bytes == 0;
  if (has_no_rows || (plugin_.kernel(request.kernel).repacked >> index & 1) == 0) {
    return {shared(request, index), request.operands[index].bytes};
  }
  plugin_.check(plugin_.device().synchronize());
  gemmgate_call host = sized_call(request);
  for (int each = 0; each < GEMMGATE_OPERAND_END; ++each)
    address_of(host, each) = shared(request, each);
  return plugin_.repack(request.kernel, index, host);
}

std::uint8_t* HostOperands::output(const Request& request) {
  return area(request, kFirstSlotArea + request.slot) + request.output_offset;
}

std::pair<std::uint64_t, std::uint64_t> HostOperands::weights_key(const Request& request) const {
  const std::uint64_t repacked = plugin_.kernel(request.kernel).repacked;
  bool own_order = false;
  for (int index = 0; index < GEMMGATE_OPERAND_END; ++index)
    own_order = own_order || (!comes_with_call(index) && (repacked >> index & 1) != 0);
  return {request.weights_version, own_order ? request.kernel : UINT64_MAX};
}

gemmgate_call HostOperands::sized_call(const Request& request) const {
  void* stream = request.conditions.other_stream ? plugin_.second_stream() : plugin_.stream();
  const bool own_stream =
      request.conditions.own_stream && plugin_.kernel(request.kernel).default_stream == 0;
  gemmgate_call call{.struct_size = sizeof call,
                     .m = request.shape.m,
                     .n = request.shape.n,
                     .k = request.shape.k,
                     .lda = request.lda,
                     .ldc = request.ldc,
                     .stream = own_stream ? stream : nullptr,
                     .ldw = request.ldw,
                     .experts = request.experts,
                     .top_k = request.top_k,
                     .padded_rows = request.padded_rows};
  plugin_.size_buffers(request.kernel, call);
  return call;
}

}  // namespace gemmgate::worker
