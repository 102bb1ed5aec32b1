// Faults, findings and the names of launched kernels, kept until the host asks for them.
#pragma once

#include <hipemu/control.h>

#include <cstdint>
#include <string>

#include "emulator/runtime/block.hpp"

namespace hipemu {

/// "file:line" of the call that returns to `site`.
std::string describe_site(std::uintptr_t site);
std::string describe_index(dim3 index);
/// The kernel, block and thread.
std::string describe_thread(const Lane& lane);

void add_launch(const Kernel* kernel);

void set_fault(const std::string& why, FaultKind kind);
bool has_fault();
const char* fault_text();

/// Whether a finding of this kind at this site would be new.
bool is_new_finding(const char* kind, std::uintptr_t site);
/// Keeps the first finding of each kind at each site.
void add_finding(const char* kind, const std::string& what, const Lane& lane, std::uintptr_t site);
void add_host_finding(const char* kind, const std::string& what);
/// Prints the findings, unless the host collects them.
void flush_findings();

[[noreturn]] void abort_with(const std::string& why);

}  // namespace hipemu
