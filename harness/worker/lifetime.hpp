// In the worker: how the process starts and ends, and what it leaves for the parent to read.
#pragma once

#include "harness/worker/protocol.hpp"

namespace gemmgate::worker {

/// Prepares the process to run a user's code. From then on, it ends when the parent does.
void begin_worker();

void enter_stage(Stage stage);
void note_dry_run(Shape shape);
/// Call it when the plug-in's code returns. If that code forked, and this is the child, it ends:
/// a second worker would answer each request a second time.
void end_if_forked();

/// From now on the process ends by SIGPROF once it has used so much more CPU time.
void limit_cpu_time(double seconds);

/// If next to no memory is left, tells the parent so and ends the process.
void end_if_out_of_memory();

/// Call it once the socket has given its last request. It returns if that was the parent's wish.
void prepare_to_end();
/// The same, and then it ends the process.
[[noreturn]] void end_worker();

}  // namespace gemmgate::worker
