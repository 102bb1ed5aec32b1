// Standard output and standard error.
#pragma once

#include <string>
#include <string_view>

namespace gemmgate::cli {

/// Call this first. If a standard descriptor is closed, the next file that is opened gets its
/// number, and would receive the program's output.
void reserve_standard_descriptors();

/// Never throws, so that lost output costs a run none of its files.
void print(std::string_view text);
/// Why some output was lost, or empty. A reader that has left, as `head` does, has lost nothing.
const std::string& output_failure();

/// One line on standard error, after the program's name.
void tell(std::string_view message);

}  // namespace gemmgate::cli
