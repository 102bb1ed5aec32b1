// Gives a quantized layer in another format, without changing a code or a scale: in another layout,
// with smaller blocks, with another type for its scales, or with a declared rounding.
#include <algorithm>

#include "base/error.hpp"
#include "generators/importers/families.hpp"

namespace gemmgate {
namespace {

// The code that stands for 0, where all blocks have the same. `int4` counts it into its element.
int middle_code(const Format& format) { return format.element->bias + format.zero; }

bool has_same_codes(const Format& from, const Format& to) {
  const auto is_unsigned = [](const Format& format) {
    return format.element->encoding == Encoding::kUnsigned;
  };
  const bool same_bits = from.element == to.element || (is_unsigned(from) && is_unsigned(to) &&
                                                        from.element->bits == to.element->bits);
  return same_bits && (to.has_zeros || (!from.has_zeros && middle_code(from) == middle_code(to)));
}

// Whether each block of size `to` lies within one of size `from`. 0 is the whole extent.
bool refines(std::int64_t from, std::int64_t to, std::int64_t extent) {
  return from == 0 || from >= extent || (to > 0 && from % to == 0);
}

bool can_hold(const Layer& layer, const Format& to) {
  const Format& from = *layer.format;
  if (from.scales_lie_among_codes() || to.scales_lie_among_codes())
    return from.packing == to.packing;
  return to.codes_can_be_chosen() && to.scale != nullptr && to.offset == nullptr &&
         has_same_codes(from, to) && from.has_global == to.has_global &&
         refines(from.block.rows, to.block.rows, layer.n) &&
         refines(from.block.k, to.block.k, layer.k);
}

void copy_block(const Operands& from, Operands& to, std::int64_t row, std::int64_t group) {
  const Format& format = *to.weights;
  const std::int64_t k = to.shape.k;
  const std::int64_t source = group * format.group_size(k) / from.weights->group_size(k);
  const std::int64_t index = to.block_index(Side::kW, row, group);
  const Scaling scaling = from.scaling(Side::kW, row, source);
  if (format.has_zeros) to.set_number(Operand::kWZero, index, scaling.zero);
  if (format.scale == from.weights->scale) {  // a NaN keeps its bits
    const int size = format.scale->bytes();
    std::copy_n(&from[Operand::kWScale][from.block_index(Side::kW, row, source) * size], size,
                &to[Operand::kWScale][index * size]);
    return;
  }
  to.set_number(Operand::kWScale, index, scaling.scale);
  if (to.number(Operand::kWScale, index) != scaling.scale && !std::isnan(scaling.scale)) {
    fail("the layer has the scale {}, which is no {} number, as those of {} are; drop --weights",
         scaling.scale, format.scale->name, format.name);
  }
}

}  // namespace

Layer restated(const Layer& layer, const Format& format, const std::string& name) {
  if (&format == layer.format) return layer;
  if (!can_hold(layer, format)) {
    fail("{} is already quantized to {}, not {}", name,
         (layer.first_format != nullptr ? layer.first_format : layer.format)->name, format.name);
  }
  Layer other = layer;
  other.format = &format;
  other.read = [layer](Operands& operands, Range n, Range k) {
    require_whole_blocks(layer, n, k);
    Operands own = allocate_operands({{1, n.size(), k.size()}, layer.format, operands.activations});
    layer.read(own, n, k);
    operands[Operand::kW] = std::move(own[Operand::kW]);
    operands[Operand::kWGlobal] = own[Operand::kWGlobal];
    const Format& to = *operands.weights;
    if (to.scales_lie_among_codes()) return;
    for (std::int64_t row = 0; row < n.size(); row += to.block_rows(n.size())) {
      for (std::int64_t group = 0; group < to.group_count(k.size()); ++group)
        copy_block(own, operands, row, group);
    }
  };
  return other;
}

}  // namespace gemmgate
