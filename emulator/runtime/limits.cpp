#include "emulator/runtime/limits.hpp"

#include <hipemu/control.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "emulator/runtime/reports.hpp"

namespace hipemu {
namespace {

constexpr const char* kComputeUnitsVariable = "HIPEMU_COMPUTE_UNITS";
constexpr int kDefaultComputeUnits = 32;
constexpr int kMostComputeUnits = (kMaxResidentBlocks - 1) / kBlocksPerComputeUnit;
constexpr unsigned kFewestResidentBlocks = 256;

// All ones are a NaN in f32, f16, bf16, e4m3 and e5m2.
std::atomic<unsigned char> current_unwritten_byte = 0xFF;

// 0 if the variable is set to anything but a count that the emulator can present.
int requested_compute_units() {
  const char* value = std::getenv(kComputeUnitsVariable);
  const std::string_view text = value != nullptr ? value : "";
  if (text.empty()) return kDefaultComputeUnits;
  int count = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), count).ptr == text.end();
  return is_number && count >= 1 && count <= kMostComputeUnits ? count : 0;
}

}  // namespace

std::string environment_error() {
  if (requested_compute_units() != 0) return "";
  return std::string(kComputeUnitsVariable) + " must be a whole number from 1 to " +
         std::to_string(kMostComputeUnits) + ", not '" + std::getenv(kComputeUnitsVariable) + "'";
}

int compute_units() {
  static const int count = requested_compute_units();
  if (count == 0) abort_with(environment_error());
  return count;
}

// While streams are interleaved, the thread that started a launch may have left it early.
unsigned resident_blocks() {
  return std::max<unsigned>(kFewestResidentBlocks, compute_units() * kBlocksPerComputeUnit + 1);
}

unsigned char unwritten_byte() { return current_unwritten_byte; }

void set_unwritten_byte(unsigned char byte) { current_unwritten_byte = byte; }

}  // namespace hipemu
