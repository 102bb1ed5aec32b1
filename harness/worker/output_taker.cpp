// In the worker.
#include "harness/worker/output_taker.hpp"

#include "base/error.hpp"

namespace gemmgate::worker {
namespace {

// False if the device has no room.
bool make_room(const Plugin& plugin, DeviceMemory& memory, std::uint64_t bytes) {
  if (bytes <= memory.size()) return true;
  memory = {};
  try {
    memory = DeviceMemory(plugin, bytes + bytes / 8);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_same_case(const Request& first, const Request& later) {
  return first.kernel == later.kernel && first.shape == later.shape &&
         first.output_rows == later.output_rows && first.weights_version == later.weights_version;
}

}  // namespace

void OutputTaker::prepare(const Request& request, std::uint64_t most_bytes) {
  const std::uint64_t bytes = request.output_bytes();
  role_ = OutputRole::kAlone;
  if (request.output_role == OutputRole::kFirst) first_request_.reset();
  if (bytes == 0 || 4 * bytes > most_bytes) return;  // three copies, with room to grow
  if (request.output_role == OutputRole::kFirst) {
    if (make_room(plugin_, first_, bytes)) role_ = OutputRole::kFirst;
  } else if (request.output_role == OutputRole::kLikeFirst && first_request_ &&
             is_same_case(*first_request_, request) && make_room(plugin_, later_, bytes) &&
             (request.ldc == first_request_->ldc ||
              make_room(plugin_, first_with_padding_, bytes))) {
    role_ = OutputRole::kLikeFirst;
  }
}

// Work that has escaped the stream may still change the output, so it is read just once.
void OutputTaker::take(const Request& request, const PlacedCall& call) {
  void* stream = call.arguments.stream;
  const auto copy = [&](void* to, const void* from) {
    plugin_.check(plugin_.device().copy(to, from, request.output_bytes(), stream));
  };
  for (const FarRows* rows : call.far_rows) {
    if (rows != nullptr) rows->gather(stream);
  }
  const std::uint8_t* output = call.buffers[kOutputBuffer]->data();
  if (role_ == OutputRole::kLikeFirst) {
    copy(later_.data(), output);
  } else if (role_ == OutputRole::kFirst) {
    copy(first_.data(), output);
    copy(call.host_output, first_.data());
  } else if (request.output_bytes() > 0) {
    copy(call.host_output, output);
  }
}

void OutputTaker::queue_comparison(const Request& request, std::uint64_t* offset) {
  if (role_ != OutputRole::kLikeFirst || !first_request_) return;
  const gemmgate_device& device = plugin_.device();
  void* stream = plugin_.stream();
  std::uint8_t* expected = first_.data();
  if (request.ldc != first_request_->ldc) {  // The padding must hold what it was filled with.
    expected = first_with_padding_.data();
    const std::int64_t width = first_request_->output_pitch();
    plugin_.check(device.fill(expected, request.conditions.output_filler(request.poison),
                              request.output_bytes(), stream));
    plugin_.check(device.copy_rows(expected, request.output_pitch(), first_.data(), width, width,
                                   request.output_rows, stream));
  }
  plugin_.check(
      device.find_difference(later_.data(), expected, request.output_bytes(), offset, stream));
}

bool OutputTaker::finish(const Request& request, const PlacedCall& call, bool differs) {
  if (role_ == OutputRole::kFirst) first_request_ = request;
  if (role_ != OutputRole::kLikeFirst) return false;
  if (!differs) return true;
  plugin_.check(plugin_.device().copy(call.host_output, later_.data(), request.output_bytes(),
                                      plugin_.stream()));
  plugin_.check(plugin_.device().synchronize());
  return false;
}

}  // namespace gemmgate::worker
