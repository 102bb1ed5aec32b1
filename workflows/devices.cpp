#include "workflows/devices.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace gemmgate {
namespace {

constexpr const char* kHipVariable = "HIP_VISIBLE_DEVICES";
constexpr const char* kCudaVariable = "CUDA_VISIBLE_DEVICES";

// HIP reads its own variable, or else CUDA's.
const char* variable_in_force() {
  const char* const hip = std::getenv(kHipVariable);
  return hip != nullptr && *hip != '\0' ? kHipVariable : kCudaVariable;
}

std::optional<std::vector<std::string>> listed_devices() {
  const char* const listed = std::getenv(variable_in_force());
  if (listed == nullptr) return std::nullopt;
  return *listed == '\0' ? std::vector<std::string>{} : split(listed, ',');
}

std::string name_of_device(int number) {
  const auto listed = listed_devices();
  if (!listed) return std::to_string(number);
  if (number >= std::ssize(*listed))
    fail("{} leaves {} visible, and they count from 0", variable_in_force(),
         counted(listed->size(), "GPU"));
  return (*listed)[number];
}

}  // namespace

std::optional<int> count_of_listed_devices() {
  const auto listed = listed_devices();
  return listed ? std::optional<int>(listed->size()) : std::nullopt;
}

std::vector<std::string> settings_for_device(int number) {
  const std::string name = name_of_device(number);
  return {strfmt("{}={}", kHipVariable, name), strfmt("{}={}", kCudaVariable, name)};
}

void use_device(int number) {
  const std::string name = name_of_device(number);
  for (const char* variable : {kHipVariable, kCudaVariable}) setenv(variable, name.c_str(), 1);
}

}  // namespace gemmgate
