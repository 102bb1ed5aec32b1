// In the worker: dry runs of one configuration, and the answers to the parent's questions.
#pragma once

#include "harness/worker/plugin.hpp"

namespace gemmgate::worker {

/// Answers until the parent ends the process. `send_reply` also takes the signs of life.
[[noreturn]] void serve_dry_runs(const Plugin& plugin, const SubjectInfo& subject,
                                 std::uint64_t kernel, void (*send_reply)(const Bytes&));

}  // namespace gemmgate::worker
