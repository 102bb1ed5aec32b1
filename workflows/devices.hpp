// Which of a machine's GPUs a worker sees. Numbers count the GPUs that are visible to this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gemmgate {

/// How many the environment leaves visible. Empty if it hides none.
std::optional<int> count_of_listed_devices();

/// The NAME=value settings that hide all GPUs but one, so that it is device 0.
std::vector<std::string> settings_for_device(int number);

/// Applies them to all workers that start later. Call it before any thread starts.
void use_device(int number);

}  // namespace gemmgate
