// Registers kernel configurations with gemmgate. C++17; docs/plugins.md is the guide.
//
//   GEMMGATE_KERNEL("prefill/tn2", prefill<2>).weights("int4").tile(256, 64, 128);
//
// Kernel headers define short macros (M, TM, BK, PAD), so no name here is short and upper-case.
#pragma once

#include <gemmgate/abi.h>
#include <hip/hip_runtime.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gemmgate {

/// An address that converts to any pointer type, and to an integer on request.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(void* memory) : memory_(memory) {}

  template <class Element>
  __host__ __device__ operator Element*() const {
    return static_cast<Element*>(memory_);
  }
  template <class Integer,
            std::enable_if_t<std::is_integral_v<Integer> && sizeof(Integer) == 8, int> = 0>
  __host__ __device__ explicit operator Integer() const {
    return static_cast<Integer>(address());
  }
  __host__ __device__ explicit operator bool() const { return memory_ != nullptr; }

  template <class Element>
  __host__ __device__ Element* as() const {
    return static_cast<Element*>(memory_);
  }
  __host__ __device__ std::uintptr_t address() const {
    return reinterpret_cast<std::uintptr_t>(memory_);
  }

 private:
  void* memory_ = nullptr;
};

/// Thrown by Call::decline.
struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The arguments of one launch: c[m][n] = bias[n] + sum over k of activation[m][k] * weight[n][k].
/// docs/formats.md has the buffers of each format. One that the formats lack is null.
struct Call {
  std::int64_t m = 0, n = 0, k = 0;
  std::int64_t lda = 0, ldc = 0;  ///< Row strides in elements: k and n, unless row_strides().
  Buffer a, a_scale, w, w_scale, w_ref, c;
  Buffer workspace;  ///< Poisoned before every launch.
  Buffer counters;   ///< Zeroed once; the kernel must leave them fit for its next launch.
  std::size_t workspace_bytes = 0, counters_bytes = 0;
  hipStream_t stream = nullptr;
  std::int64_t ldw = 0;  ///< Bytes from one row of w to the next: dense, unless weight_strides().
  Buffer a_zero, a_offset, a_global, w_zero, w_offset, w_global, bias;

  // With experts, m counts tokens. docs/experts.md says which of these each layout has.
  std::int64_t experts = 0, top_k = 0;
  std::int64_t padded_rows = 0;  ///< What the layout pads its list of slots, or its rows, to.
  Buffer group_ends, topk_ids, topk_weights, sorted_ids, sorted_weights, expert_ids, row_counts;

  /// Skips this shape. The report gives the reason.
  [[noreturn]] static void decline(const std::string& reason) { throw Declined(reason); }
};

using Launcher = std::function<void(const Call&)>;
using SizeFunction = std::function<std::size_t(std::int64_t, std::int64_t, std::int64_t)>;
/// The same from a Call that has its sizes, and perhaps no buffers.
using CallSizeFunction = std::function<std::size_t(const Call&)>;
/// Takes a Call whose operands are in host memory, and returns one operand's new bytes.
using Repacker = std::function<std::vector<std::uint8_t>(const Call&)>;

namespace detail {

struct Extent {
  std::int64_t lowest = 1, highest = INT64_MAX, multiple = 1, tile = 0;
  std::vector<std::int64_t> switches;
};

struct Declaration {
  std::string name, weights = "e4m3", activations, layout, output, accumulator = "f32", bias;
  Extent m, n, k;
  std::int64_t splits = 1, stride_multiple = 0, weight_stride_multiple = 0, alignment = 0,
               binades = 0, code_offset = 0;
  bool repeatable = true, batch_invariant = false, default_stream = false;
  bool special_codes = false, large_offsets = false, concurrent = false, rounds_before_bias = false;
  double tolerance = 0;
  std::vector<std::string> environment;
  Launcher launch, register_scratch;
  CallSizeFunction workspace, counters;
  std::string routing;
  std::int64_t routing_tile = 0;
  Extent experts, top_k;
  bool routing_weight = false, sums_slots = false, slot_inputs = false, expert_parallel = false;
  Repacker repack[GEMMGATE_OPERAND_END];
};

}  // namespace detail

/// The settings of one configuration. Each returns the configuration, so that they chain.
class Kernel {
 public:
  Kernel(std::string name, Launcher launch) {
    declared_.name = std::move(name);
    declared_.launch = std::move(launch);
  }

  // What it computes.
  Kernel& weights(std::string format) { return set(declared_.weights, std::move(format)); }
  Kernel& activations(std::string format) { return set(declared_.activations, std::move(format)); }
  /// It adds `call.bias`, which has this type.
  Kernel& bias(std::string type) { return set(declared_.bias, std::move(type)); }
  Kernel& output(std::string type) { return set(declared_.output, std::move(type)); }
  Kernel& accumulator(std::string kind) { return set(declared_.accumulator, std::move(kind)); }
  /// It may round the sum to the output's type before it adds the bias.
  Kernel& rounds_before_bias(bool rounds = true) {
    return set(declared_.rounds_before_bias, rounds);
  }
  /// It may sum a * (offset + code), and subtract what the offset added afterwards.
  Kernel& code_offset(std::int64_t offset) { return set(declared_.code_offset, offset); }
  /// For a kernel that is lossy on purpose: the relative error to accept.
  Kernel& tolerance(double relative) { return set(declared_.tolerance, relative); }
  /// For a kernel that folds MXFP4 scales: it is exact on blocks whose scale is at most this many
  /// binades below the largest of their column.
  Kernel& binades(std::int64_t kept) { return set(declared_.binades, kept); }

  // Its experts.
  /// It is a grouped GEMM, and takes its routing in this layout, padded to tiles of so many rows.
  Kernel& experts(std::string layout, std::int64_t tile_rows = 0) {
    declared_.routing = std::move(layout);
    return set(declared_.routing_tile, tile_rows);
  }
  /// It multiplies each slot's result, with its bias, by the slot's routing weight.
  Kernel& routing_weight(bool applies = true) { return set(declared_.routing_weight, applies); }
  /// It adds up the slots of each token, so that c has a row for each token.
  Kernel& sums_slots(bool sums = true) { return set(declared_.sums_slots, sums); }
  /// `a` has a row for each slot, as in the second GEMM of an expert.
  Kernel& slot_inputs(bool has = true) { return set(declared_.slot_inputs, has); }
  /// It takes slots whose experts are on other ranks.
  Kernel& expert_parallel(bool takes = true) { return set(declared_.expert_parallel, takes); }
  Kernel& expert_range(std::int64_t low, std::int64_t high) {
    return range(declared_.experts, low, high);
  }
  Kernel& top_k_range(std::int64_t low, std::int64_t high) {
    return range(declared_.top_k, low, high);
  }

  // The shapes that it takes. Ranges include both ends. An M from 0 promises that M = 0 does
  // nothing, and leaves no error.
  Kernel& m_range(std::int64_t low, std::int64_t high) { return range(declared_.m, low, high); }
  Kernel& n_range(std::int64_t low, std::int64_t high) { return range(declared_.n, low, high); }
  Kernel& k_range(std::int64_t low, std::int64_t high) { return range(declared_.k, low, high); }
  Kernel& m_multiple(std::int64_t step) { return set(declared_.m.multiple, step); }
  Kernel& n_multiple(std::int64_t step) { return set(declared_.n.multiple, step); }
  Kernel& k_multiple(std::int64_t step) { return set(declared_.k.multiple, step); }

  // Where its edges are.
  Kernel& tile(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
    declared_.m.tile = rows;
    declared_.n.tile = columns;
    return set(declared_.k.tile, depth);
  }
  Kernel& splits(std::int64_t count) { return set(declared_.splits, count); }
  /// Sizes at which its code changes course. Each is tested with both of its neighbours. The gate
  /// finds those of host code by itself.
  Kernel& m_switches(std::vector<std::int64_t> at) {
    return set(declared_.m.switches, std::move(at));
  }
  Kernel& n_switches(std::vector<std::int64_t> at) {
    return set(declared_.n.switches, std::move(at));
  }
  Kernel& k_switches(std::vector<std::int64_t> at) {
    return set(declared_.k.switches, std::move(at));
  }

  // What it promises.
  /// It honours any lda and ldc that are multiples of `multiple` elements.
  Kernel& row_strides(std::int64_t multiple = 16) {
    return set(declared_.stride_multiple, multiple);
  }
  /// It honours any ldw that is a multiple of `bytes`.
  Kernel& weight_strides(std::int64_t bytes = 16) {
    return set(declared_.weight_stride_multiple, bytes);
  }
  /// Its buffers may start at any multiple of `bytes`.
  Kernel& alignment(std::int64_t bytes) { return set(declared_.alignment, bytes); }
  /// It decodes NaN codes, and E8M0 0 and 255, as docs/formats.md says.
  Kernel& special_codes(bool promised = true) { return set(declared_.special_codes, promised); }
  /// Offsets past 32 bits work.
  Kernel& large_offsets(bool promised = true) { return set(declared_.large_offsets, promised); }
  /// Calls on different streams, with their own workspace and counters, may overlap.
  Kernel& concurrent(bool promised = true) { return set(declared_.concurrent, promised); }
  Kernel& repeatable(bool promised = true) { return set(declared_.repeatable, promised); }
  Kernel& batch_invariant(bool promised = true) { return set(declared_.batch_invariant, promised); }

  // What it needs. Sizes are in bytes, as functions of (m, n, k).
  Kernel& workspace(SizeFunction bytes) { return workspace_for(of_call(std::move(bytes))); }
  Kernel& counters(SizeFunction bytes) { return counters_for(of_call(std::move(bytes))); }
  /// The same for sizes that depend on more, such as the number of experts.
  Kernel& workspace_for(CallSizeFunction bytes) {
    return set(declared_.workspace, std::move(bytes));
  }
  Kernel& counters_for(CallSizeFunction bytes) { return set(declared_.counters, std::move(bytes)); }
  /// A workspace and counters for all shapes, handed to `enrol` once per process.
  Kernel& scratch(std::size_t workspace_bytes, std::size_t counters_bytes, Launcher enrol) {
    workspace([=](std::int64_t, std::int64_t, std::int64_t) { return workspace_bytes; });
    counters([=](std::int64_t, std::int64_t, std::int64_t) { return counters_bytes; });
    return set(declared_.register_scratch, std::move(enrol));
  }
  /// For a launcher that takes no stream. `call.stream` is then the null stream.
  Kernel& default_stream() { return set(declared_.default_stream, true); }
  /// Runs this configuration in a process that started with the variable set.
  Kernel& env(const std::string& variable, const std::string& value) {
    declared_.environment.push_back(variable + "=" + value);
    return *this;
  }

  // How it wants its operands.
  Kernel& layout(std::string name) { return set(declared_.layout, std::move(name)); }
  Kernel& repack_a(Repacker how) { return repack(GEMMGATE_OPERAND_A, std::move(how)); }
  Kernel& repack_a_scale(Repacker how) { return repack(GEMMGATE_OPERAND_A_SCALE, std::move(how)); }
  Kernel& repack_w(Repacker how) { return repack(GEMMGATE_OPERAND_W, std::move(how)); }
  Kernel& repack_w_scale(Repacker how) { return repack(GEMMGATE_OPERAND_W_SCALE, std::move(how)); }
  Kernel& repack_w_ref(Repacker how) { return repack(GEMMGATE_OPERAND_W_REF, std::move(how)); }
  Kernel& repack_a_zero(Repacker how) { return repack(GEMMGATE_OPERAND_A_ZERO, std::move(how)); }
  Kernel& repack_a_offset(Repacker how) {
    return repack(GEMMGATE_OPERAND_A_OFFSET, std::move(how));
  }
  Kernel& repack_w_zero(Repacker how) { return repack(GEMMGATE_OPERAND_W_ZERO, std::move(how)); }
  Kernel& repack_w_offset(Repacker how) {
    return repack(GEMMGATE_OPERAND_W_OFFSET, std::move(how));
  }
  Kernel& repack_bias(Repacker how) { return repack(GEMMGATE_OPERAND_BIAS, std::move(how)); }

  const detail::Declaration& declaration() const { return declared_; }

 private:
  static CallSizeFunction of_call(SizeFunction bytes) {
    if (!bytes) return nullptr;
    return [bytes = std::move(bytes)](const Call& call) { return bytes(call.m, call.n, call.k); };
  }
  template <class Field, class Value>
  Kernel& set(Field& field, Value&& value) {
    field = std::forward<Value>(value);
    return *this;
  }
  Kernel& range(detail::Extent& extent, std::int64_t low, std::int64_t high) {
    extent.lowest = low;
    return set(extent.highest, high);
  }
  Kernel& repack(int operand, Repacker how) {
    return set(declared_.repack[operand], std::move(how));
  }

  detail::Declaration declared_;
};

namespace detail {

// Hidden, so that two plug-ins in one process never share it.
__attribute__((visibility("hidden"))) inline std::deque<Kernel>& registry() {
  static std::deque<Kernel> kernels;
  return kernels;
}

}  // namespace detail

/// Registers a configuration. Call it inside GEMMGATE_KERNELS.
inline Kernel& kernel(std::string name, Launcher launch) {
  return detail::registry().emplace_back(std::move(name), std::move(launch));
}

/// Calls `body` once for each value, which it gets as a compile-time constant.
template <auto... kValues, class Body>
void sweep(Body body) {
  (body(std::integral_constant<decltype(kValues), kValues>{}), ...);
}

}  // namespace gemmgate

#define GEMMGATE_PASTE_TOKENS(left, right) left##right
#define GEMMGATE_PASTE(left, right) GEMMGATE_PASTE_TOKENS(left, right)

/// Registers one configuration at namespace scope: GEMMGATE_KERNEL(name, launcher).settings();
#define GEMMGATE_KERNEL(name, ...)                                  \
  [[maybe_unused]] static const ::gemmgate::Kernel& GEMMGATE_PASTE( \
      gemmgate_kernel_, __COUNTER__) = ::gemmgate::kernel(name, __VA_ARGS__)

/// Starts a block that runs when the plug-in loads: GEMMGATE_KERNELS { gemmgate::kernel(...); }
#define GEMMGATE_KERNELS GEMMGATE_KERNELS_NAMED(GEMMGATE_PASTE(gemmgate_kernels_, __COUNTER__))
#define GEMMGATE_KERNELS_NAMED(function)                                                  \
  static void function();                                                                 \
  [[maybe_unused]] static const bool GEMMGATE_PASTE(function, _ran) = (function(), true); \
  static void function()
