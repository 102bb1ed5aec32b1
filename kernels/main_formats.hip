// e4m3, MXFP4 and INT4 weights, in every tile shape and split count.
#include "kernels/configs.hpp"
#include "kernels/formats/int4.hpp"
#include "kernels/formats/mxfp4.hpp"
#include "kernels/formats/plain.hpp"
#include "kernels/gemm/registration.hpp"

namespace gemmgate::kernels {
namespace {

template <template <class> class Format, class Medium = Tile128x128, class Large = Tile128x256>
void add_family(const Family& family) {
  for (const Stores stores : {Stores::kPredicated, Stores::kFast}) {
    add_prefill<Format, Tile64x64>(family, stores);
    add_prefill<Format, Medium>(family, stores);
    add_prefill<Format, Large>(family, stores);
  }
  add_prefill<Format, Tile64x64>(family, Stores::kFast, Output::kF16);
  for (const int splits : {1, 2, 4, 8}) add_decode<Format, DecodeTile, 1, 2, 3, 4>(family, splits);
}

GEMMGATE_KERNELS {
  add_family<E4m3>(e4m3());
  add_family<Mxfp4, Rolled<Tile128x128>, Rolled<Tile128x256>>(mxfp4());
  add_family<Int4, Rolled<Tile128x128>, Rolled<Tile128x256>>(int4_symmetric());
  add_prefill<Int4, Rolled<Tile80x128>>(int4_symmetric(), Stores::kFast);
}

}  // namespace
}  // namespace gemmgate::kernels
