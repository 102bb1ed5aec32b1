// Where AMD's own HIP headers are, if anywhere.
#include <cstdlib>

#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

// Older headers do not know the newer GPUs, and lay out the host API's structs in another way.
bool has_new_hip(const fs::path& folder) {
  const fs::path file = folder / "hip/hip_version.h";
  if (!fs::is_regular_file(file) || !fs::is_directory(folder / "hip/amd_detail")) return false;
  const std::string text = read_file(file, UINT64_MAX);
  constexpr std::string_view kMajor = "#define HIP_VERSION_MAJOR ";
  const std::size_t at = text.find(kMajor);
  return at != std::string::npos && std::atoi(&text[at + kMajor.size()]) >= 6;
}

}  // namespace

fs::path find_amd_headers(const Command& flags) {
  const char* variable = std::getenv("ROCM_PATH");
  std::vector<fs::path> homes = {"/opt/rocm", "/usr"};
  if (variable != nullptr && *variable != '\0') homes = {variable};
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string& flag = flags[i];
    if (flag.starts_with("--rocm-path=") || flag.starts_with("--hip-path=")) {
      homes = {flag.substr(flag.find('=') + 1)};
    }
    for (const std::string option : {"-I", "-isystem"}) {
      if (!flag.starts_with(option)) continue;
      fs::path folder =
          flag == option && i + 1 < flags.size() ? flags[i + 1] : flag.substr(option.size());
      if (has_new_hip(folder)) return folder;
    }
  }
  for (const fs::path& home : homes) {
    if (has_new_hip(home / "include")) return home / "include";
  }
  return "";
}

}  // namespace gemmgate::building
