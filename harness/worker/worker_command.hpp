// In the parent: which program a plug-in's worker is.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace gemmgate {

/// Whether the plug-in is a Python file. Any other is a shared library.
bool is_python_plugin(const Path& plugin);

namespace worker {

/// The one that GEMMGATE_PYTHON names, or else the one on the PATH.
std::string python_interpreter();

/// `program` is the gemmgate program, which is its own worker for a shared library. The worker for
/// a Python file is the interpreter; python/start_worker.py is where it begins.
std::vector<std::string> worker_command(const Path& program, const Path& plugin);

}  // namespace worker
}  // namespace gemmgate
