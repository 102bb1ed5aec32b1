// The C interface over the configurations that GEMMGATE_KERNEL registered.
#include <algorithm>
#include <cstring>
#include <gemmgate/kernel.hpp>

#include "dry_run.hpp"
#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

std::string& message() {
  static std::string text;
  return text;
}

gemmgate_extent describe(const detail::Extent& extent) {
  return {extent.lowest, extent.highest,         extent.multiple,
          extent.tile,   extent.switches.data(), extent.switches.size()};
}

struct Description {
  explicit Description(const detail::Declaration& declared) {
    for (const std::string& setting : declared.environment) environment.push_back(setting.c_str());
    kernel.struct_size = sizeof(kernel);
    kernel.name = declared.name.c_str();
    kernel.weights = declared.weights.c_str();
    kernel.activations = declared.activations.c_str();
    kernel.layout = declared.layout.c_str();
    kernel.output = declared.output.c_str();
    kernel.accumulator = declared.accumulator.c_str();
    kernel.m = describe(declared.m);
    kernel.n = describe(declared.n);
    kernel.k = describe(declared.k);
    kernel.splits = declared.splits;
    kernel.stride_multiple = declared.stride_multiple;
    if (declared.repeatable) kernel.promises |= GEMMGATE_PROMISE_REPEATABLE;
    if (declared.batch_invariant) kernel.promises |= GEMMGATE_PROMISE_BATCH_INVARIANT;
    if (declared.special_codes) kernel.promises |= GEMMGATE_PROMISE_SPECIAL_CODES;
    if (declared.large_offsets) kernel.promises |= GEMMGATE_PROMISE_LARGE_OFFSETS;
    if (declared.concurrent) kernel.promises |= GEMMGATE_PROMISE_CONCURRENT;
    if (declared.m.lowest == 0) kernel.promises |= GEMMGATE_PROMISE_EMPTY_BATCH;
    for (int operand = 0; operand < GEMMGATE_OPERAND_END; ++operand) {
      if (declared.repack[operand]) kernel.repacked |= 1U << operand;
    }
    kernel.tolerance = declared.tolerance;
    kernel.environment = environment.data();
    kernel.environment_count = environment.size();
    kernel.has_scratch = declared.register_scratch ? 1 : 0;
    kernel.default_stream = declared.default_stream ? 1 : 0;
    kernel.alignment = declared.alignment;
    kernel.weight_stride_multiple = declared.weight_stride_multiple;
    kernel.binades = declared.binades;
    kernel.bias = declared.bias.c_str();
    kernel.rounds_before_bias = declared.rounds_before_bias ? 1 : 0;
    kernel.code_offset = declared.code_offset;
    kernel.routing = declared.routing.c_str();
    kernel.routing_tile = declared.routing_tile;
    kernel.experts = describe(declared.experts);
    kernel.top_k = describe(declared.top_k);
    if (declared.routing_weight) kernel.slots |= GEMMGATE_SLOTS_WEIGHTED;
    if (declared.sums_slots) kernel.slots |= GEMMGATE_SLOTS_SUMMED;
    if (declared.slot_inputs) kernel.slots |= GEMMGATE_SLOTS_HAVE_INPUTS;
    if (declared.expert_parallel) kernel.promises |= GEMMGATE_PROMISE_EXPERT_PARALLEL;
  }

  std::vector<const char*> environment;
  gemmgate_kernel kernel = {};
};

const gemmgate_kernel* kernel_at(std::uint64_t index) {
  static std::deque<Description> descriptions;
  while (descriptions.size() < detail::registry().size()) {
    descriptions.emplace_back(detail::registry()[descriptions.size()].declaration());
  }
  return index < descriptions.size() ? &descriptions[index].kernel : nullptr;
}

// An older program refuses a format that it does not know, but would overlook these.
std::uint64_t least_abi_version() {
  for (std::uint64_t index = 0; index < detail::registry().size(); ++index) {
    const gemmgate_kernel& kernel = *kernel_at(index);
    if (*kernel.bias != '\0' || *kernel.routing != '\0' || kernel.rounds_before_bias != 0 ||
        kernel.code_offset != 0 || kernel.repacked >> GEMMGATE_OPERAND_COUNT != 0)
      return 2;
  }
  return 1;
}

Call to_call(const gemmgate_call& given) {
  gemmgate_call raw = {};  // an older program passes fewer fields
  std::memcpy(&raw, &given, std::min<std::size_t>(given.struct_size, sizeof raw));
  const auto more = [&](int operand) {
    return Buffer(raw.more_operands[operand - GEMMGATE_OPERAND_COUNT]);
  };
  Call call;
  call.m = raw.m;
  call.n = raw.n;
  call.k = raw.k;
  call.lda = raw.lda;
  call.ldc = raw.ldc;
  call.a = Buffer(raw.operands[GEMMGATE_OPERAND_A]);
  call.a_scale = Buffer(raw.operands[GEMMGATE_OPERAND_A_SCALE]);
  call.w = Buffer(raw.operands[GEMMGATE_OPERAND_W]);
  call.w_scale = Buffer(raw.operands[GEMMGATE_OPERAND_W_SCALE]);
  call.w_ref = Buffer(raw.operands[GEMMGATE_OPERAND_W_REF]);
  call.c = Buffer(raw.c);
  call.workspace = Buffer(raw.workspace);
  call.counters = Buffer(raw.counters);
  call.workspace_bytes = raw.workspace_bytes;
  call.counters_bytes = raw.counters_bytes;
  call.stream = as_stream(raw.stream);
  call.ldw = raw.ldw;
  call.a_zero = more(GEMMGATE_OPERAND_A_ZERO);
  call.a_offset = more(GEMMGATE_OPERAND_A_OFFSET);
  call.a_global = more(GEMMGATE_OPERAND_A_GLOBAL);
  call.w_zero = more(GEMMGATE_OPERAND_W_ZERO);
  call.w_offset = more(GEMMGATE_OPERAND_W_OFFSET);
  call.w_global = more(GEMMGATE_OPERAND_W_GLOBAL);
  call.bias = more(GEMMGATE_OPERAND_BIAS);
  call.experts = raw.experts;
  call.top_k = raw.top_k;
  call.padded_rows = raw.padded_rows;
  call.group_ends = more(GEMMGATE_OPERAND_GROUP_ENDS);
  call.topk_ids = more(GEMMGATE_OPERAND_TOPK_IDS);
  call.topk_weights = more(GEMMGATE_OPERAND_TOPK_WEIGHTS);
  call.sorted_ids = more(GEMMGATE_OPERAND_SORTED_IDS);
  call.sorted_weights = more(GEMMGATE_OPERAND_SORTED_WEIGHTS);
  call.expert_ids = more(GEMMGATE_OPERAND_EXPERT_IDS);
  call.row_counts = more(GEMMGATE_OPERAND_ROW_COUNTS);
  return call;
}

// Runs the user's code. No exception crosses the C interface, and no HIP error outlives the call.
template <class Action>
int with_kernel(std::uint64_t index, const char* what, Action action) {
  if (index >= detail::registry().size()) {
    return refuse("the plug-in has no configuration " + std::to_string(index));
  }
  int status = queue_waiting_work();
  if (status != GEMMGATE_OK) return status;
  try {
    return action(detail::registry()[index].declaration());
  } catch (const Declined& declined) {
    status = refuse(declined.what(), GEMMGATE_DECLINED);
  } catch (const std::exception& error) {
    status = refuse(std::string(what) + " threw: " + error.what());
  } catch (...) {
    status = refuse(std::string(what) + " threw something that is not a std::exception");
  }
  static_cast<void>(hipGetLastError());
  return status;
}

int size_buffers(std::uint64_t index, gemmgate_call* call) {
  return with_kernel(index, "a size function", [&](const detail::Declaration& declared) -> int {
    const auto size = [&](const CallSizeFunction& bytes) {
      return bytes ? bytes(to_call(*call)) : 0;
    };
    call->workspace_bytes = size(declared.workspace);
    call->counters_bytes = size(declared.counters);
    return GEMMGATE_OK;
  });
}

int repack(std::uint64_t index, int operand, const gemmgate_call* host, const void** data,
           std::uint64_t* bytes) {
  return with_kernel(index, "a repacker", [&](const detail::Declaration& declared) -> int {
    if (operand < 0 || operand >= GEMMGATE_OPERAND_END || !declared.repack[operand]) {
      return refuse(declared.name + " does not repack operand " + std::to_string(operand));
    }
    static std::vector<std::uint8_t> repacked;
    repacked = declared.repack[operand](to_call(*host));
    *data = repacked.data();
    *bytes = repacked.size();
    return GEMMGATE_OK;
  });
}

int register_scratch(std::uint64_t index, const gemmgate_call* call) {
  return with_kernel(index, "the scratch function", [&](const detail::Declaration& declared) {
    if (declared.register_scratch) declared.register_scratch(to_call(*call));
    return check(hipGetLastError(), "registering scratch");
  });
}

int launch(std::uint64_t index, const gemmgate_call* call) {
  return with_kernel(index, "the launcher", [&](const detail::Declaration& declared) {
    if (!declared.launch) return refuse("the configuration was given an empty launcher");
    declared.launch(to_call(*call));
    return check(hipGetLastError(), "the launch");
  });
}

int dry_run(std::uint64_t index, gemmgate_call* call, const gemmgate_tracer* tracer) {
  if (const int status = queue_waiting_work(); status != GEMMGATE_OK) return status;
  return record_work(call->stream, *tracer, [&] {
    const HostTracing tracing(*tracer);
    const int status = size_buffers(index, call);
    if (call->workspace_bytes == 0) call->workspace = nullptr;
    if (call->counters_bytes == 0) call->counters = nullptr;
    return status == GEMMGATE_OK ? launch(index, call) : status;
  });
}

int list_kernels(void (*visit)(void*, const char*), void* context) {
  for (const std::string& name : compiled_kernels()) visit(context, name.c_str());
  return GEMMGATE_OK;
}

gemmgate_plugin describe_plugin() {
  gemmgate_plugin plugin = {};
  plugin.struct_size = sizeof(plugin);
  plugin.abi_version = least_abi_version();
  plugin.backend = backend_info().name;
  plugin.compiler = gemmgate_compiler;
  plugin.sanitized = backend_info().sanitized ? 1 : 0;
  plugin.device = device();
  plugin.last_message = [] { return message().c_str(); };
  plugin.kernel_count = detail::registry().size();
  plugin.kernel = kernel_at;
  plugin.size_buffers = size_buffers;
  plugin.repack = repack;
  plugin.register_scratch = register_scratch;
  plugin.launch = launch;
  plugin.dry_run = dry_run;
  plugin.list_kernels = list_kernels;
  return plugin;
}

}  // namespace

int refuse(std::string message_text, int status) {
  message() = std::move(message_text);
  return status;
}

}  // namespace gemmgate::runtime

__attribute__((visibility("default"))) const gemmgate_plugin* gemmgate_plugin_entry() {
  static const gemmgate_plugin plugin = gemmgate::runtime::describe_plugin();
  return &plugin;
}
