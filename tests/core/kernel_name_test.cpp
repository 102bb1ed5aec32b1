#include "harness/results/kernel_name.hpp"

#include "tests/support/catch.hpp"

namespace gemmgate::test {
namespace {

TEST_CASE("a long kernel name loses its deepest template arguments, and no more") {
  const std::string numbers(200, '1');
  CHECK(short_kernel_name("lib::gemm<lib::Tile<64, lib::Seq<1> > >") ==
        "lib::gemm<Tile<64, Seq<1>>>");
  CHECK(short_kernel_name("gemm<Tile<64, Seq<" + numbers + ">>, true>") ==
        "gemm<Tile<64, Seq<...>>, true>");
  CHECK(short_kernel_name("gemm<" + numbers + ", Tile<64>>") == "gemm<...>");
  CHECK(short_kernel_name("gemm" + numbers) == "gemm" + numbers);
}

}  // namespace
}  // namespace gemmgate::test
