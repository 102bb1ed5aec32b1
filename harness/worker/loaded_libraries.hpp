// In the worker: the shared libraries that the plug-in has brought into the process.
#pragma once

#include <set>

#include "base/files.hpp"
#include "harness/configuration.hpp"

namespace gemmgate::worker {

class LoadedLibraries {
 public:
  /// Make it before the plug-in is loaded. What is loaded by then is gemmgate's own.
  explicit LoadedLibraries(const Path& plugin);

  /// The user's libraries that have been loaded since the last call. A launcher may load more.
  std::vector<Library> take_new();

 private:
  std::set<std::string> seen_;
};

}  // namespace gemmgate::worker
