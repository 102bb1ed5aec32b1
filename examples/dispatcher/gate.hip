// The library's own dispatcher as a configuration, once for each setting that production uses.
#include <gemmgate/kernel.hpp>

#include "library.h"

void dispatch(const gemmgate::Call& c) {
  gemm(c.a.address(), c.w.address(), c.a_scale.address(), c.w_scale.address(), c.c.address(), c.m,
       c.n, c.k, reinterpret_cast<uintptr_t>(c.stream));
}

void enrol(const gemmgate::Call& c) { set_scratch(c.workspace.address(), c.counters.address()); }

GEMMGATE_KERNELS {
  for (const int splits : {1, 4}) {
    gemmgate::kernel("dispatcher/splits" + std::to_string(splits), dispatch)
        .tile(64, 32, 64)
        .k_multiple(64)
        .m_range(0, INT64_MAX)
        .special_codes()
        .splits(splits)
        .env("DECODE_SPLITS", std::to_string(splits))
        .scratch(kPartialBytes, kCounterBytes, enrol);
  }
}
