// The worker process of a Python plug-in: its end of the protocol in harness/worker/protocol.hpp.
// The judge stays in the parent, which treats this worker like that of any other plug-in.
#pragma once

#include <nanobind/nanobind.h>

#include "base/files.hpp"

namespace gemmgate::python {

/// Loads the file into `plugin`, which is a PluginFile of gemmgate/_worker.py. Then answers the
/// parent's requests, and returns after the last.
void serve(const Path& path, const nanobind::object& plugin);

}  // namespace gemmgate::python
