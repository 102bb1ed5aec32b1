// In the worker.
#include "harness/worker/loaded_libraries.hpp"

#include <link.h>

#include <utility>

#include "base/hash.hpp"
#include "base/linked_libraries.hpp"

namespace gemmgate::worker {
namespace {

std::set<std::string> names_of_loaded_objects() {
  std::set<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        static_cast<std::set<std::string>*>(found)->insert(object->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

std::uint64_t count_of_loads() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        *static_cast<std::uint64_t*>(found) = object->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

LoadedLibraries::LoadedLibraries(const Path& plugin, std::function<bool(const Path&)> is_users)
    : seen_(names_of_loaded_objects()), is_users_(std::move(is_users)) {
  seen_.insert(plugin.string());
}

std::vector<Library> LoadedLibraries::take_new(const std::vector<Path>& modules) {
  std::vector<Library> libraries;
  const auto add = [&](const std::string& name, bool is_module) {
    if (!seen_.insert(name).second) return;
    std::error_code gone;  // Code that is compiled at run time is often deleted once it is loaded.
    const Path path = std::filesystem::canonical(name, gone);
    if (!gone && (is_module || (!is_system_library(path) && (!is_users_ || is_users_(path)))))
      libraries.push_back({.path = path.string(), .hash = as_hex(hash_file(path))});
  };
  for (const Path& file : modules) add(file.string(), /*is_module=*/true);
  if (const std::uint64_t loads = count_of_loads(); std::exchange(loads_, loads) == loads)
    return libraries;
  for (const std::string& name : names_of_loaded_objects()) add(name, /*is_module=*/false);
  return libraries;
}

}  // namespace gemmgate::worker
