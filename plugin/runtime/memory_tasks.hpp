// Part of gpu.hip: fills, copies and searches of device memory. A launch has dozens of them, and a
// GPU takes longer to start a small kernel than to run it. So they wait here, and those that do not
// depend on each other run as one kernel.
#pragma once

#include <hip/hip_runtime.h>

#include <algorithm>
#include <utility>

#include "runtime.hpp"

namespace gemmgate::runtime {

using Byte = unsigned char;

inline constexpr unsigned kTaskThreads = 256;
inline constexpr std::uint64_t kPiece = sizeof(uint4);

/// Makes `memory` hold what is wanted, or with `first`, looks for a byte that does not.
struct MemoryTask {
  Byte* memory = nullptr;
  std::uint64_t bytes = 0;
  const Byte* wanted = nullptr;  ///< if null, `words` all over
  unsigned long long* first = nullptr;
  unsigned words = 0;
  unsigned first_block = 0, blocks = 0;

  __device__ Byte wanted_byte(std::uint64_t offset) const {
    if (wanted != nullptr) return wanted[offset];
    return words >> (reinterpret_cast<std::uintptr_t>(memory + offset) % 2 * 8);
  }

  /// Does a whole aligned piece at once. False if it must be gone through byte by byte.
  __device__ bool do_piece(std::uint64_t offset) const {
    if (wanted != nullptr && (memory - wanted) % kPiece != 0) return false;
    const uint4 piece = wanted != nullptr ? *reinterpret_cast<const uint4*>(wanted + offset)
                                          : make_uint4(words, words, words, words);
    uint4& there = *reinterpret_cast<uint4*>(memory + offset);
    if (first == nullptr) {
      there = piece;
      return true;
    }
    const uint4 found = there;
    return found.x == piece.x && found.y == piece.y && found.z == piece.z && found.w == piece.w;
  }

  /// One thread's share. Pieces are cut at multiples of 16 in the address.
  __device__ void run(std::uint64_t thread) const {
    const std::uint64_t lead = reinterpret_cast<std::uintptr_t>(memory) % kPiece;
    const std::uint64_t step = std::uint64_t{blocks} * kTaskThreads * kPiece;
    for (std::uint64_t at = thread * kPiece; at < lead + bytes; at += step) {
      const std::uint64_t begin = at < lead ? 0 : at - lead;
      const std::uint64_t end = at + kPiece - lead < bytes ? at + kPiece - lead : bytes;
      if (end - begin == kPiece && do_piece(begin)) continue;
      for (std::uint64_t i = begin; i < end; ++i) {
        if (first == nullptr) {
          memory[i] = wanted_byte(i);
        } else if (memory[i] != wanted_byte(i)) {
          atomicMin(first, static_cast<unsigned long long>(i));
          return;
        }
      }
    }
  }
};

struct TaskList {
  static constexpr int kMost = 32;
  MemoryTask tasks[kMost];
  int count = 0;

  unsigned blocks() const {
    return count == 0 ? 0 : tasks[count - 1].first_block + tasks[count - 1].blocks;
  }
};

// NOLINTNEXTLINE(misc-definitions-in-headers): only gpu.hip includes this.
__global__ void task_kernel(const TaskList list) {
  int index = list.count - 1;
  while (list.tasks[index].first_block > blockIdx.x) --index;
  const MemoryTask task = list.tasks[index];
  task.run(std::uint64_t{blockIdx.x - task.first_block} * kTaskThreads + threadIdx.x);
}

/// The tasks that wait, all for one stream. Each function returns a status.
class TaskQueue {
 public:
  int add(MemoryTask task, void* stream) {
    if (task.bytes == 0) return GEMMGATE_OK;
    const int status = list_.count == TaskList::kMost ? flush() : make_way_for(task, stream);
    task.first_block = list_.blocks();
    task.blocks = std::min(task.bytes / kBytesOfBlock + 1, kMostBlocks);
    list_.tasks[list_.count++] = task;
    stream_ = stream;
    return status;
  }

  /// Queues the waiting tasks on their stream, unless `next` may just as well come before them.
  int make_way_for(const MemoryTask& next, void* stream) {
    const bool depends =
        std::any_of(list_.tasks, list_.tasks + list_.count, [&](const MemoryTask& earlier) {
          return writes_to(earlier, next) || writes_to(next, earlier);
        });
    return depends || stream != stream_ ? flush() : GEMMGATE_OK;
  }

  int flush() {
    if (list_.count == 0) return GEMMGATE_OK;
    hipLaunchKernelGGL(task_kernel, dim3(list_.blocks()), dim3(kTaskThreads), 0, as_stream(stream_),
                       list_);
    list_.count = 0;
    return check(hipGetLastError(), "filling or searching memory");
  }

 private:
  static constexpr std::uint64_t kBytesOfBlock = 4 * kTaskThreads * kPiece, kMostBlocks = 4096;

  // Whether `writer` changes any memory that `other` uses.
  static bool writes_to(const MemoryTask& writer, const MemoryTask& other) {
    const auto number = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address);
    };
    const bool searches = writer.first != nullptr;
    const std::uintptr_t begin = searches ? number(writer.first) : number(writer.memory);
    const std::uintptr_t end = begin + (searches ? sizeof *writer.first : writer.bytes);
    const auto meets = [&](const void* start, std::uint64_t bytes) {
      return start != nullptr && number(start) < end && begin < number(start) + bytes;
    };
    return meets(other.memory, other.bytes) || meets(other.wanted, other.bytes) ||
           meets(other.first, sizeof *other.first);
  }

  TaskList list_;
  void* stream_ = nullptr;
};

}  // namespace gemmgate::runtime
