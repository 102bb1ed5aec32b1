#include "emulator/runtime/limits.hpp"

#include <hipemu/control.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "emulator/runtime/kernels.hpp"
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

std::string_view requested_arithmetic() {
  const char* value = std::getenv("HIPEMU_ARITHMETIC");
  return value != nullptr && *value != '\0' ? value : "plain";
}

std::optional<Arithmetic> model_of(Family family) {
  switch (family) {
    case Family::kCdna2:
      return Arithmetic::kCdna2;
    case Family::kCdna3:
      return Arithmetic::kCdna3;
    case Family::kRdna3:
      return Arithmetic::kRdna3;
    case Family::kRdna4:
      return Arithmetic::kRdna4;
    default:
      return std::nullopt;
  }
}

const Module& first_module() {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the name is a literal.
  static constexpr Module kNone = {.target = kTargets[0].name.data(), .wave_size = 32};
  return modules().empty() ? kNone : modules()[0];
}

std::string describe_gpu(const Module& module) {
  return module.target + (" with waves of " + std::to_string(module.wave_size));
}

}  // namespace

const Target& target() {
  static const Target& found = *find_target(first_module().target);
  return found;
}

unsigned wave_size() { return first_module().wave_size; }

std::optional<Arithmetic> modelled_arithmetic() {
  static const bool is_asked = requested_arithmetic() == "modelled";
  return is_asked ? model_of(target().family) : std::nullopt;
}

std::string environment_error() {
  for (const Module& module : modules()) {
    if (describe_gpu(module) == describe_gpu(first_module())) continue;
    return "its files were compiled for different GPUs: " + describe_gpu(first_module()) +
           ", and " + describe_gpu(module);
  }
  if (const std::string asked(requested_arithmetic()); asked != "plain" && !modelled_arithmetic()) {
    return asked == "modelled"
               ? "HIPEMU_ARITHMETIC is 'modelled', but no model of " + std::string(target().name) +
                     " is known"
               : "HIPEMU_ARITHMETIC must be 'plain' or 'modelled', not '" + asked + "'";
  }
  if (requested_compute_units() != 0) return "";
  return std::string(kComputeUnitsVariable) + " must be a whole number from 1 to " +
         std::to_string(kMostComputeUnits) + ", not '" + std::getenv(kComputeUnitsVariable) + "'";
}

int compute_units() {
  static const int count = environment_error().empty() ? requested_compute_units() : 0;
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
