// Which GPU architectures a build is for.
#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

using Names = std::vector<std::string>;

void add_list(Names& names, std::string_view list) {
  for (const std::string& name : split(list, ',')) {
    if (!trimmed(name).empty()) names.emplace_back(trimmed(name));
  }
}

Names named_by_flags(const Command& flags) {
  Names names;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    for (const std::string option :
         {"--offload-arch", "--amdgpu-target", "-arch", "--gpu-architecture"}) {
      if (flags[i] == option && i + 1 < flags.size()) add_list(names, flags[i + 1]);
      if (flags[i].starts_with(option + "=")) add_list(names, flags[i].substr(option.size() + 1));
    }
  }
  return names;
}

}  // namespace

bool is_amd_architecture(std::string_view name) {
  return name.starts_with("gfx") || name.starts_with("amdgcn");
}

Names architectures(const BuildRequest& request, const Recipe& recipe) {
  const auto is_possible = [&](const std::string& name) {
    return name == "native" || recipe.builds_for(name);
  };
  const bool is_emulator = request.backend == Backend::kCpu;

  // The compiler's own flags win over a list, if they are meant for this back end.
  Names asked = named_by_flags(request.flags);
  if (std::ranges::none_of(asked, is_possible) &&
      !(is_emulator && std::ranges::any_of(asked, is_amd_architecture))) {
    Names listed;
    add_list(listed, request.architectures);
    if (const char* variable = std::getenv("GEMMGATE_ARCH");
        listed.empty() && variable != nullptr) {
      add_list(listed, variable);
      // Someone who sets it for an NVIDIA GPU still wants the emulator's sanitizer.
      if (is_emulator) std::erase_if(listed, kCudaRecipe.builds_for);
    }
    append(asked, listed);
  }

  // One list can serve several back ends, so each takes its own part of it.
  Names chosen;
  std::ranges::copy_if(asked, std::back_inserter(chosen), is_possible);
  if (chosen.empty() && !asked.empty() && !request.default_architecture_will_do) {
    fail("the {} back end cannot build for {}: it builds for {}", recipe.name, join(asked),
         recipe.architectures_wanted);
  }
  if (chosen.empty()) {
    chosen = {has_device(recipe, request.compiler) ? "native" : recipe.default_architecture};
  }
  if (recipe.native_architectures != nullptr && std::ranges::count(chosen, "native") > 0) {
    if (const Names found = recipe.native_architectures(request.compiler); !found.empty()) {
      std::erase(chosen, "native");
      append(chosen, found);
    }
  }
  return chosen;
}

}  // namespace gemmgate::building
