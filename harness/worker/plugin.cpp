#include "harness/worker/plugin.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace gemmgate::worker {
namespace {

// Fields that the plug-in's version of a struct does not have stay zero.
template <class Struct>
Struct read_sized(const Struct* source) {
  Struct copy{};
  if (source != nullptr)
    std::memcpy(&copy, source, std::min<std::size_t>(source->struct_size, sizeof copy));
  return copy;
}

std::string text(const char* characters) { return characters != nullptr ? characters : ""; }

Extent convert(const gemmgate_extent& extent) {
  return {extent.min,
          extent.max,
          extent.multiple,
          extent.tile,
          {extent.switches, extent.switches + extent.switch_count}};
}

Configuration convert(const gemmgate_kernel& kernel) {
  return {.name = text(kernel.name),
          .weights = text(kernel.weights),
          .activations = text(kernel.activations),
          .layout = text(kernel.layout),
          .output = text(kernel.output),
          .accumulator = text(kernel.accumulator),
          .m = convert(kernel.m),
          .n = convert(kernel.n),
          .k = convert(kernel.k),
          .splits = kernel.splits,
          .stride_multiple = kernel.stride_multiple,
          .repeatable = (kernel.promises & GEMMGATE_PROMISE_REPEATABLE) != 0,
          .batch_invariant = (kernel.promises & GEMMGATE_PROMISE_BATCH_INVARIANT) != 0,
          .tolerance = kernel.tolerance,
          .environment = {kernel.environment, kernel.environment + kernel.environment_count},
          .has_scratch = kernel.has_scratch != 0,
          .repacked = kernel.repacked,
          .default_stream = kernel.default_stream != 0};
}

}  // namespace

// The parent puts the plug-in's name in front of these messages.
Plugin::Plugin(const Path& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string reason = dlerror();
    if (reason.starts_with(path.string() + ": ")) reason.erase(0, path.string().size() + 2);
    fail("is not a plug-in that can be loaded: {}{}", reason,
         reason == "invalid ELF header" ? "; make one from source with `gemmgate build`" : "");
  }
  const auto entry =
      reinterpret_cast<decltype(&gemmgate_plugin_entry)>(dlsym(library, GEMMGATE_ENTRY_SYMBOL));
  if (entry == nullptr)
    fail("is not a plug-in: it has no {}; make one with `gemmgate build`", GEMMGATE_ENTRY_SYMBOL);
  table_ = read_sized(entry());
  if (table_.abi_version > GEMMGATE_ABI_VERSION) {
    fail("has plug-in interface version {}, and this gemmgate knows up to {}", table_.abi_version,
         GEMMGATE_ABI_VERSION);
  }
  device_ = read_sized(table_.device);
  if (table_.launch == nullptr || device_.take_launches == nullptr)
    fail("is not a plug-in: its table of functions is incomplete");
}

gemmgate_kernel Plugin::kernel(std::uint64_t index) const {
  return read_sized(table_.kernel(index));
}

SubjectInfo Plugin::describe() const {
  SubjectInfo info{.backend = text(table_.backend),
                   .compiler = text(table_.compiler),
                   .sanitized = table_.sanitized != 0};
  for (std::uint64_t index = 0; index < table_.kernel_count; ++index)
    info.configurations.push_back(convert(kernel(index)));
  gemmgate_device_info found{.struct_size = sizeof found};
  if (device_.describe(&found) != GEMMGATE_OK) {
    info.device_error = strfmt("its {} back end finds no GPU ({})", info.backend, last_message());
    return info;
  }
  info.device = text(found.name);
  info.driver = text(found.driver);
  info.is_emulator = found.is_emulator != 0;
  info.cache_bytes = found.cache_bytes;
  info.peak_bytes_per_second = found.peak_bytes_per_second;
  return info;
}

std::string Plugin::last_message() const { return printable(text(table_.last_message())); }

void Plugin::check(int status) const {
  if (status != GEMMGATE_OK) throw Error(last_message());
}

void Plugin::check_user(int status) const {
  if (status == GEMMGATE_OK) return;
  const std::string message = last_message();
  finish_user_work();  // it may have queued something before it gave up
  throw KernelStopped{status == GEMMGATE_DECLINED ? Outcome::kDeclined : Outcome::kThrew, message};
}

void Plugin::finish_user_work() const {
  if (device_.synchronize() != GEMMGATE_OK) throw KernelStopped{Outcome::kCrashed, last_message()};
}

void* Plugin::stream() const {
  if (stream_ == nullptr) check(device_.create_stream(&stream_));
  return stream_;
}

DeviceMemory::DeviceMemory(const Plugin& plugin, std::uint64_t bytes) : size_(bytes) {
  void* memory = nullptr;
  if (bytes > 0 && plugin.device().allocate(bytes, &memory) != GEMMGATE_OK) {
    fail("the device has no room for {}: {}", as_size(bytes), text(plugin->last_message()));
  }
  if (memory != nullptr) memory_.reset(static_cast<std::uint8_t*>(memory), plugin.device().release);
}

}  // namespace gemmgate::worker
