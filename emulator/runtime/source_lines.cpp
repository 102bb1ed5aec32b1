#include "emulator/runtime/source_lines.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string_view>
#include <system_error>

#include "base/process.hpp"

namespace hipemu {
namespace {

// addr2line comes with the linker, so it is wherever kernels are built.
std::vector<SourceLine> ask_addr2line(const std::string& library, const char* offset) {
  std::istringstream answer;
  try {
    answer.str(gemmgate::run_process({.command = {"addr2line", "-i", "-e", library, offset},
                                      .output = gemmgate::Sink::kCapture})
                   .output);
  } catch (const std::system_error&) {
    return {};
  }
  std::vector<SourceLine> lines;
  for (std::string text; std::getline(answer, text);) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos || text.starts_with("??")) continue;
    const auto line = static_cast<unsigned>(std::strtoul(text.c_str() + colon + 1, nullptr, 10));
    if (line != 0 && !is_system_header(text)) lines.push_back({text.substr(0, colon), line});
  }
  return lines;
}

std::vector<SourceLine> look_up(std::uintptr_t site) {
  Dl_info info;
  void* map = nullptr;
  if (dladdr1(reinterpret_cast<void*>(site), &info, &map, RTLD_DL_LINKMAP) == 0) {
    return {{"an unknown place"}};
  }
  const auto* module = static_cast<const link_map*>(map);
  const std::string library =
      *module->l_name != '\0' ? module->l_name : "/proc/" + std::to_string(getpid()) + "/exe";
  char offset[32];
  std::snprintf(offset, sizeof(offset), "%#zx", site - 1 - module->l_addr);
  std::vector<SourceLine> lines = ask_addr2line(library, offset);
  if (lines.empty()) lines.push_back({std::string(info.dli_fname) + "+" + offset});
  return lines;
}

}  // namespace

std::vector<SourceLine> source_lines(std::uintptr_t site) {
  static std::mutex mutex;
  static std::map<std::uintptr_t, std::vector<SourceLine>> known;
  const std::lock_guard lock(mutex);
  auto [entry, is_new] = known.try_emplace(site);
  if (is_new) entry->second = look_up(site);
  return entry->second;
}

}  // namespace hipemu
