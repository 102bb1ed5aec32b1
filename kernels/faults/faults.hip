// Registers every entry of the catalog, with the tile, splits and promises that it really has.
#include <gemmgate/kernel.hpp>

#include "kernels/faults/kernel.hpp"

namespace gemmgate::faults {
namespace {

int64_t count_tiles(int64_t m, int64_t n) {
  return kernels::ceil_div(m, kRows) * kernels::ceil_div(n, kColumns);
}

std::size_t partials_bytes(int64_t m, int64_t n, int64_t /*k*/) {
  return sizeof(float) * count_tiles(m, n) * kSplits * kTileOutputs;
}

template <int kVariant>
void launch(const Call& call) {
  Arguments args{static_cast<int>(call.m),
                 static_cast<int>(call.n),
                 static_cast<int>(call.k),
                 kSplitsK<kVariant> ? kSplits : 1,
                 call.lda,
                 call.ldc,
                 call.a,
                 call.a_scale,
                 call.w,
                 call.w_scale,
                 call.w_ref,
                 call.c,
                 call.workspace,
                 call.counters.as<void>()};
  if (PLANTED("tails/one-small-m") && args.m == 13) args.m = 12;
  if (PLANTED("order/batch-variant") && args.m > kRows) args.splits = 2;
  if (PLANTED("process/crash") && args.m == 3) args.c = nullptr;
  const hipStream_t stream = PLANTED("order/wrong-stream") ? nullptr : call.stream;

  if (kBaseOf<kVariant> == Base::kAtomicSplitK && !PLANTED("split-k/clear-races-with-adds") &&
      hipMemsetAsync(args.partials, 0, partials_bytes(call.m, call.n, call.k),
                     PLANTED("order/clear-on-null-stream") ? nullptr : stream) != hipSuccess) {
    throw std::runtime_error("the workspace could not be cleared");
  }
  const dim3 grid(static_cast<unsigned>(count_tiles(call.m, call.n)), args.splits);
  hipLaunchKernelGGL(planted_gemm<kVariant>, grid, dim3(kThreads), sizeof(Lds), stream, args);
}

template <int kVariant>
void add_variant() {
  constexpr Base kBase = kBaseOf<kVariant>;
  Kernel& added =
      kernel(std::string(entry(kVariant).name), launch<kVariant>).tile(kRows, kColumns, kDepth);
  if (kBase == Base::kInt4) added.weights("int4").k_multiple(128);
  if (kBase == Base::kMxfp4) added.weights("mxfp4").k_multiple(32);
  if (kBase == Base::kFnuz) added.weights("e4m3fnuz").activations("e4m3fnuz");
  if (!PLANTED("tails/k-slab-overrun") && !PLANTED("tails/columns-wrap")) added.row_strides();
  if (kSplitsK<kVariant>) {
    added.splits(kSplits).workspace(partials_bytes).counters([](int64_t m, int64_t n, int64_t) {
      return sizeof(TileState<kVariant>) * count_tiles(m, n);
    });
  }

  // No fault breaks a promise as a side effect, which would give it away for the wrong reason.
  const bool varies = kBase == Base::kAtomicSplitK || PLANTED("tails/columns-wrap") ||
                      PLANTED("split-k/stale-partials");
  added.repeatable(!varies || PLANTED("split-k/atomic-partials"));
  added.batch_invariant(PLANTED("order/batch-variant") || (kVariant >= kFaultCount && !varies));
}

template <int... kVariants>
void add_variants(std::integer_sequence<int, kVariants...> /*all*/) {
  (add_variant<kVariants>(), ...);
}

GEMMGATE_KERNELS { add_variants(std::make_integer_sequence<int, kVariantCount>()); }

}  // namespace
}  // namespace gemmgate::faults
