// The verdict on outputs that were made elsewhere.
#pragma once

#include "workflows/gate.hpp"

namespace gemmgate {

struct JudgeOptions {
  Path vector_file, output_file;
  std::string accumulator = "f32";
  std::string output;        ///< empty: the type that the file gives, or else each format's default
  std::string architecture;  ///< the gfx name of the GPU that made them; empty: the usual rules
  // Each holds for the vectors whose formats can have that rounding.
  bool rounds_before_bias = false;
  std::int64_t code_offset = 0;
  // The kernel's promises. What goes wrong beyond them is a hazard.
  bool special_codes = false;
  std::int64_t binades = 0;  ///< for the outputs of mxfp4 vectors
  Demands demands;
};

Run run_judge(const JudgeOptions& options);

}  // namespace gemmgate
