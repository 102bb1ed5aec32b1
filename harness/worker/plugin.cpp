// In the worker.
#include "harness/worker/plugin.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.hpp"
#include "harness/worker/lifetime.hpp"

namespace gemmgate::worker {
namespace {

// No device has this much memory, so a larger size is a mistake, and not a lack of room.
constexpr std::uint64_t kImpossibleBytes = std::uint64_t{1} << 40;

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
  return {.min = extent.min,
          .max = extent.max,
          .multiple = extent.multiple,
          .tile = extent.tile,
          .switches = {extent.switches, extent.switches + extent.switch_count}};
}

Configuration convert(const gemmgate_kernel& kernel) {
  const bool has_experts = !text(kernel.routing).empty();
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
          .default_stream = kernel.default_stream != 0,
          .weight_stride_multiple = kernel.weight_stride_multiple,
          .alignment = kernel.alignment,
          .binades = kernel.binades,
          .special_codes = (kernel.promises & GEMMGATE_PROMISE_SPECIAL_CODES) != 0,
          .large_offsets = (kernel.promises & GEMMGATE_PROMISE_LARGE_OFFSETS) != 0,
          .concurrent = (kernel.promises & GEMMGATE_PROMISE_CONCURRENT) != 0,
          .empty_batch = (kernel.promises & GEMMGATE_PROMISE_EMPTY_BATCH) != 0,
          .bias = text(kernel.bias),
          .rounds_before_bias = kernel.rounds_before_bias != 0,
          .code_offset = kernel.code_offset,
          .routing = text(kernel.routing),
          .routing_tile = kernel.routing_tile,
          .experts = has_experts ? convert(kernel.experts) : Extent{},
          .top_k = has_experts ? convert(kernel.top_k) : Extent{},
          .routing_weight = (kernel.slots & GEMMGATE_SLOTS_WEIGHTED) != 0,
          .sums_slots = (kernel.slots & GEMMGATE_SLOTS_SUMMED) != 0,
          .slot_inputs = (kernel.slots & GEMMGATE_SLOTS_HAVE_INPUTS) != 0,
          .expert_parallel = (kernel.promises & GEMMGATE_PROMISE_EXPERT_PARALLEL) != 0};
}

// Calls one of the user's functions, and returns its status.
template <class Call>
int run_user_code(Stage stage, Call call) {
  enter_stage(stage);
  const int status = call();
  end_if_forked();
  enter_stage(Stage::kLaunch);
  return status;
}

void check_size(std::string_view buffer, std::uint64_t bytes, const gemmgate_call& call) {
  if (bytes < kImpossibleBytes) return;
  // A negative result has become a huge unsigned one on its way here.
  throw KernelStopped{
      .outcome = Outcome::kThrew,
      .message = strfmt(
          "the size function for its {} returned {} at {}, which is not a possible number of bytes",
          buffer, static_cast<std::int64_t>(bytes),
          to_string(Shape{.m = call.m, .n = call.n, .k = call.k}))};
}

}  // namespace

// The parent puts the plug-in's name in front of these messages.
Plugin::Plugin(const Path& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  end_if_forked();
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
  if (table_.list_kernels != nullptr) {
    std::set<std::string> names;
    table_.list_kernels(
        [](void* found, const char* name) {
          static_cast<std::set<std::string>*>(found)->insert(text(name));
        },
        &names);
    info.compiled_kernels.assign(names.begin(), names.end());
  }
  enter_stage(Stage::kFindingDevice);
  gemmgate_device_info found{.struct_size = sizeof found};
  const int status = device_.describe(&found);
  if (status == GEMMGATE_DECLINED) {
    info.device = text(found.name);
    info.device_error = strfmt("it has no code for the {}, a {} ({}); --device chooses another GPU",
                               info.device, text(found.architecture), last_message());
    return info;
  }
  if (status != GEMMGATE_OK) {
    info.device_error = info.is_emulator ? last_message()
                                         : strfmt("its {} back end finds no GPU ({})", info.backend,
                                                  last_message());
    return info;
  }
  info.device = text(found.name);
  info.driver = text(found.driver);
  info.architecture = text(found.architecture);
  info.hardware_arithmetic = found.hardware_arithmetic != 0;
  info.is_emulator = found.is_emulator != 0;
  info.memory_bytes = found.memory_bytes;
  info.cache_bytes = found.cache_bytes;
  info.peak_bytes_per_second = found.peak_bytes_per_second;
  return info;
}

void Plugin::start_device() const {
  stream();
  check(device_.synchronize());
  enter_stage(Stage::kLaunch);
}

void Plugin::size_buffers(std::uint64_t index, gemmgate_call& call) const {
  check_user(
      run_user_code(Stage::kSizeFunction, [&] { return table_.size_buffers(index, &call); }));
  check_size("workspace", call.workspace_bytes, call);
  check_size("counters", call.counters_bytes, call);
}

std::span<const std::uint8_t> Plugin::repack(std::uint64_t index, int operand,
                                             const gemmgate_call& host) const {
  const void* data = nullptr;
  std::uint64_t bytes = 0;
  check_user(run_user_code(Stage::kRepacker,
                           [&] { return table_.repack(index, operand, &host, &data, &bytes); }));
  // Scales may be left empty, by a repacker that has moved them in among the codes.
  if (bytes == 0 && (operand == GEMMGATE_OPERAND_A || operand == GEMMGATE_OPERAND_W)) {
    throw KernelStopped{
        .outcome = Outcome::kThrew,
        .message = strfmt("its repacker for {} returned no bytes", name_of(kOperands[operand]))};
  }
  return {static_cast<const std::uint8_t*>(data), bytes};
}

void Plugin::register_scratch(std::uint64_t index, const gemmgate_call& call) const {
  check_user(run_user_code(Stage::kScratchFunction,
                           [&] { return table_.register_scratch(index, &call); }));
  finish_user_work();
}

int Plugin::launch(std::uint64_t index, const gemmgate_call& call) const {
  return run_user_code(Stage::kLaunch, [&] { return table_.launch(index, &call); });
}

int Plugin::dry_run(std::uint64_t index, gemmgate_call& call, const gemmgate_tracer& tracer) const {
  return run_user_code(Stage::kLaunch, [&] { return table_.dry_run(index, &call, &tracer); });
}

std::string Plugin::last_message() const { return printable(text(table_.last_message())); }

void Plugin::check(int status) const {
  if (status != GEMMGATE_OK) throw Error(last_message());
}

void Plugin::check_user(int status) const {
  if (status == GEMMGATE_OK) return;
  const std::string message = last_message();
  finish_user_work();  // it may have queued something before it gave up
  throw KernelStopped{.outcome = status == GEMMGATE_DECLINED ? Outcome::kDeclined : Outcome::kThrew,
                      .message = message};
}

void Plugin::finish_user_work() const {
  const int status = device_.synchronize();
  if (status == GEMMGATE_OK) return;
  if (status == GEMMGATE_OUT_OF_MEMORY) fail("out of memory: {}", last_message());
  throw KernelStopped{
      .outcome = status == GEMMGATE_DEADLOCKED ? Outcome::kDeadlocked : Outcome::kCrashed,
      .message = last_message()};
}

void* Plugin::stream() const {
  if (stream_ == nullptr) check(device_.create_stream(&stream_));
  return stream_;
}

void* Plugin::second_stream() const {
  if (second_stream_ == nullptr) check(device_.create_stream(&second_stream_));
  return second_stream_;
}

DeviceMemory::DeviceMemory(const Plugin& plugin, std::uint64_t bytes) : size_(bytes) {
  void* memory = nullptr;
  if (bytes > 0 && plugin.device().allocate(bytes, &memory) != GEMMGATE_OK) {
    fail("the device has no room for {}: {}", as_size(bytes), plugin.last_message());
  }
  if (memory != nullptr) memory_.reset(static_cast<std::uint8_t*>(memory), plugin.device().release);
}

}  // namespace gemmgate::worker
