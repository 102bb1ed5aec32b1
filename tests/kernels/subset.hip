// A few of the bundled kernels, one for each kind of operand. With widened_prefill.hip for bf16,
// they build quickly enough to be tried on other GPUs in every run of the tests.
#include "kernels/configs.hpp"
#include "kernels/formats/int4.hpp"
#include "kernels/formats/plain.hpp"
#include "kernels/formats/trellis.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

struct ShallowTile : Tile64x64 {
  static constexpr int kDepth = 64;
};

GEMMGATE_KERNELS {
  add_prefill<E4m3, Tile64x64>(e4m3(), Stores::kFast);
  add_prefill<F16, ShallowTile>(f16(), Stores::kFast, Output::kF16);
  add_decode<Int4, DecodeTile, 2>(int4_symmetric(), 2);
  add_decode<Trellis2, DecodeTile, 1>(trellis(2), 1);
}

}  // namespace
}  // namespace gemmgate::kernels
