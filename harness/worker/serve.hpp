// In the worker: its main function.
#pragma once

#include "base/files.hpp"

namespace gemmgate::worker {

/// The whole life of a worker process: loads the plug-in, and answers requests until the parent
/// closes the socket.
[[noreturn]] void serve(const Path& plugin);

}  // namespace gemmgate::worker
