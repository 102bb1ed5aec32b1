// The verdict on outputs that were made elsewhere.
#pragma once

#include "workflows/gate.hpp"

namespace gemmgate {

struct JudgeOptions {
  Path vector_file, output_file;
  std::string accumulator = "f32";
  std::string output;  ///< empty: the type that the file gives, or else each format's default
  Demands demands;
};

Run run_judge(const JudgeOptions& options);

}  // namespace gemmgate
