// Where this copy of gemmgate keeps its program and its plug-ins.
#pragma once

#include <memory>
#include <optional>

#include "harness/worker/plugin_subject.hpp"

namespace gemmgate {

/// The GPUs that kernels/CMakeLists.txt can build gemmgate's own plug-ins to emulate. The first is
/// the usual one.
inline const std::vector<std::string> kEmulatedGpus = {"gfx1201", "gfx1100", "gfx90a", "gfx942",
                                                       "gfx950"};

struct PluginChoice {
  Path path;  ///< empty: one of gemmgate's own, on a GPU if there is one
  bool sanitize = false;
  bool require_gpu = false;
  double timeout_seconds = 0;
  std::optional<int> device;  ///< the number that use_device was given
  std::string emulated_gpu;   ///< such as gfx942: gemmgate's own plug-in, built to emulate that
  std::vector<std::string> environment;  ///< from settings_for_device

  /// The words after `gemmgate gate` that make the same choice.
  std::string arguments() const;
};

struct Installation {
  Path program;

  static Installation of_this_program();
  Path support_folder() const { return program.parent_path().parent_path() / "lib" / "gemmgate"; }

  /// Fails unless the plug-in can run here as asked. `family` is "bundled" or "faults".
  std::unique_ptr<PluginSubject> open(const PluginChoice& choice,
                                      const std::string& family = "bundled") const;
  /// One subject for each of these GPUs. With no numbers, for each that is visible.
  std::vector<std::unique_ptr<PluginSubject>> open_on_devices(
      PluginChoice choice, const std::vector<std::int64_t>& numbers) const;
  /// For reading its declarations, which takes no device.
  std::unique_ptr<PluginSubject> load(const PluginChoice& choice,
                                      const std::string& family = "bundled") const;
};

}  // namespace gemmgate
