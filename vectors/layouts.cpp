#include "vectors/layouts.hpp"

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// 16 x 16 tiles in the order in which a wave's lanes hold them: four bytes, eight k, per lane.
Bytes in_fragment_order(const Operands& operands) {
  const Bytes& rows = operands[Operand::kW];
  const std::int64_t depth = operands.shape.k;
  Bytes fragments(rows.size());
  parallel_for(operands.shape.n, depth, [&](std::int64_t n) {
    for (std::int64_t k = 0; k < depth; k += 8) {
      const std::int64_t tile = n / 16 * (depth / 16) + k / 16;
      std::memcpy(&fragments[tile * 128 + k / 8 % 2 * 64 + n % 16 * 4], &rows[(n * depth + k) / 2],
                  4);
    }
  });
  return fragments;
}

constexpr Layout kFragmentLayout{
    "fragment", 16, [](const Format& format) { return format.packing->offers_reference; },
    in_fragment_order};

}  // namespace

constinit const Layout kRowLayout{"rows", 1, [](const Format&) { return true; },
                                  [](const Operands& operands) { return operands[Operand::kW]; }};

const Layout& find_layout(std::string_view name) {
  return find_named(std::array{&kRowLayout, &kFragmentLayout}, name, "weight layout");
}

}  // namespace gemmgate
