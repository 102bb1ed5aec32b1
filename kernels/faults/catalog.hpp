// The planted faults: what each does, what a diagnosis should say, and where it can show.
// Plain data with no HIP in it, for the plug-in and for `gemmgate selftest` alike.
#pragma once

#include <string_view>

namespace gemmgate::faults {

/// Flags for where a fault can be relied on to show.
enum Shows : unsigned {
  kOnEmulator = 1,
  kOnGpu = 2,
  kNeedsSanitizer = 4,   ///< On a GPU it changes no value, or only by chance.
  kNeedsHugeOutput = 8,  ///< It takes more than 2^31 outputs.
  kAnywhere = kOnEmulator | kOnGpu,
  kSanitizerOnly = kOnEmulator | kNeedsSanitizer,
};

/// The correct kernel that a fault is planted in. All but the first three have e4m3 weights.
enum class Base { kInt4, kMxfp4, kFnuz, kE4m3, kSplitK, kAtomicSplitK };

struct Planted {
  std::string_view name;  ///< "<kind>/<fault>", which is also the configuration's name.
  Base base;
  std::string_view description;
  std::string_view cause;  ///< Empty for a fault that changes no value.
  unsigned shows = kAnywhere;

  constexpr std::string_view kind() const { return name.substr(0, name.find('/')); }
};

inline constexpr Planted kCatalog[] = {
    {"tails/unguarded-epilogue", Base::kE4m3,
     "the epilogue for full tiles is taken when only the columns are full", "write-out-of-bounds"},
    {"tails/columns-wrap", Base::kE4m3, "columns past N land in the next row", "misplaced-columns"},
    {"tails/k-slab-overrun", Base::kE4m3, "the last slab reads on into the next row", "extra-k"},
    {"tails/k-slab-repeats", Base::kE4m3,
     "the last slab is moved back to end at K, and overlaps the one before", "doubled-k"},
    {"tails/k-tail-dropped", Base::kE4m3, "a partial slab after whole ones is left out",
     "missing-k"},
    {"tails/short-k-dropped", Base::kE4m3, "a K below one slab loses its second step", "missing-k"},
    {"tails/one-small-m", Base::kE4m3, "a batch of 13 rows runs as one of 12", "never-written"},
    {"tails/odd-column-unwritten", Base::kE4m3,
     "outputs are stored in pairs, so an odd N loses its last column", "never-written"},
    {"tails/scales-run-out", Base::kInt4, "the group index wraps after 128 groups", "scale-group"},
    {"tails/last-band-unclamped", Base::kE4m3,
     "blocks walk bands of 8 row tiles, and take the last band to be full", "never-written"},
    {"tails/column-in-16-bits", Base::kE4m3, "a tile's first column is kept in 16 bits",
     "never-written"},

    {"split-k/slices-overlap", Base::kSplitK,
     "slices start at even shares but have the rounded-up length", "doubled-k"},
    {"split-k/slices-leave-gap", Base::kSplitK,
     "slices have the rounded-down length, and nobody takes the rest", "missing-k"},
    {"split-k/empty-split-added", Base::kSplitK,
     "a split with no slab writes no partial, but its partial is added", "unwritten-workspace"},
    {"split-k/counter-not-reset", Base::kSplitK, "the last block leaves the counter as it is",
     "counter-not-reset"},
    {"split-k/clear-races-with-adds", Base::kAtomicSplitK,
     "the first split clears the sums while the others add to them", "race"},
    {"split-k/output-not-cleared", Base::kSplitK,
     "the result is added to an output that is taken to be zero", "dirty-output"},
    {"split-k/bf16-partials", Base::kSplitK, "partial sums are rounded to bf16", "narrow-partials"},
    {"split-k/atomic-partials", Base::kAtomicSplitK,
     "partial sums are added atomically, though the same bits are promised on every run",
     "not-repeatable", kOnEmulator},
    {"split-k/stale-partials", Base::kSplitK,
     "of two alternating buffers, the one that the previous launch filled is added up", "stale"},
    {"split-k/missing-fence", Base::kSplitK, "no fence orders the partial sums and the counter", "",
     kSanitizerOnly},

    {"scales/wrong-row", Base::kE4m3, "token scales are indexed by the row within the tile",
     "scale-row"},
    {"scales/wrong-column", Base::kE4m3, "neighbouring columns swap scales", "scale-column"},
    {"scales/wrong-group", Base::kInt4, "each group but the first gets the scale before its own",
     "scale-group"},
    {"scales/transposed", Base::kMxfp4, "block scales are read as [N][K/32]", "scale-transposed"},
    {"scales/unsigned", Base::kInt4, "group scales lose their sign", "scale-unsigned"},
    {"scales/group-scale-in-bf16", Base::kInt4, "group scales are rounded to bf16",
     "scale-narrowed"},
    {"scales/token-scale-in-bf16", Base::kE4m3, "token scales are rounded to bf16",
     "scale-narrowed"},
    {"scales/tiny-flushed", Base::kInt4, "subnormal group scales become zero", "scale-flushed"},
    {"scales/sum-in-f16", Base::kE4m3, "the sum passes through f16 before it is scaled",
     "f16-overflow"},
    {"scales/constant-gain", Base::kE4m3, "every output is too large by one part in 448", "gain"},

    {"encodings/int4-nibbles-swapped", Base::kInt4, "even k is read from the high nibble",
     "swapped-nibbles"},
    {"encodings/mxfp4-nibbles-swapped", Base::kMxfp4, "even k is read from the high nibble",
     "swapped-nibbles"},
    {"encodings/zero-point", Base::kInt4, "the zero point is 7", "zero-point"},
    {"encodings/sign-mask-crosses-bytes", Base::kMxfp4,
     "within a word, an even k takes its sign from the byte before", "sign-mask"},
    {"encodings/fnuz-read-as-ocp", Base::kFnuz, "both e4m3fnuz operands are read as OCP e4m3",
     "fnuz"},
    {"encodings/ocp-read-as-fnuz", Base::kE4m3, "both e4m3 operands are read as e4m3fnuz", "fnuz"},
    {"encodings/negative-zero-is-nan", Base::kE4m3, "code 0x80 is read as NaN",
     "negative-zero-nan"},
    {"encodings/subnormals-flushed", Base::kE4m3, "subnormal e4m3 codes are read as zero",
     "flushed-subnormals"},
    {"encodings/fold-flushes-early", Base::kMxfp4,
     "blocks more than 5 binades below the column's largest become zero", "fold"},
    {"encodings/fold-with-hole", Base::kMxfp4,
     "a fold that keeps 14 binades has zeros in its table for 10 and 11", "fold"},
    {"encodings/one-row-flushes", Base::kE4m3,
     "a batch of one row reads subnormal activations as zero", "flushed-subnormals"},
    {"encodings/nan-as-largest", Base::kE4m3, "code 0xFF is read as -448", "nan-lost"},
    {"encodings/e8m0-zero-as-zero", Base::kMxfp4, "scale byte 0 is read as zero", "scale-flushed"},
    {"encodings/e8m0-nan-as-infinity", Base::kMxfp4, "scale byte 255 is read as infinity",
     "nan-lost"},

    {"rounding/truncated", Base::kE4m3, "outputs are truncated to bf16", "truncation"},
    {"rounding/rounded-twice", Base::kE4m3, "outputs are rounded before the token scale, and after",
     "double-rounding"},
    {"rounding/ties-away", Base::kE4m3, "ties round away from zero", "tie-rule"},
    {"rounding/clamped-to-f16", Base::kE4m3, "bf16 outputs are clamped to the range of f16",
     "clamped-output"},
    {"rounding/narrow-accumulator", Base::kE4m3,
     "the accumulator keeps 14 bits, though f32 is declared", "narrow-accumulator"},

    {"memory/weights-past-end", Base::kE4m3,
     "the last slab reads weights past K, and multiplies them by zero", "read-past-end"},
    {"memory/activations-past-end", Base::kMxfp4,
     "the last slab reads activations past K, and multiplies them by zero", "read-past-end"},
    {"memory/scales-past-end", Base::kMxfp4,
     "the last slab reads block scales past K, and multiplies them by zero", "read-past-end"},
    {"memory/row-past-m", Base::kE4m3, "the row guard lets row M through", "write-out-of-bounds"},
    {"memory/input-written", Base::kE4m3, "activations of -0 are replaced by +0 in place",
     "input-written"},
    {"memory/lda-ignored", Base::kE4m3, "activation rows are taken to be dense", "stride-ignored"},
    {"memory/ldc-ignored", Base::kE4m3, "output rows are taken to be dense", "stride-ignored"},
    {"memory/ldw-ignored", Base::kE4m3, "weight rows are taken to be dense", "stride-ignored"},
    {"memory/base-rounded-down", Base::kE4m3, "the address of the weights loses its low four bits",
     "alignment"},
    {"memory/prefetch-past-end", Base::kE4m3,
     "the weights of the next tile are read and never used, after the last tile too",
     "read-past-end"},
    {"memory/row-offset-wraps", Base::kE4m3, "the offset of an activation row has 32 bits",
     "offset-wraps"},
    {"memory/offset-wraps", Base::kE4m3, "an output's byte offset has 32 bits", "offset-wraps",
     kOnGpu | kNeedsHugeOutput},
    {"memory/discarded-global-read", Base::kE4m3, "token scales past M are read and never used", "",
     kSanitizerOnly},
    {"memory/discarded-lds-read", Base::kE4m3, "a read ahead passes the end of LDS and is not used",
     "", kSanitizerOnly},
    {"memory/unwritten-lds", Base::kE4m3,
     "LDS past K is multiplied by zero weights, though nothing wrote it", "uninitialized",
     kSanitizerOnly},

    {"order/no-barrier-before-read", Base::kE4m3, "a slab is read before all of it is in LDS",
     "race", kOnEmulator},
    {"order/no-barrier-before-write", Base::kE4m3, "a slab is overwritten while a wave reads it",
     "race", kOnEmulator},
    {"order/wrong-stream", Base::kE4m3, "the launch goes to the null stream", "wrong-stream"},
    {"order/clear-on-null-stream", Base::kAtomicSplitK,
     "the workspace is cleared on the null stream", "wrong-stream"},
    {"order/batch-variant", Base::kSplitK,
     "the split count depends on M, though a row's bits are promised not to", "batch-variant"},

    {"dispatch/aligned-fast-path", Base::kE4m3,
     "the kernel for a K that 256 divides ends one slab early", "missing-k"},
    {"dispatch/aligned-device-branch", Base::kE4m3,
     "one kernel serves all K, and its branch for a K that 256 divides starts one slab late",
     "missing-k"},
    {"dispatch/needs-larger-multiple", Base::kE4m3,
     "the kernel for few rows and a long K takes slabs in pairs, and K is checked for one",
     "missing-k"},
    {"dispatch/tuned-entry", Base::kSplitK,
     "one row of a tuning table has a split count that does not divide its slabs", "missing-k"},
    {"dispatch/compute-units", Base::kE4m3,
     "tiles are dealt to compute units with a mask, as if their count were a power of two",
     "compute-units", kOnEmulator},
    {"dispatch/empty-grid", Base::kE4m3, "M = 0 launches a grid of no blocks", "empty-batch"},

    {"state/plan-without-m", Base::kE4m3, "the grid is kept by N and K, although it depends on M",
     "kept-state"},
    {"state/weights-by-address", Base::kE4m3,
     "a copy of the weights is kept for as long as their address and size stay", "cached-operand"},
    {"state/epoch-on-host", Base::kSplitK,
     "the last ticket is counted on the host, so a replayed graph waits for an old one",
     "graph-replay"},
    {"state/shared-scratch", Base::kSplitK,
     "all streams share one buffer for partial sums, though calls may overlap", "shared-scratch",
     kOnEmulator},
    {"state/pooled-output", Base::kE4m3,
     "a batch of 13 rows runs as one of 12, in a pooled buffer that is then copied out", "stale"},

    {"process/crash", Base::kE4m3, "a batch of 3 rows stores through a null pointer", "crash"},
    {"process/endless-spin", Base::kSplitK,
     "with a batch of 7 rows, a block waits for a split too many", "hang"},
};

/// The same kernels with no fault, and with every promise. The gate must pass them.
inline constexpr Planted kControls[] = {
    {"control/e4m3", Base::kE4m3, "e4m3 weights, with tiles dealt to compute units", "", 0},
    {"control/int4", Base::kInt4, "INT4 weights", "", 0},
    {"control/mxfp4", Base::kMxfp4, "MXFP4 weights", "", 0},
    {"control/split-k", Base::kSplitK, "partial sums added in a fixed order", "", 0},
    {"control/atomic-split-k", Base::kAtomicSplitK,
     "partial sums added atomically, with a tuning table and no promise of the same bits", "", 0},
};

}  // namespace gemmgate::faults
