// What the configurations of each format declare to the gate.
#pragma once

#include <string>

#include "kernels/gemm/problem.hpp"

namespace gemmgate::kernels {

/// What the configurations of one format and layout share.
struct Family {
  std::string name;  ///< The first part of their names.
  std::string weights = name;
  std::string activations, bias, layout;
  int k_multiple = 1, n_multiple = 1;
  /// The bytes of one stored element, if the weights lie in rows of K. Else 0.
  int weight_stride = 1;
  int binades = 0;
  Output usual_output = Output::kBf16;  ///< The one that a name leaves out.
};

inline Family e4m3() { return {"e4m3"}; }

inline Family f16() {
  Family family{"f16"};
  family.weight_stride = 2;
  family.usual_output = Output::kF16;
  return family;
}

inline Family int4_symmetric() {
  Family family{"int4"};
  family.k_multiple = 128;
  family.weight_stride = 4;
  return family;
}

inline Family mxfp4() {
  Family family{"mxfp4"};
  family.k_multiple = 32;
  family.binades = 32;  // It does not fold, so it keeps the most.
  return family;
}

inline Family mxfp4_folded() {
  Family family{"mxfp4-folded"};
  family.k_multiple = 32;
  return family;
}

inline Family mxfp4_folded_in_fragments() {
  Family family = mxfp4_folded();
  family.layout = "fragment";
  family.n_multiple = 16;
  family.weight_stride = 0;
  return family;
}

inline Family trellis(int rate) {
  Family family{"trellis" + std::to_string(rate)};
  family.k_multiple = family.n_multiple = 16;
  family.weight_stride = 0;
  return family;
}

inline Family block_fp8() {
  Family family{"block-fp8"};
  family.weights = "e4m3:block=128x128";
  family.activations = "e4m3:block=1x128";
  return family;
}

inline Family w4a16() {
  Family family{"w4a16"};
  family.weights = "u4:scale=f16:block=1x128:zero=block";
  family.activations = family.bias = "f16";
  family.k_multiple = 2;
  family.usual_output = Output::kF16;
  return family;
}

}  // namespace gemmgate::kernels
