#include "emulator/runtime/lane_maps.hpp"

#include <algorithm>

namespace hipemu {
namespace {

template <class Place>
LaneMap tabulate(unsigned lanes, unsigned elements, Place place) {
  LaneMap map = {.count = elements / lanes, .lanes = lanes};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    for (unsigned e = 0; e < map.count; ++e) map.places.push_back(place(lane, e));
  }
  return map;
}

}  // namespace

unsigned bits_of(Element type) {
  using enum Element;
  switch (type) {
    case kFp4:
    case kI4:
    case kU4:
      return 4;
    case kFp6:
    case kBf6:
      return 6;
    case kF16:
    case kBf16:
      return 16;
    case kF32:
    case kI32:
      return 32;
    default:
      return 8;
  }
}

LaneMap operand_map(const MatrixOp& operation, Element type, Family family, unsigned wave_size,
                    bool true_order) {
  const unsigned size = operation.size, depth = operation.depth, blocks = operation.blocks;
  const unsigned lanes = family == Family::kRdna3 ? 16 : wave_size;
  const unsigned count = size * depth * blocks / lanes;
  return tabulate(lanes, size * depth * blocks, [&](unsigned lane, unsigned e) {
    const unsigned group = lane / size / blocks, half = group % 2, upper = group / 2;
    unsigned k = count * group + e;
    if (family == Family::kRdna4 && bits_of(type) == 16 && true_order) {
      k = 4 * half + 8 * (e / 4 + upper) + e % 4;
    } else if (family == Family::kRdna4) {
      k = depth / 2 * half + depth / 4 * upper + e;
    } else if (count == 32 && bits_of(type) == 8) {
      // The scaled MFMA takes 8-bit operands as two instructions of half its depth would.
      k = 16 * group + depth / 2 * (e / 16) + e % 16;
    }
    return (lane / size % blocks * depth + k) * size + lane % size;
  });
}

LaneMap sum_map(const MatrixOp& operation, Family family, unsigned wave_size) {
  const unsigned size = operation.size;
  return tabulate(wave_size, size * size * operation.blocks, [&](unsigned lane, unsigned e) {
    const unsigned group = lane / size;
    unsigned block = 0, row = 0;
    if (family == Family::kRdna3) {
      row = wave_size / 16 * e + group;
    } else if (family == Family::kRdna4) {
      row = 8 * (group % 2) + 4 * (group / 2) + e;
    } else {
      // Rows come in fours. These go round the groups of lanes, through one block after another.
      const unsigned four = e / 4 * (wave_size / size) + group;
      block = 4 * four / size;
      row = 4 * four % size + e % 4;
    }
    return (block * size + lane % size) * size + row;
  });
}

}  // namespace hipemu
