// In the worker: the shared libraries that the plug-in has brought into the process.
#pragma once

#include <functional>
#include <set>

#include "base/files.hpp"
#include "harness/configuration.hpp"

namespace gemmgate::worker {

class LoadedLibraries {
 public:
  /// Make it before the plug-in is loaded. What is loaded by then is gemmgate's own.
  /// The system's libraries are never the user's, and `is_users` may rule out more.
  explicit LoadedLibraries(const Path& plugin, std::function<bool(const Path&)> is_users = {});

  /// The user's libraries that have been loaded since the last call. A launcher may load more.
  /// `modules` are files of the user's Python code, which count as libraries too.
  std::vector<Library> take_new(const std::vector<Path>& modules = {});

 private:
  std::set<std::string> seen_;
  std::uint64_t loads_ = 0;
  std::function<bool(const Path&)> is_users_;
};

}  // namespace gemmgate::worker
