#include "vectors/hdf5/probe.hpp"

#include <hdf5.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/process.hpp"
#include "vectors/hdf5.hpp"

namespace gemmgate::hdf5 {
namespace {

constexpr rlim_t kSpareMemory = rlim_t{256} << 20;
constexpr int kDamagedStatus = 1;

Path& probe_program() {
  static Path program;
  return program;
}

// Processor time, so that a slow disk is not taken for an endless loop.
void allow_one_second() {
  const itimerval timer{{0, 0}, {1, 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

herr_t read_attribute(hid_t object, const char* name, const H5A_info_t* /*info*/,
                      void* /*unused*/) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  const bool single = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) == 1;
  if (single && H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    if (H5Aread(attribute, type, &text) < 0) _exit(kDamagedStatus);
    H5free_memory(text);
  } else if (std::int64_t value = 0; single && H5Tget_class(type) == H5T_INTEGER) {
    H5Aread(attribute, H5T_NATIVE_INT64, &value);
  }
  return 0;
}

void touch(hid_t object) {
  allow_one_second();
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, read_attribute, nullptr);
  if (H5Iget_type(object) == H5I_DATASET) H5Dget_storage_size(object);  // walks the chunk index
}

void limit_this_process() {
  std::signal(SIGPROF, SIG_DFL);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t most_memory = pages * sysconf(_SC_PAGESIZE) + kSpareMemory;
  const rlimit memory{most_memory, most_memory};
  const rlimit no_core{0, 0};
  if (pages > 0) setrlimit(RLIMIT_AS, &memory);
  setrlimit(RLIMIT_CORE, &no_core);
}

void walk(const Path& path) {
  allow_one_second();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (file < 0) return;  // an orderly error, which the parent meets and reports itself
  touch(file);
  const auto visit = [](hid_t root, const char* name, const H5L_info_t* link, void*) -> herr_t {
    if (link->type == H5L_TYPE_HARD) touch(Handle(H5Oopen(root, name, H5P_DEFAULT)));
    return 0;
  };
  H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit, nullptr);
}

}  // namespace

void set_probe_program(const Path& program) { probe_program() = program; }

void run_probe(const Path& file) {
  limit_this_process();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  walk(file);
  // Output tells the parent that the walk is over. A Python program that ignores SIGCHLD would not
  // get an exit status.
  std::puts("walked");
  std::fflush(stdout);
  _exit(0);
}

void probe_structure(const Path& path) {
  if (probe_program().empty()) fail("cannot check {}: no probe program is set", path.string());
  // A name such as /dev/stdin would mean another file to the child.
  const Path file = std::filesystem::canonical(path);
  const auto [ending, output] =
      run_process({.command = {probe_program(), "probe", file}, .output = Sink::kCapture},
                  throw_if_interrupted);
  if (!output.empty()) return;
  if (ending.killed_from_outside()) {
    fail("cannot check {}: its process was killed, as happens when a machine is out of memory",
         path.string());
  }
  if (ending.signal != 0 || ending.status == kDamagedStatus)
    fail("{} is damaged: its HDF5 structure cannot be read", path.string());
  fail("cannot check {}: {} ended with {}", path.string(), probe_program().string(),
       ending.describe());
}

}  // namespace gemmgate::hdf5
