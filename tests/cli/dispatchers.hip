// Dispatchers that declare none of their switches, around the bundled kernel. It builds for every
// back end.
#include <array>
#include <csignal>
#include <map>
#include <unordered_map>
#include <vector>

#include "kernels/formats/plain.hpp"
#include "kernels/gemm/gemm.hpp"

namespace gemmgate::kernels {
namespace {

template <int kHeight, int kWidth, int kSlab>
struct Prefill : DefaultConfig {
  static constexpr int kRows = kHeight, kColumns = kWidth, kDepth = kSlab, kStages = 2;
  static constexpr bool kUnrolled = false;
};

template <int kHeight, int kSlab>
struct Decode : Prefill<kHeight, 64, kSlab> {
  static constexpr int kWavesDown = 1, kWavesAcross = 4;
  static constexpr bool kSplitsK = true;
};

constexpr int kMostDecodeRows = 64;

template <class Config>
void run(const Call& call, int splits = 1) {
  launch_gemm<E4m3, Config>(call, {Output::kBf16, Stores::kFast, splits});
}

// ---- Fifteen kernels, chosen as a production library would choose them

template <int kRows>
void decode(const Call& call) {
  const int splits = call.n > 9856 ? 1 : (call.k >= 6144 ? kMostSplits : 2);
  call.k % 256 == 0 ? run<Decode<kRows, 256>>(call, splits) : run<Decode<kRows, 128>>(call, splits);
}

void fifteen(const Call& call) {
  if (call.m <= 16) return decode<16>(call);
  if (call.m <= 32) return decode<32>(call);
  if (call.m <= 48) return decode<48>(call);
  if (call.m <= kMostDecodeRows) return decode<64>(call);
  if (call.n == 2112 && call.k == 7168) return run<Prefill<32, 128, 256>>(call);  // tuned
  if (call.n < 200) return run<Prefill<128, 32, 128>>(call);
  if (call.m >= 2048) {
    return call.n % 256 == 0 ? run<Prefill<128, 128, 256>>(call)
                             : run<Prefill<128, 128, 128>>(call);
  }
  if (call.k > 3 * call.n) return run<Prefill<64, 64, 256>>(call);
  if (call.m * call.n > 1000000) return run<Prefill<64, 128, 128>>(call);
  run<Prefill<64, 64, 128>>(call);
}

size_t partial_bytes(int64_t m, int64_t n, int64_t /*k*/) {
  const int64_t columns = ceil_div(n, 64) * 64;
  return m > kMostDecodeRows ? 0 : sizeof(float) * kMostSplits * kMostDecodeRows * columns;
}

size_t counter_bytes(int64_t /*m*/, int64_t n, int64_t /*k*/) {
  return sizeof(unsigned) * ceil_div(n, 64);
}

GEMMGATE_KERNEL("fifteen", fifteen).k_multiple(64).workspace(partial_bytes).counters(counter_bytes);

// ---- Launchers with one wrong branch. It launches the same kernel, on the same grid.

void right(const Call& call) { run<Prefill<64, 64, 128>>(call); }

void run_without_last(Call call, int64_t dropped) {
  call.k -= dropped;
  right(call);
}

struct TunedRow {
  int n, k;
  int dropped;
};
const std::vector<TunedRow> kTuned{{576, 7168, 0}, {1280, 832, 0}, {1096, 2368, 64}, {96, 4160, 0}};

void array_table(const Call& call) {
  for (const TunedRow& row : kTuned) {
    if (call.n == row.n && call.k == row.k) return run_without_last(call, row.dropped);
  }
  right(call);
}

template <class Table>
void keyed_table(const Call& call) {
  static const Table kTable = [] {
    Table table;
    for (const TunedRow& row : kTuned) table[int64_t{row.k} << 32 | row.n] = row.dropped;
    return table;
  }();
  const auto row = kTable.find(call.k << 32 | call.n);
  run_without_last(call, row != kTable.end() ? row->second : 0);
}

// Keyed by M too, with a weak hash, and with a second lookup at the next power of two.
void padded_table(const Call& call) {
  using Key = std::array<int, 3>;
  struct Hash {
    size_t operator()(const Key& key) const { return key[0] ^ key[1] ^ key[2]; }
  };
  static const auto kTable = [] {
    std::unordered_map<Key, int, Hash> table;
    for (const TunedRow& row : kTuned) {
      for (int m = 1; m <= 16; m *= 2) table[{m, row.n, row.k}] = m == 4 ? row.dropped : 0;
    }
    return table;
  }();
  Key key{static_cast<int>(call.m), static_cast<int>(call.n), static_cast<int>(call.k)};
  auto row = kTable.find(key);
  while (row == kTable.end() && (key[0] & (key[0] - 1)) != 0) {
    key[0] += key[0] & -key[0];
    row = kTable.find(key);
  }
  run_without_last(call, row != kTable.end() ? row->second : 0);
}

void wait_for_scale(const Call& call) {
  float scale = 0;
  static_cast<void>(
      hipMemcpyAsync(&scale, call.a_scale, sizeof scale, hipMemcpyDeviceToHost, call.stream));
  static_cast<void>(hipStreamSynchronize(call.stream));
}

GEMMGATE_KERNELS {
  const auto add = [](const char* name, Launcher launcher) -> Kernel& {
    return kernel(name, std::move(launcher)).k_multiple(64);
  };
  add("table/array", array_table);
  add("table/map", keyed_table<std::map<int64_t, int>>);
  add("table/hash", keyed_table<std::unordered_map<int64_t, int>>);
  add("table/padded", padded_table);
  add("table/cached", [](const Call& call) {
    static std::map<std::array<int64_t, 3>, int> dropped;
    const auto [known, is_new] = dropped.try_emplace({call.m, call.n, call.k}, 0);
    for (size_t i = 0; is_new && i < kTuned.size(); ++i) {
      if (call.n == kTuned[i].n && call.k == kTuned[i].k) known->second = kTuned[i].dropped;
    }
    run_without_last(call, known->second);
  });
  add("by-m/hash", [](const Call& call) {
    static const std::unordered_map<int64_t, int> kDropped{{72, 0}, {203, 64}, {320, 0}};
    const auto row = kDropped.find(call.m);
    run_without_last(call, row != kDropped.end() && call.k > 64 ? row->second : 0);
  });
  add("by-m/log2", [](const Call& call) {
    static const std::vector<int> kDropped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 64, 0, 0, 0, 0};
    run_without_last(call, kDropped[(63 - __builtin_clzll(call.m)) % 16]);
  }).k_range(128, 65536);
  add("cell", [](const Call& call) {
    run_without_last(call, call.m > 48 && call.m <= 56 && call.n > 5000 && call.k > 64 ? 64 : 0);
  });
  add("straight", [](const Call& call) {
    const int holds = static_cast<int>(call.m > 32) * static_cast<int>(call.m <= 40) *
                      static_cast<int>(call.n % 128 == 0) * static_cast<int>(call.k > 2000);
    run_without_last(call, int64_t{64} * holds);
  });
  add("aligned", [](const Call& call) {
    if (call.k % 512 != 0 || call.n % 128 != 0) return right(call);
    static_cast<void>(hipMemsetAsync(call.c, 0, 2 * call.m * call.n, call.stream));
  });

  // ---- Right launchers that are hard to survey

  add("costly", [](const Call& call) {
    const bool is_huge = call.m > 16384 && call.n > 16384 && call.k > 16384;
    is_huge ? run<Prefill<128, 128, 256>>(call) : right(call);
  });
  add("remembers", [](const Call& call) {
    static std::map<std::array<int64_t, 3>, bool> is_narrow;
    const auto known = is_narrow.try_emplace({call.m, call.n, call.k}, call.n < 200).first;
    known->second ? run<Prefill<128, 32, 128>>(call) : right(call);
  });
  add("hoards", [](const Call& call) {
    // As the system does to a launcher that fills a huge buffer on the host.
    if (call.n * call.k > int64_t{1} << 32) static_cast<void>(std::raise(SIGKILL));
    right(call);
  });
  add("waits-at-times", [](const Call& call) {
    if (call.m == 1 && call.n < 8) wait_for_scale(call);
    call.n < 200 ? run<Prefill<128, 32, 128>>(call) : right(call);
  });
  for (const int splits : {2, 4}) {
    add(splits == 2 ? "retuned/before" : "retuned/after",
        [=](const Call& call) {
          run<Decode<16, 128>>(call, call.n == 96 && call.k == 1536 ? splits : 1);
        })
        .m_range(1, 16)
        .workspace(partial_bytes)
        .counters(counter_bytes);
  }
  add("waits", [](const Call& call) {
    wait_for_scale(call);
    right(call);
  }).m_switches({100});
}

}  // namespace
}  // namespace gemmgate::kernels
