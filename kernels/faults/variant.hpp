// One entry of the catalog as a template argument, and the shape of the kernel that carries it.
#pragma once

#include <iterator>

#include "kernels/device/wave.hpp"
#include "kernels/faults/catalog.hpp"

namespace gemmgate::faults {

// Small tiles keep the emulator quick, and put every edge within reach of a small vector.
constexpr int kRows = 16, kColumns = 32, kDepth = 64;
/// A missing barrier shows only between waves, so a block has two of them, whatever their size.
constexpr int kWaves = kColumns / kernels::kFragment;
constexpr int kThreads = kWaves * kernels::kWaveSize;  ///< For device code only.
constexpr int kSplits = 4;

constexpr int kFaultCount = std::size(kCatalog);
constexpr int kVariantCount = kFaultCount + std::size(kControls);

/// Variants number the faults, and then the controls.
constexpr const Planted& entry(int variant) {
  return variant < kFaultCount ? kCatalog[variant] : kControls[variant - kFaultCount];
}

/// A name that is not in the catalog reads past its end, and so does not compile.
constexpr int index_of(std::string_view name) {
  int index = 0;
  while (entry(index).name != name) ++index;
  return index;
}

template <int kVariant>
constexpr Base kBaseOf = entry(kVariant).base;

template <int kVariant>
constexpr bool kSplitsK =
    kBaseOf<kVariant> == Base::kSplitK || kBaseOf<kVariant> == Base::kAtomicSplitK;

/// Whether the kernel being compiled, kVariant, has the fault of this name.
#define PLANTED(name) (std::integral_constant<int, index_of(name)>::value == kVariant)

/// Whether each compute unit gets a run of neighbouring tiles.
template <int kVariant>
constexpr bool kDealsTiles = PLANTED("dispatch/compute-units") || PLANTED("control/e4m3");

struct Arguments {
  int m, n, k, splits;
  std::int64_t lda, ldc, ldw;
  std::uint8_t* a;
  const float* a_scale;
  const std::uint8_t *w, *w_scale, *w_ref;
  std::uint16_t* c;
  float* partials;
  void* counters;
  int compute_units;     ///< only if kDealsTiles
  unsigned last_ticket;  ///< the one that the last split of a tile draws
};

/// A block's first output, and its slice of K in slabs.
struct Share {
  int tile, split, row, column, first_slab, end_slab;
};

GEMMGATE_DEVICE float bf16_to_float(std::uint16_t bits) {
  return kernels::bit_cast<float>(std::uint32_t{bits} << 16);
}

GEMMGATE_DEVICE float through_bf16(float value) {
  return bf16_to_float(kernels::float_to_bf16(value));
}

}  // namespace gemmgate::faults
