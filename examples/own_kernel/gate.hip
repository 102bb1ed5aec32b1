#include <gemmgate/kernel.hpp>

#include "fp8_gemm.h"

template <int TN>
void prefill(const gemmgate::Call& c) {
  if (c.m == 0) return;  // as the library's callers do: an empty grid is an error
  launch_fp8_gemm<TN>(c.a, c.w, c.a_scale, c.w_scale, c.c, c.m, c.n, c.k, c.stream);
}

GEMMGATE_KERNEL("prefill/tn4", prefill<4>)
    .weights("e4m3")
    .tile(64, 64, 64)
    .k_multiple(64)
    .m_range(0, INT64_MAX)
    .special_codes()
    .concurrent();
