// Registers the kernel as prefill and decode configurations, with all that they promise.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/families.hpp"
#include "kernels/gemm/gemm.hpp"

namespace gemmgate::kernels {

inline std::string type_name(Output output) { return output == Output::kF16 ? "f16" : "bf16"; }

/// Such as "int4/decode/split4" or "mxfp4-folded/decode/split4/fragment".
inline std::string full_name(const Family& family, const std::string& configuration,
                             Output output) {
  return family.name + "/" + configuration + (family.layout.empty() ? "" : "/" + family.layout) +
         (output == family.usual_output ? "" : "/" + type_name(output));
}

/// The order of every sum depends on K alone, so no configuration's bits depend on the batch.
inline Kernel& declare(const Family& family, const std::string& configuration,
                       const Options& options, Launcher launcher) {
  return kernel(full_name(family, configuration, options.output), std::move(launcher))
      .weights(family.weights)
      .activations(family.activations)
      .bias(family.bias)
      .layout(family.layout)
      .output(type_name(options.output))
      .n_multiple(family.n_multiple)
      .k_multiple(family.k_multiple)
      .m_range(0, INT64_MAX)
      .row_strides(1)
      .weight_strides(family.weight_stride)
      .alignment(sizeof(float))
      .binades(family.binades)
      .special_codes()
      .large_offsets()
      .concurrent()
      .batch_invariant();
}

template <template <class> class Format, class Config>
void add_tiled(const Family& family, const std::string& configuration, const Options& options) {
  declare(family, configuration, options, [options](const Call& call) {
    launch_gemm<Format, Config>(call, options);
  }).tile(Config::kRows, Config::kColumns, Config::kDepth);
}

template <class Config>
std::string prefill_name(const std::string& variant) {
  return "prefill/" + std::to_string(Config::kRows) + "x" + std::to_string(Config::kColumns) + "/" +
         variant;
}

template <template <class> class Format, class Config>
void add_prefill(const Family& family, Stores stores, Output output = Output::kBf16) {
  const std::string name = prefill_name<Config>(stores == Stores::kFast ? "fast" : "predicated");
  add_tiled<Format, Config>(family, name, {output, stores});
}

/// Decode runs the first of Config<kFragments>... that has rows enough for the batch.
template <template <class> class Format, template <int> class Config, int... kFragments>
void add_decode(const Family& family, int splits, Output output = Output::kBf16) {
  const Options options{output, Stores::kPredicated, splits};
  const auto launcher = [options](const Call& call) {
    const bool launched = ((call.m <= kFragments * kFragment &&
                            (launch_gemm<Format, Config<kFragments>>(call, options), true)) ||
                           ...);
    if (!launched) Call::decline("M is past the decode band");
  };

  constexpr int kColumns = Config<1>::kColumns, kDepth = Config<1>::kDepth;
  static_assert(((Config<kFragments>::kColumns == kColumns) && ...));
  static_assert(((Config<kFragments>::kDepth == kDepth) && ...), "batch invariance");
  std::vector<int64_t> switches{kFragments * kFragment...};
  const int64_t most_rows = switches.back();
  switches.pop_back();

  Kernel& decode = declare(family, "decode/split" + std::to_string(splits), options, launcher)
                       .m_range(0, most_rows)
                       .m_switches(switches)
                       .tile(kFragment, kColumns, kDepth)
                       .splits(splits);
  if (splits == 1) return;
  decode
      .alignment(kChunkBytes)  // of the partial sums
      .workspace([=](int64_t m, int64_t n, int64_t /*k*/) {
        const auto next = std::lower_bound(switches.begin(), switches.end(), m);
        const int64_t rows = next == switches.end() ? most_rows : *next;
        return sizeof(float) * splits * rows * ceil_div(n, kColumns) * kColumns;
      })
      .counters([](int64_t /*m*/, int64_t n, int64_t /*k*/) {
        return sizeof(unsigned) * ceil_div(n, kColumns);
      });
}

}  // namespace gemmgate::kernels
