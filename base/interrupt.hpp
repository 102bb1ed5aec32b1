// Turns Ctrl-C and SIGTERM into an exception, so that long work stops cleanly.
#pragma once

#include "base/error.hpp"

namespace gemmgate {

struct Interrupted : Error {
  Interrupted() : Error("interrupted") {}
};

/// For programs, not for libraries. A later, second signal ends the process at once.
void catch_interrupts();
void throw_if_interrupted();

}  // namespace gemmgate
