// The one recipe that builds plug-ins, for `gemmgate build` and for CMake alike.
//
// Every function throws std::runtime_error with one line that names the cause. A compiler's own
// output goes to standard error before that.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gemmgate {

enum class Backend { kCpu, kCuda, kHip };

std::string_view backend_name(Backend backend);
Backend parse_backend(std::string_view name);

/// A GPU's back end if this machine has that GPU and its compiler, and otherwise cpu.
Backend default_backend();

/// `named`, or what GEMMGATE_CLANG, GEMMGATE_NVCC or GEMMGATE_HIPCC names, or the usual one.
std::filesystem::path find_compiler(Backend backend, const std::filesystem::path& named = {});

/// What the emulator's back end can add to the user's code.
enum class Probes { kNone, kCoverage, kMutants };

struct BuildRequest {
  std::vector<std::filesystem::path> sources;  ///< HIP or C++; objects and libraries are linked.
  std::filesystem::path output;
  Backend backend = Backend::kCpu;
  bool sanitize = false;
  Probes probes = Probes::kNone;
  /// Globs for the files that get them. Without any, those are all but the system's headers.
  std::vector<std::string> probed_files;
  bool executable = false;            ///< The sources have their own main.
  bool torch = false;                 ///< PyTorch's headers are replaced by stand-ins.
  std::vector<std::string> flags;     ///< The user's, for compiling and linking.
  std::filesystem::path support_dir;  ///< <prefix>/lib/gemmgate
  std::filesystem::path compiler;     ///< Empty: the environment's choice, or search for one.
  /// Such as sm_90 or gfx1201, separated by commas. Empty: this machine's GPU, or those two.
  std::string architectures;
  /// Whether to build for the back end's default, and not fail, if it can build for none of them.
  bool default_architecture_will_do = false;
};

/// Compiles on all cores, and links. A failed or interrupted build leaves an existing output as it
/// was, and no file that the build reads may be its output.
void build_plugin(const BuildRequest& request);

// The steps of build_plugin, for a build system that runs them one by one.

/// With `is_runtime`, the source is one of runtime_sources(), and gets none of the user's flags.
void compile_source(const BuildRequest& request, const std::filesystem::path& source,
                    const std::filesystem::path& object, const std::filesystem::path& depfile = {},
                    bool is_runtime = false);
/// What a plug-in for this back end must compile beside the user's sources.
std::vector<std::filesystem::path> runtime_sources(const BuildRequest& request);
/// Links `request.sources`, which are all objects or libraries.
void link_objects(const BuildRequest& request);

/// The flags with which clang's tools can parse a source as the emulator sees it.
std::vector<std::string> analysis_flags(const BuildRequest& request);

}  // namespace gemmgate
