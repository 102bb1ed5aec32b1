// A dry run on the emulator, which drops the launcher's work on every stream.
#include <hipemu/control.h>

#include "dry_run.hpp"
#include "runtime.hpp"

namespace gemmgate::runtime {
namespace {

std::uint64_t kind_of(const hipemu::Queued& work) {
  switch (work.kind) {
    case hipemu::Queued::Kind::kKernel:
      return GEMMGATE_OPERATION_KERNEL;
    case hipemu::Queued::Kind::kMemset:
      return GEMMGATE_OPERATION_MEMSET;
    case hipemu::Queued::Kind::kCopy:
      return GEMMGATE_OPERATION_COPY;
    default:
      return GEMMGATE_OPERATION_OTHER;
  }
}

}  // namespace

int record_work(void* /*stream*/, const gemmgate_tracer& tracer,
                const std::function<int()>& launcher) {
  int status = GEMMGATE_OK;
  const auto report = [&](const hipemu::Queued& work) {
    const gemmgate_operation operation = {sizeof(operation),
                                          kind_of(work),
                                          work.kernel,
                                          {work.grid.x, work.grid.y, work.grid.z},
                                          {work.block.x, work.block.y, work.block.z}};
    tracer.operation(tracer.context, &operation);
  };
  return hipemu::dry_run([&] { status = launcher(); }, report)
             ? status
             : refuse("it needs results from the device", GEMMGATE_NEEDS_DEVICE);
}

std::vector<std::string> compiled_kernels() { return hipemu::compiled_kernels(); }

}  // namespace gemmgate::runtime
