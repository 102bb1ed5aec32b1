// What the verdict knows of each GPU's matrix instructions. docs/verdict.md has the sources.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/configuration.hpp"

namespace gemmgate {

/// Where a GPU's matrix instructions lose more than the usual rules allow.
struct MatrixUnit {
  std::string_view name;
  /// A term whose sign differs from the running sum's is added with a small error, even where the
  /// sum is exact in f32.
  bool sums_drift = false;
  // Subnormal operands of these types are read as zero. With bf16, so are subnormal f32 sums.
  bool flushes_f16 = false, flushes_bf16 = false;
  /// For reports: what its rules accept. Empty if they are the usual ones.
  std::string_view concession;
};

inline constexpr MatrixUnit kUsualMatrixUnit{};
inline constexpr MatrixUnit kRdna3{
    .name = "RDNA3",
    .sums_drift = true,
    .flushes_bf16 = true,
    .concession = "exact sums may be off by a few last places of f32"};
inline constexpr MatrixUnit kCdna2{.name = "CDNA2",
                                   .flushes_f16 = true,
                                   .flushes_bf16 = true,
                                   .concession = "subnormal 16-bit operands may be read as zero"};

/// The gfx names that a user can give.
std::vector<std::string> architecture_names();
/// "gfx942" for itself, and for "gfx942:sramecc+:xnack-". Fails on a name that is not known.
std::string find_architecture(std::string_view text);

/// The usual one for a GPU that is not known, and for an emulator that sums in plain f32.
const MatrixUnit& matrix_unit_of(const SubjectInfo& subject);

}  // namespace gemmgate
