// Reads the header of a GGUF file, which is llama.cpp's checkpoint.
#pragma once

#include "vectors/safetensors.hpp"

namespace gemmgate {

struct GgufHeader {
  /// A dtype is GGUF's name, such as "Q4_K". Dimensions count weights, and the outermost is first.
  std::map<std::string, Tensor> tensors;
  /// The metadata that are single 32-bit integers, such as "llama.attention.head_count".
  std::map<std::string, std::uint32_t> numbers;
};

bool is_gguf_file(const Path& path);

/// Every count and size is checked against the file's before anything is allocated.
GgufHeader read_gguf_header(const Path& path);

}  // namespace gemmgate
