// Times the emulator on a bundled fp8 prefill kernel at 1024^3, against float32 triple loops on the
// same cores. Exit status 1 means that a target was missed.
//
//   emulator-benchmark [CONFIGURATION [OLD_PLUGIN]]
//
// OLD_PLUGIN is the bundled-cpu.so of another version. gfx942 takes part once the target
// kernels_gfx942 is built.
#include <dlfcn.h>
#include <gemmgate/abi.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "emulator/runtime/workers.hpp"

namespace {

constexpr std::size_t kSize = 1024;
constexpr int kRounds = 5;
constexpr double kMostSanitizerCost = 5, kLeastShareOfOld = 0.8, kLeastShareForCdna = 0.5;

// Values of -1, 0 and 1 keep every sum exact in bf16, so all contenders must agree to the bit.
struct Operand {
  explicit Operand(unsigned seed) {
    std::mt19937 engine(seed);
    for (std::size_t i = 0; i < kSize * kSize; ++i) {
      const int value = static_cast<int>(engine() % 3) - 1;
      values.push_back(static_cast<float>(value));
      codes.push_back(value == 0 ? 0 : value > 0 ? 0x38 : 0xB8);
    }
  }
  std::vector<float> values;
  std::vector<std::uint8_t> codes;
};

// Each output is one dot product. Its order is fixed, so the compiler cannot vectorize it.
void plain_row(const float* a, const float* w, float* c) {
  for (std::size_t n = 0; n < kSize; ++n) {
    float sum = 0;
    for (std::size_t k = 0; k < kSize; ++k) sum += a[k] * w[n * kSize + k];
    c[n] = sum;
  }
}

// The same loop, free to use the widest vectors that the processor has.
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void vectorized_row(const float* a, const float* w, float* c) {
  for (std::size_t n = 0; n < kSize; ++n) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t k = 0; k < kSize; ++k) sum += a[k] * w[n * kSize + k];
    c[n] = sum;
  }
}

void run_loop(decltype(&plain_row) row, const Operand& a, const Operand& w, std::vector<float>& c) {
  std::vector<std::jthread> threads(hipemu::core_count());
  for (std::size_t first = 0; first < threads.size(); ++first) {
    threads[first] = std::jthread([&, first, step = threads.size()] {
      for (std::size_t m = first; m < kSize; m += step) {
        row(&a.values[m * kSize], w.values.data(), &c[m * kSize]);
      }
    });
  }
}

class Emulated {
 public:
  Emulated(const std::string& file, const std::string& name, const Operand& a, const Operand& w) {
    void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    plugin_ =
        reinterpret_cast<decltype(&gemmgate_plugin_entry)>(dlsym(library, GEMMGATE_ENTRY_SYMBOL))();
    while (index_ < plugin_->kernel_count && plugin_->kernel(index_)->name != name) ++index_;
    if (index_ == plugin_->kernel_count) throw std::runtime_error("no configuration " + name);

    const std::vector<float> ones(kSize, 1);
    call_.operands[GEMMGATE_OPERAND_A] = upload(a.codes, GEMMGATE_MEMORY_READ_ONLY);
    call_.operands[GEMMGATE_OPERAND_W] = upload(w.codes, GEMMGATE_MEMORY_READ_ONLY);
    call_.operands[GEMMGATE_OPERAND_A_SCALE] = upload(ones, GEMMGATE_MEMORY_READ_ONLY);
    call_.operands[GEMMGATE_OPERAND_W_SCALE] = upload(ones, GEMMGATE_MEMORY_READ_ONLY);
    call_.c = upload(std::vector<std::uint16_t>(kSize * kSize), GEMMGATE_MEMORY_UNDEFINED);
  }

  void run() const {
    check(plugin_->launch(index_, &call_));
    check(plugin_->device->synchronize());
  }

  void verify(const std::vector<float>& expected) const {
    const auto* words = static_cast<const std::uint16_t*>(call_.c);
    const auto same = [](float value, std::uint16_t word) {
      return value == std::bit_cast<float>(word << 16);
    };
    if (!std::equal(expected.begin(), expected.end(), words, same)) {
      throw std::runtime_error("the emulator's output is wrong");
    }
    std::string finding;
    check(plugin_->device->take_findings(
        [](void* text, const gemmgate_finding* found) {
          *static_cast<std::string*>(text) = found->message;
        },
        &finding));
    if (!finding.empty()) throw std::runtime_error(finding);
  }

 private:
  void check(int status) const {
    if (status != GEMMGATE_OK) throw std::runtime_error(plugin_->last_message());
  }

  template <class Value>
  void* upload(const std::vector<Value>& values, int state) const {
    void* memory = nullptr;
    const std::size_t bytes = values.size() * sizeof(Value);
    check(plugin_->device->allocate(bytes, &memory));
    check(plugin_->device->copy(memory, values.data(), bytes, nullptr));
    check(plugin_->device->mark(memory, bytes, state, "an operand", nullptr));
    return memory;
  }

  const gemmgate_plugin* plugin_ = nullptr;
  std::uint64_t index_ = 0;
  gemmgate_call call_ = {sizeof(call_), kSize, kSize, kSize, kSize, kSize};
};

struct Contender {
  std::function<void()> run;
  double seconds = 1e9, cpu_seconds = 1e9;  // The best of all rounds.

  void time_once() {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    run();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    seconds = std::min(seconds, took.count());
    cpu_seconds =
        std::min(cpu_seconds, static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC);
  }
};

bool compare(const std::string& name, const std::string& old_plugin) {
  const Operand a(1), w(2);
  std::vector<float> c(kSize * kSize);
  std::map<std::string, Contender> contenders = {
      {"triple loop", {[&] { run_loop(plain_row, a, w, c); }}},
      {"triple loop, vectorized", {[&] { run_loop(vectorized_row, a, w, c); }}}};
  std::map<std::string, Emulated> emulated;
  const auto add = [&](const std::string& label, const std::string& file) {
    const Emulated* plugin = &emulated.try_emplace(label, file, name, a, w).first->second;
    contenders[label].run = [plugin] { plugin->run(); };
  };
  const std::string stem = GEMMGATE_SUPPORT_DIR "/bundled-cpu";
  add("gfx1201", stem + ".so");
  add("gfx1201 --sanitize", stem + "-sanitize.so");
  if (std::filesystem::exists(stem + "-sanitize-gfx942.so")) {
    add("gfx942", stem + "-gfx942.so");
    add("gfx942 --sanitize", stem + "-sanitize-gfx942.so");
  }
  if (!old_plugin.empty()) add("old plug-in", old_plugin);

  for (int round = 0; round < kRounds; ++round) {
    for (auto& [label, contender] : contenders) contender.time_once();
  }
  for (const auto& [label, plugin] : emulated) plugin.verify(c);

  std::printf("%s at %zu^3 on %u threads, best of %d\n", name.c_str(), kSize, hipemu::core_count(),
              kRounds);
  for (const auto& [label, contender] : contenders) {
    std::printf("  %-24s %7.3f s %7.3f CPU s %6.1f GFLOP/s\n", label.c_str(), contender.seconds,
                contender.cpu_seconds, 2e-9 * kSize * kSize * kSize / contender.seconds);
  }
  bool all_met = true;
  const auto require = [&](const char* label, const char* baseline, double least) {
    if (!contenders.contains(label) || !contenders.contains(baseline)) return;
    const double speed = contenders[baseline].seconds / contenders[label].seconds;
    std::printf("%s: %.2f times the speed of %s (target: %g)\n", label, speed, baseline, least);
    all_met &= speed >= least;
  };
  require("gfx1201", "triple loop", 1);
  require("gfx1201", "old plug-in", kLeastShareOfOld);
  require("gfx942", "gfx1201", kLeastShareForCdna);
  require("gfx1201 --sanitize", "gfx1201", 1 / kMostSanitizerCost);
  require("gfx942 --sanitize", "gfx942", 1 / kMostSanitizerCost);
  return all_met;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const char* name = count > 1 ? arguments[1] : "e4m3/prefill/128x128/fast";
    return compare(name, count > 2 ? arguments[2] : "") ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "emulator-benchmark: %s\n", error.what());
    return 2;
  }
}
