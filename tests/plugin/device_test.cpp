// The device operations, on every back end that this machine can run.
#include <algorithm>
#include <random>
#include <span>

#include "tests/plugin/loaded_plugin.hpp"

using Bytes = std::vector<std::uint8_t>;

TEST_CASE("fill and the searches work at any alignment") {
  constexpr std::uint64_t kSize = 5000;
  constexpr std::uint64_t kNone = UINT64_MAX;
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_device& device = *loaded.device;
    for (const std::uint64_t start : {0, 1, 14, 17}) {
      for (const std::uint64_t bytes : {1, 2, 16, 47, 4099}) {
        CAPTURE(loaded.plugin->backend, start, bytes);
        std::uint8_t* memory = loaded.upload(Bytes(kSize));
        CHECK(reinterpret_cast<std::uintptr_t>(memory) % 256 == 0);
        loaded.ok(device.fill(memory + start, 0xB2A1, bytes, loaded.stream));
        Bytes expected(kSize);
        for (auto i = start; i < start + bytes; ++i) expected[i] = i % 2 == 0 ? 0xA1 : 0xB2;
        CHECK(loaded.download(memory, kSize) == expected);

        Bytes shifted(expected.begin() + start, expected.end());
        shifted[bytes - 1] ^= 1;
        shifted[bytes + 40] ^= 1;
        std::uint8_t* other = loaded.upload(shifted);
        auto* first = loaded.upload(std::vector<std::uint64_t>{kNone, kNone, kNone, kNone, 0});
        std::uint8_t* filled = memory + start;
        loaded.ok(device.find_unfilled(filled, 0xB2A1, bytes, first, loaded.stream));
        loaded.ok(device.find_unfilled(filled, 0xB2A1, bytes + 99, first + 1, loaded.stream));
        loaded.ok(device.find_difference(filled, other, bytes - 1, first + 2, loaded.stream));
        loaded.ok(device.find_difference(filled, other, bytes + 99, first + 3, loaded.stream));
        loaded.ok(device.find_difference(filled, other, bytes + 99, first + 4, loaded.stream));
        CHECK(loaded.download(first, 5) ==
              std::vector<std::uint64_t>{kNone, bytes, kNone, bytes - 1, 0});
        for (void* used :
             {static_cast<void*>(first), static_cast<void*>(memory), static_cast<void*>(other)}) {
          loaded.ok(device.release(used));
        }
      }
    }
  }
}

TEST_CASE("fills, copies and searches act in the order in which they were queued") {
  constexpr std::uint64_t kSize = 60000, kSteps = 400;
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_device& device = *loaded.device;
    Bytes model(kSize);
    std::vector<std::uint64_t> found(kSteps, UINT64_MAX);
    std::uint8_t* memory = loaded.upload(model);
    std::uint64_t* first = loaded.upload(found);
    const Bytes host(kSize, 0xEE);
    std::mt19937 random(1);
    for (std::uint64_t step = 0; step < kSteps; ++step) {
      // Long stretches of steps are small, and so independent of each other.
      const std::uint64_t bytes = 1 + random() % (step / 100 % 2 == 0 ? 20000 : 40);
      std::uint64_t to = random() % (kSize / 2 - bytes);
      std::uint64_t from = kSize / 2 + random() % (kSize / 2 - bytes);
      if (random() % 2 == 0) std::swap(to, from);
      const std::span<std::uint8_t> target(&model[to], bytes);
      if (step % 4 == 0) {
        loaded.ok(device.fill(memory + to, step % 7 * 0x101, bytes, loaded.stream));
        std::ranges::fill(target, step % 7);
      } else if (step % 4 == 1) {
        loaded.ok(device.copy(memory + to, memory + from, bytes, loaded.stream));
        std::copy_n(&model[from], bytes, target.begin());
      } else if (step % 16 == 2) {
        loaded.ok(device.copy(memory + to, host.data(), bytes, loaded.stream));
        std::ranges::fill(target, host[0]);
      } else {
        loaded.ok(
            device.find_difference(memory + to, memory + from, bytes, first + step, loaded.stream));
        const auto differs = std::mismatch(target.begin(), target.end(), &model[from]).first;
        if (differs != target.end()) found[step] = differs - target.begin();
      }
    }
    CHECK(loaded.download(memory, kSize) == model);
    CHECK(loaded.download(first, kSteps) == found);
  }
}

TEST_CASE("rows are copied from pinned memory with their pitches") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    Bytes host = {1, 2, 3, 4, 5, 6};
    std::uint8_t* memory = loaded.upload(Bytes(7));
    loaded.ok(loaded.device->pin(host.data(), host.size()));
    loaded.ok(loaded.device->copy_rows(memory, 5, host.data(), 3, 2, 2, loaded.stream));
    CHECK(loaded.download(memory, 7) == Bytes{1, 2, 0, 0, 0, 4, 5});
    loaded.ok(loaded.device->unpin(host.data()));
  }
}

TEST_CASE("a launch on the null stream overtakes a delayed stream") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    for (const auto& [name, expected] : {std::pair{"times2", 0x02020202}, {"null-stream", 10}}) {
      int* from = loaded.upload<int>({5});
      int* to = loaded.upload<int>({0});
      const gemmgate_call call = loaded.scaling(from, to, 1);
      // A GPU loads a kernel at its first launch, and may synchronize to do so.
      loaded.ok(loaded.plugin->launch(loaded.index_of(name), &call));
      loaded.ok(loaded.device->fill(to, 0, sizeof(int), loaded.stream));
      loaded.ok(loaded.device->synchronize());

      loaded.ok(loaded.device->delay(20000, loaded.stream));
      loaded.ok(loaded.device->fill(from, 0x0101, sizeof(int), loaded.stream));
      loaded.ok(loaded.plugin->launch(loaded.index_of(name), &call));
      CHECK(loaded.download(to, 1)[0] == expected);
    }
  }
}

TEST_CASE("events time the work between them") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    void* events[2];
    for (void*& event : events) {
      loaded.ok(loaded.device->create_event(&event));
      loaded.ok(loaded.device->delay(5000, loaded.stream));
      loaded.ok(loaded.device->record_event(event, loaded.stream));
    }
    double microseconds = -1;
    loaded.ok(loaded.device->elapsed(events[0], events[1], &microseconds));
    CHECK(microseconds >= (loaded.info.is_emulator != 0 ? 0 : 4000));
  }
}

TEST_CASE("a delay that is cut short ends, and the next one lasts") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_device& device = *loaded.device;
    REQUIRE((device.cut_delay == nullptr) == (loaded.info.is_emulator != 0));
    if (device.cut_delay == nullptr) continue;
    void* events[3];
    for (void*& event : events) loaded.ok(device.create_event(&event));
    constexpr std::uint64_t kLong = 20000000;
    loaded.ok(device.record_event(events[2], loaded.stream));
    loaded.ok(device.delay(kLong, loaded.stream));
    loaded.ok(device.cut_delay(1));
    loaded.ok(device.record_event(events[0], loaded.stream));
    loaded.ok(device.delay(5000, loaded.stream));
    loaded.ok(device.record_event(events[1], loaded.stream));
    double microseconds = 0;
    loaded.ok(device.elapsed(events[0], events[1], &microseconds));
    CHECK(microseconds >= 4000);
    loaded.ok(device.elapsed(events[2], events[0], &microseconds));
    CHECK(microseconds < kLong / 2.0);
  }
}

TEST_CASE("a graph is captured and replayed") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    const gemmgate_device& device = *loaded.device;
    int* value = loaded.upload<int>({1});
    const gemmgate_call call = loaded.scaling(value, value, 1);
    void* graph = nullptr;
    loaded.ok(device.begin_capture(loaded.stream));
    loaded.ok(loaded.plugin->launch(loaded.index_of("times3"), &call));
    loaded.ok(device.end_capture(loaded.stream, &graph));
    for (int i = 0; i < 2; ++i) loaded.ok(device.launch_graph(graph, loaded.stream));
    CHECK(loaded.download(value, 1)[0] == 9);
    loaded.ok(device.destroy_graph(graph));
  }
}

TEST_CASE("an impossible allocation fails, and leaves no error behind") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    void* memory = nullptr;
    CHECK(loaded.device->allocate(std::uint64_t{1} << 60, &memory) == GEMMGATE_FAILED);
    CHECK_THAT(loaded.plugin->last_message(), ContainsSubstring("out of memory"));
    loaded.ok(loaded.device->synchronize());
  }
}

TEST_CASE("a device writes no more of its description than an older gemmgate has room for") {
  for (const LoadedPlugin& loaded : runnable_samples()) {
    gemmgate_device_info info = {.struct_size = offsetof(gemmgate_device_info, architecture),
                                 .hardware_arithmetic = 7};
    loaded.ok(loaded.device->describe(&info));
    CHECK(info.memory_bytes == loaded.info.memory_bytes);
    CHECK(info.architecture == nullptr);
    CHECK(info.hardware_arithmetic == 7);
  }
}
