// A dry run calls a launcher at one shape and records what it does. None of its work runs.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "harness/paths/questions.hpp"

namespace gemmgate {

struct QueuedWork {
  enum class Kind { kKernel, kMemset, kCopy, kOther };
  Kind kind = Kind::kKernel;
  std::string_view kernel;  ///< empty if it lies in another library
  std::array<std::uint32_t, 3> grid{}, block{};

  std::uint32_t threads() const { return block[0] * block[1] * block[2]; }
};

/// Two integers that the launcher's host code compared.
struct TracedComparison {
  std::uint64_t place = 0;
  std::int64_t left = 0, right = 0;
  std::size_t block = 0;  ///< how many blocks of code had been entered by then
};

struct Trace {
  enum class Ending { kReturned, kDeclined, kFailed, kNeedsDevice };
  Ending ending = Ending::kReturned;
  std::string message;  ///< why it did not return as usual
  bool has_workspace = false, has_counters = false;
  std::vector<QueuedWork> work;
  // Both are in the order of execution, and empty for host code that was built without the hooks.
  std::vector<std::uint64_t> branches;  ///< the place of each block of code that it entered
  std::vector<TracedComparison> comparisons;
};

struct DryRuns {
  /// Fills an empty trace. Throws CannotDryRun.
  std::function<void(Shape, Trace&)> run;
  /// Shapes whose sizes lie side by side in the launcher's memory, as a table's would. May be null.
  std::function<std::vector<Shape>()> shapes_in_memory;
};

}  // namespace gemmgate
