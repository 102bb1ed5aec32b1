// Which element of a matrix each lane of a wave holds where. They follow AMD's ISA manuals.
#pragma once

#include <hipemu/core.h>
#include <hipemu/targets.h>

#include <cstdint>
#include <vector>

namespace hipemu {

unsigned bits_of(Element type);

/// For element e of lane l's fragment, places[l * count + e] is its index in the whole matrix.
struct LaneMap {
  unsigned count = 0;
  unsigned lanes = 0;  ///< On RDNA3, the lanes of an operand after these hold copies.
  std::vector<std::uint16_t> places;
};

/// For A or B, indexed [block][k][row of A, or column of B]. Both have the same order of k, which
/// matters only to rounding. Without `true_order`, RDNA4's 16-bit types take that of its 8-bit
/// ones.
LaneMap operand_map(const MatrixOp& operation, Element type, Family family, unsigned wave_size,
                    bool true_order);

/// For C and D, indexed [block][column][row].
LaneMap sum_map(const MatrixOp& operation, Family family, unsigned wave_size);

}  // namespace hipemu
