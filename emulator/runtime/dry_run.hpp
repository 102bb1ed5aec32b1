// In a dry run, work is reported instead of queued. Callers hold the API's lock.
#pragma once

#include "emulator/runtime/host.hpp"

namespace hipemu {

bool in_dry_run();

void report_to_dry_run(const Work& work);

}  // namespace hipemu
