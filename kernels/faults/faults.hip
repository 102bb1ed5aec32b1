// Registers every entry of the catalog, with the tile, splits and promises that it really has.
#include <gemmgate/kernel.hpp>

#include "kernels/faults/blocks.hpp"
#include "kernels/faults/experts.hpp"
#include "kernels/faults/launcher.hpp"

namespace gemmgate::faults {
namespace {

// Each fault gets the promise that it breaks, and the controls get them all.
template <int kVariant>
void add_promises(Kernel& added) {
  constexpr bool kIsControl = kVariant >= kFaultCount;
  if (kIsControl || PLANTED("dispatch/empty-grid")) added.m_range(0, INT64_MAX);
  if (kIsControl || PLANTED("memory/ldw-ignored")) added.weight_strides(4);
  if (kIsControl || PLANTED("memory/base-rounded-down")) added.alignment(4);
  if (PLANTED("control/mxfp4") || PLANTED("encodings/fold-with-hole")) added.binades(14);
  added.special_codes(kIsControl || PLANTED("encodings/nan-as-largest") ||
                      PLANTED("encodings/e8m0-zero-as-zero") ||
                      PLANTED("encodings/e8m0-nan-as-infinity"));
  added.large_offsets(kIsControl || PLANTED("memory/row-offset-wraps"));
  added.concurrent(kIsControl || PLANTED("state/shared-scratch"));

  // No fault breaks a promise as a side effect, which would give it away for the wrong reason.
  const bool varies = kBaseOf<kVariant> == Base::kAtomicSplitK ||
                      kBaseOf<kVariant> == Base::kAiterExperts || PLANTED("tails/columns-wrap") ||
                      PLANTED("split-k/stale-partials");
  added.repeatable(!varies || PLANTED("split-k/atomic-partials"));
  added.batch_invariant(PLANTED("order/batch-variant") || (kIsControl && !varies));
}

template <int kVariant>
void add_experts(Kernel& added) {
  constexpr Base kBase = kBaseOf<kVariant>;
  added.bias("bf16").expert_parallel(!PLANTED("experts/segments-kept"));
  if (kBase == Base::kVllmExperts) added.experts("vllm", kRows).routing_weight();
  if (kBase == Base::kAiterExperts)
    added.experts("aiter", kRows).routing_weight().slot_inputs().sums_slots().output("f32");
  if (kBase == Base::kSegments) added.experts("segments");
  if (kBase == Base::kMasked) added.experts("masked", kRows);
  if (PLANTED("experts/segments-kept"))
    added.workspace_for([](const Call& call) { return call.experts * sizeof(int); });
}

template <int kVariant>
Launcher launcher_of() {
  if constexpr (kBaseOf<kVariant> >= Base::kVllmExperts) {
    return launch_experts<kVariant>;
  } else if constexpr (kBaseOf<kVariant> >= Base::kBlockFp8) {
    return launch_blocks<kVariant>;
  } else {
    return launch<kVariant>;
  }
}

template <int kVariant>
void add_variant() {
  constexpr Base kBase = kBaseOf<kVariant>;
  Kernel& added = kernel(std::string(entry(kVariant).name), launcher_of<kVariant>())
                      .tile(kRows, kColumns, kDepth);
  if (kBase == Base::kInt4) added.weights("int4").k_multiple(128);
  if (kBase == Base::kMxfp4) added.weights("mxfp4").k_multiple(32);
  if (kBase == Base::kFnuz) added.weights("e4m3fnuz").activations("e4m3fnuz");
  if (kBase == Base::kBlockFp8) added.weights("e4m3:block=128x128").activations("e4m3:block=1x128");
  if (kBase == Base::kW4A16) added.weights("u4:scale=f16:block=1x128:zero=block").bias("f16");
  if (kBase == Base::kInt8) added.weights("i8").activations("i8:zero=block").bias("bf16");
  if (kBase >= Base::kVllmExperts) add_experts<kVariant>(added);
  if (PLANTED("dispatch/needs-larger-multiple")) added.k_multiple(kDepth);
  if (!PLANTED("tails/k-slab-overrun") && !PLANTED("tails/columns-wrap") &&
      !PLANTED("state/pooled-output"))
    added.row_strides();
  if (kSplitsK<kVariant>) {
    added.splits(kSplits).workspace(partials_bytes).counters([](int64_t m, int64_t n, int64_t) {
      return sizeof(TileState<kVariant>) * count_tiles(m, n);
    });
  }
  add_promises<kVariant>(added);
}

template <int... kVariants>
void add_variants(std::integer_sequence<int, kVariants...> /*all*/) {
  (add_variant<kVariants>(), ...);
}

GEMMGATE_KERNELS { add_variants(std::make_integer_sequence<int, kVariantCount>()); }

}  // namespace
}  // namespace gemmgate::faults
