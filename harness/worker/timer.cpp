// In the worker.
#include "harness/worker/timer.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace gemmgate::worker {
namespace {

constexpr std::uint64_t kSlack = 1 << 20;  // for kernels that read past the end and discard it
constexpr std::uint64_t kCacheMultiple = 4;
constexpr std::uint64_t kQueueingMicroseconds = 20;  // per launch

}  // namespace

Timer::Weights Timer::upload_weights(const Request& request) {
  Weights weights;
  Bytes image;
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
    if (comes_with_call(operand)) continue;
    const std::span<const std::uint8_t> bytes = host_.operand(request, operand);
    if (bytes.empty()) continue;
    weights.offsets[operand] = image.size();
    image.insert(image.end(), bytes.begin(), bytes.end());
    image.resize(round_up(image.size(), 256));
  }
  weights.stride = image.size();
  weights.count = 1 + ceil_div(kCacheMultiple * cache_bytes_, weights.stride);
  weights.copies = DeviceMemory(plugin_, weights.count * weights.stride + kSlack);
  const gemmgate_device& device = plugin_.device();
  std::uint8_t* first = weights.copies.data();
  plugin_.check(device.copy(first, image.data(), weights.stride, plugin_.stream()));
  for (std::uint64_t done = 1; done < weights.count; done *= 2) {
    plugin_.check(device.copy(first + done * weights.stride, first,
                              std::min(done, weights.count - done) * weights.stride,
                              plugin_.stream()));
  }
  plugin_.check(device.synchronize());
  return weights;
}

void Timer::prepare(const Request& request) {
  const gemmgate_device& device = plugin_.device();
  Entry& entry = entries_[request.entry] = {.call = host_.sized_call(request)};
  const auto key = host_.weights_key(request);
  if (!weights_.contains(key)) weights_[key] = upload_weights(request);
  entry.weights = &weights_[key];

  const auto allocate = [&](std::uint64_t bytes) -> void* {
    if (bytes == 0) return nullptr;
    const DeviceMemory& memory = entry.buffers.emplace_back(plugin_, bytes + kSlack);
    plugin_.check(device.fill(memory.data(), 0, memory.size(), plugin_.stream()));
    return memory.data();
  };
  for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
    if (!comes_with_call(operand)) continue;
    const std::span<const std::uint8_t> bytes = host_.operand(request, operand);
    address_of(entry.call, operand) = allocate(bytes.size());
    if (!bytes.empty())
      plugin_.check(device.copy(address_of(entry.call, operand), bytes.data(), bytes.size(),
                                plugin_.stream()));
  }
  entry.call.workspace = allocate(entry.call.workspace_bytes);
  entry.call.counters = allocate(entry.call.counters_bytes);
  plugin_.check(device.synchronize());
  if (output_.size() < request.output_bytes())
    output_ = DeviceMemory(plugin_, request.output_bytes());
}

double Timer::microseconds(const Request& request) {
  const gemmgate_device& device = plugin_.device();
  Entry& entry = entries_.at(request.entry);
  Weights& weights = *entry.weights;
  for (void*& event : events_) {
    if (event == nullptr) plugin_.check(device.create_event(&event));
  }
  entry.call.c = output_.data();
  // The launches queue up behind a delay, so that the time to issue them is not measured.
  plugin_.check(device.delay(kQueueingMicroseconds * (request.iterations + 1), entry.call.stream));
  plugin_.check(device.record_event(events_[0], entry.call.stream));
  for (int iteration = 0; iteration < request.iterations; ++iteration) {
    std::uint8_t* copy = weights.copies.data() + weights.next++ % weights.count * weights.stride;
    for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
      if (weights.offsets[operand])
        address_of(entry.call, operand) = copy + *weights.offsets[operand];
    }
    plugin_.check_user(plugin_.launch(request.kernel, entry.call));
  }
  plugin_.check_user(device.record_event(events_[1], entry.call.stream));
  plugin_.finish_user_work();
  device.take_launches([](void*, const char*) {}, nullptr);
  double elapsed = 0;
  plugin_.check(device.elapsed(events_[0], events_[1], &elapsed));
  return elapsed / request.iterations;
}

void Timer::drop() {
  entries_.clear();
  weights_.clear();
  output_ = {};
}

}  // namespace gemmgate::worker
