// The operands of one GEMM as datasets in an HDF5 group: a vector, or the root of a user's file.
#pragma once

#include "vectors/hdf5.hpp"
#include "vectors/operands.hpp"

namespace gemmgate {

/// Works out the shape and the experts from the datasets, and checks each against the formats. An
/// error says how to convert the dataset. Codes under 8 bits are packed, or else lie one to a byte.
Problem read_problem(const hdf5::Group& group, const Problem& formats);
/// Codes keep their bits. Other numbers are converted to the format's type, but never rounded.
Operands read_operands(const hdf5::Group& group, const Problem& problem);

}  // namespace gemmgate
