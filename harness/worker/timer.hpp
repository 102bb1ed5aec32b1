// In the worker: times launches with device events and a cold cache.
#pragma once

#include <map>
#include <optional>

#include "harness/worker/host_operands.hpp"

namespace gemmgate::worker {

class Timer {
 public:
  Timer(const Plugin& plugin, HostOperands& host, std::uint64_t cache_bytes)
      : plugin_(plugin), host_(host), cache_bytes_(cache_bytes) {}

  void prepare(const Request& request);
  /// The mean of `iterations` launches in a row, each on the next copy of the weights.
  double microseconds(const Request& request);
  void drop();

 private:
  struct Weights {
    DeviceMemory copies;
    std::array<std::optional<std::uint64_t>, GEMMGATE_OPERAND_END> offsets;
    std::uint64_t stride = 0, count = 0, next = 0;
  };
  struct Entry {
    gemmgate_call call{};
    Weights* weights = nullptr;
    std::vector<DeviceMemory> buffers;
  };

  Weights upload_weights(const Request& request);

  const Plugin& plugin_;
  HostOperands& host_;
  std::uint64_t cache_bytes_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Weights> weights_;
  std::map<int, Entry> entries_;
  DeviceMemory output_;  ///< shared by all entries
  std::array<void*, 2> events_{};
};

}  // namespace gemmgate::worker
