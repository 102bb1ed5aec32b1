// The steps that turn a GPU's LLVM IR into an object file for this machine. main.cpp has their
// order.
#pragma once

#include <hipemu/targets.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace hipemu::lower {

class Probes;

struct Options {
  const Target* target = nullptr;
  unsigned wave_size = 0;
  std::string module_id;
  bool sanitize = false;
  bool relocatable = false;  ///< As with -fgpu-rdc, other files may use this one's symbols.
  bool quiet = false;
  std::vector<std::string> probed_files;
  bool mutants = false;  ///< Those files get mutants, and not the probes for outcomes.
};

/// A __shared__ variable's place in one kernel.
struct PlacedArray {
  std::string name;
  std::uint64_t offset, bytes;
};

struct LdsLayout {
  std::vector<PlacedArray> arrays;
  std::uint64_t static_bytes = 0, dynamic_offset = 0;
};
using LdsLayouts = std::map<const llvm::Function*, LdsLayout>;

// library.cpp
/// Links the device library, which defines what the GPU's instructions do, and keeps the names of
/// the two apart.
void link_library(llvm::Module& module, std::unique_ptr<llvm::Module> library);
/// Sends calls of intrinsics, and of AMD's device libraries, to their definitions in ours.
void call_library(llvm::Module& module);
/// Makes a call of anything that still has no definition fail its launch.
void refuse_undefined_calls(llvm::Module& module, const Options& options);

// assembly.cpp
void translate_assembly(llvm::Module& module, const Options& options);

// inlining.cpp
/// Inlines all that can be, so that a kernel's control flow and variables are in plain sight.
void inline_everything(llvm::Module& module, const Options& options);

// checks.cpp
/// Notes each read before optimization can remove it.
void mark_reads(llvm::Module& module);
/// Adds the sanitizer's calls for the reads that were noted, and for every write.
void check_accesses(llvm::Module& module);

// own_variables.cpp
void guard_own_variables(llvm::Module& module);

// arrivals.cpp
/// Adds the sanitizer's check before each use of what a load in assembly gave.
void check_arrivals(llvm::Module& module);

// matrix.cpp
void lower_matrix_instructions(llvm::Module& module, const Options& options);

// synchronization.cpp
/// Lowers atomics and fences, and lets other lanes run in loops that wait on volatile memory.
void lower_synchronization(llvm::Module& module);

// lockstep.cpp
void keep_lockstep(llvm::Module& module);

// reconvergence.cpp
void number_sites(llvm::Module& module);

// arithmetic.cpp
/// Fuses multiply-adds and converts as the GPU's compiler would, and leaves the host's no freedom.
void fix_arithmetic(llvm::Module& module);

// lds.cpp
LdsLayouts place_lds(llvm::Module& module, const Options& options);

// pointers.cpp
/// Removes all that depends on pointers which are not 64 bits wide on the GPU.
void widen_pointers(llvm::Module& module);

// tables.cpp
/// Adds the hipemu::Module through which the runtime finds kernels and variables.
void add_tables(llvm::Module& module, const LdsLayouts& layouts, const Options& options);

// host.cpp
/// Optimizes for this machine, warns of what cannot run, and writes the object file.
void compile_for_host(llvm::Module& module, const Options& options, const std::string& object);
/// Finishes the IR of clang's host pass, which comes here only to get probes.
void compile_host_pass(llvm::Module& module, Probes& probes, const std::string& object);

}  // namespace hipemu::lower
