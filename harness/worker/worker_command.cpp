// In the parent.
#include "harness/worker/worker_command.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "harness/worker/protocol.hpp"

namespace gemmgate {

bool is_python_plugin(const Path& plugin) {
  return normalized(plugin.extension().string()) == ".py";
}

namespace worker {

std::string python_interpreter() {
  const char* const named = std::getenv("GEMMGATE_PYTHON");
  return named != nullptr && *named != '\0' ? named : "python3";
}

std::vector<std::string> worker_command(const Path& program, const Path& plugin) {
  if (!is_python_plugin(plugin)) return {program, "worker", plugin};
  const Path script = program.parent_path().parent_path() / "lib" / "gemmgate" / "start_worker.py";
  // -u leaves no output in a buffer, where a crash would lose it.
  return {python_interpreter(), "-u", script, plugin, protocol_version()};
}

}  // namespace worker
}  // namespace gemmgate
