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

  /// The words after `gemmgate gate` that make the same choice.
  std::string arguments() const;
};

/// Hides all GPUs but one from the workers that start later, so that it is their device 0. `number`
/// counts the GPUs that are visible now. Call it before any thread starts.
void use_device(int number);

struct Installation {
  Path program;

  static Installation of_this_program();
  Path support_folder() const { return program.parent_path().parent_path() / "lib" / "gemmgate"; }

  /// Fails unless the plug-in can run here as asked. `family` is "bundled" or "faults".
  std::unique_ptr<PluginSubject> open(const PluginChoice& choice,
                                      const std::string& family = "bundled") const;
  /// For reading its declarations, which takes no device.
  std::unique_ptr<PluginSubject> load(const PluginChoice& choice,
                                      const std::string& family = "bundled") const;
};

}  // namespace gemmgate
