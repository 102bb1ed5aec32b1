// What differs between the back ends. Each has one file and one row in builder.cpp.
#pragma once

#include "base/files.hpp"
#include "plugin/builder/builder.hpp"
#include "plugin/builder/tools.hpp"

namespace gemmgate::building {

struct CompileJob {
  const BuildRequest& request;  ///< Its compiler has been found.
  std::filesystem::path source, object, depfile;
  Command flags;  ///< The user's, without the linker's.
  bool is_runtime;

  /// Whether its host code gets the hooks that show a dry run its branches and comparisons.
  bool is_traced() const { return !is_runtime && !request.executable; }
};

struct Recipe {
  std::string_view name;
  const char* compiler_variable;     ///< The environment variable that names the compiler.
  const char* compiler_wanted;       ///< For the message when there is none.
  const char* device_file;           ///< Exists when this machine has the GPU.
  const char* default_architecture;  ///< For a machine without the GPU.
  const char* architectures_wanted;  ///< For the message when it is asked for another.
  bool (*builds_for)(std::string_view architecture);
  std::filesystem::path (*find_compiler)();
  void (*compile)(const CompileJob& job);
  /// The command up to its output. `inputs` are objects, libraries and the user's linker flags.
  Command (*link_command)(const BuildRequest& request, const Command& inputs);
  /// The architectures that `native` stands for. If this is null or finds none, the compiler
  /// decides.
  std::vector<std::string> (*native_architectures)(const std::filesystem::path& compiler) = nullptr;
};

extern const Recipe kCpuRecipe, kCudaRecipe, kHipRecipe;

/// WSL has no device file that tells whose GPU it is, so the compiler is asked too.
bool has_device(const Recipe& recipe, const std::filesystem::path& compiler);

/// The architectures for this back end among those that the user's flags, the request or
/// GEMMGATE_ARCH name. Fails if they name only others. If they name none, they are those of the
/// GPUs at hand, or else the recipe's default.
std::vector<std::string> architectures(const BuildRequest& request, const Recipe& recipe);
bool is_amd_architecture(std::string_view name);

/// They put stand-ins for pybind11, and on request for PyTorch, behind the user's include folders.
Command stand_in_flags(const BuildRequest& request);

/// Flags for AMD's code generator mean nothing to the other back ends.
Command without_amdgpu_flags(const Command& flags);

/// Adds the depfile, the source and the object to `command`, and runs it.
void run_compiler(const CompileJob& job, Command command, const std::filesystem::path& output);

/// The include folder of AMD's HIP headers, 6 or newer, or nothing. A place that `flags` name wins
/// over the machine's own ROCm.
std::filesystem::path find_amd_headers(const Command& flags);

}  // namespace gemmgate::building
