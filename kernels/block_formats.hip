// Block-scaled fp8, and W4A16 with zero points and a bias, in one tile shape and two split counts.
#include "kernels/configs.hpp"
#include "kernels/formats/block_fp8.hpp"
#include "kernels/formats/w4a16.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

/// Holds the weights of a whole group, and so scales its sums once. On gfx12, f16 weights take
/// twice the registers of fp8, and would spill.
struct WholeGroups : Tile64x128 {
  static constexpr int kHeldFragments = 8;
};

template <template <class> class Format, class Prefill, template <int> class Decode>
void add_family(const Family& family) {
  add_prefill<Format, Prefill>(family, Stores::kFast, family.usual_output);
  for (const int splits : {1, 4}) {
    add_decode<Format, Decode, 1, 4>(family, splits, family.usual_output);
  }
}

GEMMGATE_KERNELS {
  add_family<BlockFp8, WholeGroups, DecodeTile>(block_fp8());
  add_family<W4A16, Rolled<Tile64x128>, ShallowDecodeTile>(w4a16());
}

}  // namespace
}  // namespace gemmgate::kernels
