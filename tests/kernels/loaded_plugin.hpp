// Launches a plug-in's kernels in this process, through the C interface and nothing else.
#pragma once

#include <dlfcn.h>
#include <gemmgate/abi.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace gemmgate::test {

using Bytes = std::vector<std::uint8_t>;

struct Inputs {
  std::int64_t m, n, k, lda, ldc;
  std::array<Bytes, GEMMGATE_OPERAND_END> operands;
};

struct Finding {
  std::string kind, message, file;
  std::uint64_t line;
};

class LoadedPlugin {
 public:
  /// The word in outputs that nothing wrote. It is a NaN that no kernel makes.
  static constexpr std::uint16_t kPoison = 0xFFC1;

  /// Kernels that overrun on purpose need guards. Any other is better checked without them.
  explicit LoadedPlugin(const std::string& path, std::uint64_t guard_bytes = 0)
      : guard_bytes_(guard_bytes) {
    void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    using Entry = const gemmgate_plugin* (*)();
    plugin_ = reinterpret_cast<Entry>(dlsym(library, GEMMGATE_ENTRY_SYMBOL))();
  }

  bool has_device() const {
    gemmgate_device_info info{sizeof info};
    return device().describe(&info) == GEMMGATE_OK;
  }

  std::uint64_t count() const { return plugin_->kernel_count; }
  const gemmgate_kernel& kernel(std::uint64_t index) const { return *plugin_->kernel(index); }

  std::uint64_t find(std::string_view name) const {
    for (std::uint64_t index = 0; index < count(); ++index) {
      if (kernel(index).name == name) return index;
    }
    throw std::runtime_error("no configuration is named " + std::string(name));
  }

  /// The output words, [m][ldc], of the second of two launches that share their counters.
  std::vector<std::uint16_t> run(std::uint64_t index, const Inputs& inputs) {
    gemmgate_call call{sizeof call, inputs.m, inputs.n, inputs.k, inputs.lda, inputs.ldc};
    check(plugin_->size_buffers(index, &call));
    for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
      const Bytes& bytes = inputs.operands[operand];
      if (bytes.empty()) continue;
      void*& buffer = operand < GEMMGATE_OPERAND_COUNT
                          ? call.operands[operand]
                          : call.more_operands[operand - GEMMGATE_OPERAND_COUNT];
      buffer = allocate(bytes.size());
      check(device().copy(buffer, bytes.data(), bytes.size(), nullptr));
      check(device().mark(buffer, bytes.size(), GEMMGATE_MEMORY_READ_ONLY, "input", nullptr));
    }
    std::vector<std::uint16_t> words(inputs.m * inputs.ldc);
    const std::uint64_t output_bytes = 2 * words.size();
    call.c = allocate(output_bytes);
    if (call.workspace_bytes > 0) call.workspace = allocate(call.workspace_bytes);
    if (call.counters_bytes > 0) {
      call.counters = allocate(call.counters_bytes);
      check(device().fill(call.counters, 0, call.counters_bytes, nullptr));
    }

    for (int launch = 0; launch < 2; ++launch) {
      poison(call.c, output_bytes);
      poison(call.workspace, call.workspace_bytes);
      check(plugin_->launch(index, &call));
    }
    check(device().copy(words.data(), call.c, output_bytes, nullptr));
    check(device().synchronize());
    for (void* memory : allocations_) check(device().release(memory));
    allocations_.clear();
    return words;
  }

  std::vector<Finding> take_findings() const {
    std::vector<Finding> findings;
    const auto add = [](void* list, const gemmgate_finding* found) {
      static_cast<std::vector<Finding>*>(list)->push_back(
          {found->kind, found->message, found->file, found->line});
    };
    check(device().take_findings(add, &findings));
    return findings;
  }

 private:
  const gemmgate_device& device() const { return *plugin_->device; }

  void check(int status) const {
    if (status != GEMMGATE_OK) throw std::runtime_error(plugin_->last_message());
  }

  void* allocate(std::uint64_t bytes) {
    void*& memory = allocations_.emplace_back();
    check(device().allocate(bytes + guard_bytes_, &memory));
    if (guard_bytes_ == 0) return memory;
    void* const guard = static_cast<char*>(memory) + bytes;
    check(device().fill(guard, 0xFFFF, guard_bytes_, nullptr));
    check(device().mark(guard, guard_bytes_, GEMMGATE_MEMORY_NO_ACCESS, "guard", nullptr));
    return memory;
  }

  void poison(void* memory, std::uint64_t bytes) const {
    if (bytes == 0) return;
    check(device().fill(memory, kPoison, bytes, nullptr));
    check(device().mark(memory, bytes, GEMMGATE_MEMORY_UNDEFINED, "output", nullptr));
  }

  std::uint64_t guard_bytes_;
  const gemmgate_plugin* plugin_;
  std::vector<void*> allocations_;
};

}  // namespace gemmgate::test
