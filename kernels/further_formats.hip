// Trellis and folded MXFP4 weights, in one tile shape and one split count.
#include "kernels/configs.hpp"
#include "kernels/formats/mxfp4.hpp"
#include "kernels/formats/trellis.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

template <int kFragments>
using RolledDecode = Rolled<DecodeTile<kFragments>>;

template <template <class> class Format>
void add_family(const Family& family) {
  add_prefill<Format, Rolled<Tile128x128>>(family, Stores::kFast);
  add_decode<Format, RolledDecode, 1, 4>(family, 4);
  if (family.layout.empty()) add_decode<Format, RolledDecode, 1, 4>(family, 2, Output::kF16);
}

GEMMGATE_KERNELS {
  add_family<Trellis2>(trellis(2));
  add_family<Trellis3>(trellis(3));
  add_family<FoldedRows>(mxfp4_folded());
  add_family<FoldedFragments>(mxfp4_folded_in_fragments());
}

}  // namespace
}  // namespace gemmgate::kernels
