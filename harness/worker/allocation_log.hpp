// In the worker: the blocks that `new` has given out, and who asked for them. The rest of the heap
// holds leftovers that differ from run to run, so only these may be searched for a tuning table.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace gemmgate::worker {

/// While the log is open, new blocks start as zeros, and their sizes are multiples of 8.
void open_allocation_log();
void close_allocation_log();

/// Visits the logged blocks that are still in use. `caller` is the code that asked for one.
void visit_allocations(
    const std::function<void(std::span<const std::byte> block, const void* caller)>& visit);

/// malloc and free, for the program's `new` and `delete`.
void* logged_allocate(std::size_t bytes, const void* caller);
void logged_release(void* block);

}  // namespace gemmgate::worker
