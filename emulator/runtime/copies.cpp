// hipMemcpy and hipMemset in all their forms.
#include <hipemu/control.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "emulator/runtime/dry_run.hpp"
#include "emulator/runtime/host.hpp"
#include "emulator/runtime/kernels.hpp"
#include "emulator/runtime/observer.hpp"
#include "emulator/runtime/reports.hpp"
#include "emulator/runtime/sparse_memory.hpp"

namespace hipemu {
namespace {

struct Rows {
  const void* first;
  std::size_t pitch, row_bytes, count;

  char* row(std::size_t index) const { return (char*)first + index * pitch; }
  bool empty() const { return row_bytes == 0 || count == 0; }
  Placement place() const {
    if (first == nullptr || row_bytes > pitch) return Placement::kOverrun;
    if (!is_reserved(first)) return placement(first, (count - 1) * pitch + row_bytes);
    for (std::size_t i = 0; i < count; ++i) {
      if (!is_mapped(row(i), row_bytes)) return Placement::kOverrun;
    }
    return Placement::kDevice;
  }
};

void show_sanitizer(const Rows& rows, bool writes) {
  if (observer() == nullptr) return;
  for (std::size_t i = 0; i < rows.count; ++i) {
    observer()->host_access({reinterpret_cast<std::uintptr_t>(rows.row(i)), rows.row_bytes},
                            writes);
  }
  flush_findings();
}

void copy_now(const Rows& to, const Rows& from, bool seen) {
  if (seen) {
    show_sanitizer(from, false);
    show_sanitizer(to, true);
  }
  for (std::size_t i = 0; i < to.count; ++i) std::memmove(to.row(i), from.row(i), to.row_bytes);
}

// One end of a copy. A __device__ variable is device memory, though no allocation holds it.
struct Side {
  Rows rows;
  bool is_symbol = false;

  Placement place() const { return is_symbol ? Placement::kDevice : rows.place(); }
};

// In a dry run, buffers are smaller than the host code thinks, so an address cannot be looked up
// reliably. The direction that the caller gave is trusted first.
bool goes_to_host(const Side& to, hipMemcpyKind direction) {
  if (direction == hipMemcpyDefault) return is_host_memory(to.rows.first);
  return direction == hipMemcpyDeviceToHost || direction == hipMemcpyHostToHost;
}

hipError_t copy(const Side& to, const Side& from, hipMemcpyKind direction, hipStream_t stream,
                bool seen) {
  if (to.rows.empty()) return hipSuccess;
  const auto lock = lock_api();
  const auto queue = [&](std::function<void()> action) {
    return submit(stream, {.kind = seen ? Work::Kind::kCopy : Work::Kind::kInternal,
                           .action = std::move(action),
                           .reaches_host = goes_to_host(to, direction)});
  };
  const auto direct = [to, from, seen] { copy_now(to.rows, from.rows, seen); };
  if (in_dry_run()) return queue(direct);

  const Placement to_place = to.place();
  const Placement from_place = from.place();
  if (to_place == Placement::kOverrun || from_place == Placement::kOverrun) {
    return remember(hipErrorInvalidValue);
  }
  // A graph keeps only the addresses, and reads what is there when it is launched.
  if (is_capturing(stream)) return queue(direct);
  // As on a GPU, the call is done with pageable memory when it returns.
  const bool must_wait =
      to_place == Placement::kPageable || (from_place == Placement::kPageable && streams_idle());
  if (from_place == Placement::kPageable && !must_wait) {
    const Rows& rows = from.rows;
    std::vector<char> staged(rows.row_bytes * rows.count);
    copy_now({staged.data(), rows.row_bytes, rows.row_bytes, rows.count}, rows, false);
    return queue([to, rows, seen, staged = std::move(staged)] {
      copy_now(to.rows, {staged.data(), rows.row_bytes, rows.row_bytes, rows.count}, seen);
    });
  }
  const hipError_t error = queue(direct);
  return error == hipSuccess && must_wait ? finish_stream(stream) : error;
}

template <class Word>
hipError_t fill(const Rows& rows, Word value, hipStream_t stream) {
  if (rows.empty()) return hipSuccess;
  const auto lock = lock_api();
  if (!in_dry_run() && rows.place() == Placement::kOverrun) return remember(hipErrorInvalidValue);
  const auto action = [=] {
    show_sanitizer(rows, true);
    for (std::size_t i = 0; i < rows.count; ++i) {
      std::fill_n(reinterpret_cast<Word*>(rows.row(i)), rows.row_bytes / sizeof(Word), value);
    }
  };
  return submit(stream, {.kind = Work::Kind::kMemset, .action = action});
}

Rows one_row(const void* memory, std::size_t bytes) { return {memory, bytes, bytes, 1}; }

// Null if there is no such variable, or these bytes are not within it.
char* within_symbol(const void* symbol, std::size_t offset, std::size_t bytes) {
  const Variable* variable = find_variable(symbol);
  const bool fits =
      variable != nullptr && offset <= variable->bytes && bytes <= variable->bytes - offset;
  if (!fits) remember(variable != nullptr ? hipErrorInvalidValue : hipErrorInvalidSymbol);
  return fits ? static_cast<char*>(variable->address) + offset : nullptr;
}

hipError_t then_wait(hipError_t error, hipStream_t stream = nullptr) {
  return error == hipSuccess ? hipStreamSynchronize(stream) : error;
}

}  // namespace

hipError_t copy_unseen(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                       std::size_t row_bytes, std::size_t rows, hipStream_t stream) {
  return copy({{to, to_pitch, row_bytes, rows}}, {{from, from_pitch, row_bytes, rows}},
              hipMemcpyDefault, stream, false);
}

}  // namespace hipemu

using hipemu::one_row;
using hipemu::then_wait;
using std::size_t;

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t row_bytes, size_t rows, hipMemcpyKind kind, hipStream_t stream) {
  return hipemu::copy({{to, to_pitch, row_bytes, rows}}, {{from, from_pitch, row_bytes, rows}},
                      kind, stream, true);
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                       size_t row_bytes, size_t rows, hipMemcpyKind kind) {
  return then_wait(hipMemcpy2DAsync(to, to_pitch, from, from_pitch, row_bytes, rows, kind));
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  return then_wait(hipMemcpyAsync(to, from, bytes, kind, stream), stream);
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyWithStream(to, from, bytes, kind, nullptr);
}

hipError_t hipMemcpyHtoD(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoD(void* to, const void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  *address = hipemu::within_symbol(symbol, 0, 0);
  return *address != nullptr ? hipSuccess : hipPeekAtLastError();
}

hipError_t hipGetSymbolSize(size_t* bytes, const void* symbol) {
  if (hipemu::within_symbol(symbol, 0, 0) == nullptr) return hipPeekAtLastError();
  *bytes = hipemu::find_variable(symbol)->bytes;
  return hipSuccess;
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind /*kind*/, hipStream_t stream) {
  char* to = hipemu::within_symbol(symbol, offset, bytes);
  if (to == nullptr) return hipPeekAtLastError();
  return hipemu::copy({one_row(to, bytes), true}, {one_row(from, bytes)}, hipMemcpyHostToDevice,
                      stream, true);
}

hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind /*kind*/, hipStream_t stream) {
  const char* from = hipemu::within_symbol(symbol, offset, bytes);
  if (from == nullptr) return hipPeekAtLastError();
  return hipemu::copy({one_row(to, bytes)}, {one_row(from, bytes), true}, hipMemcpyDefault, stream,
                      true);
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                             hipMemcpyKind kind) {
  return then_wait(hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr));
}

hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                               hipMemcpyKind kind) {
  return then_wait(hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr));
}

hipError_t hipMemset2DAsync(void* memory, size_t pitch, int value, size_t row_bytes, size_t rows,
                            hipStream_t stream) {
  return hipemu::fill({memory, pitch, row_bytes, rows}, static_cast<unsigned char>(value), stream);
}

hipError_t hipMemset2D(void* memory, size_t pitch, int value, size_t row_bytes, size_t rows) {
  return then_wait(hipMemset2DAsync(memory, pitch, value, row_bytes, rows));
}

hipError_t hipMemsetAsync(void* memory, int value, size_t bytes, hipStream_t stream) {
  return hipMemset2DAsync(memory, bytes, value, bytes, 1, stream);
}

hipError_t hipMemset(void* memory, int value, size_t bytes) {
  return then_wait(hipMemsetAsync(memory, value, bytes));
}

hipError_t hipMemsetD16Async(void* memory, unsigned short value, size_t count, hipStream_t stream) {
  return hipemu::fill(one_row(memory, count * sizeof(value)), value, stream);
}

hipError_t hipMemsetD16(void* memory, unsigned short value, size_t count) {
  return then_wait(hipMemsetD16Async(memory, value, count));
}

hipError_t hipMemsetD32Async(void* memory, int value, size_t count, hipStream_t stream) {
  return hipemu::fill(one_row(memory, count * sizeof(value)), value, stream);
}

hipError_t hipMemsetD32(void* memory, int value, size_t count) {
  return then_wait(hipMemsetD32Async(memory, value, count));
}
