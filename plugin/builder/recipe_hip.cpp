// AMD GPUs: ROCm's hipcc. Without ROCm, a distribution's clang and HIP headers give a compile
// check.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/interrupt.hpp"
#include "base/process.hpp"
#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

fs::path find_hipcc() {
  const char* home = std::getenv("ROCM_PATH");
  for (const fs::path& name : {home != nullptr ? fs::path(home) / "bin/hipcc" : fs::path("hipcc"),
                               fs::path("hipcc"), fs::path("/opt/rocm/bin/hipcc")}) {
    if (fs::path found = find_program(name); !found.empty()) return found;
  }
  // A plug-in that cannot run is no use to someone who has the GPU.
  const bool can_check =
      !fs::exists(kHipRecipe.device_file) && fs::exists("/usr/include/hip/hip_runtime.h");
  for (const char* name : {"clang++-19", "clang++-20", "clang++-21", "clang++-22"}) {
    if (fs::path found = find_program(name); can_check && !found.empty()) return found;
  }
  return "";
}

// The commands that the compiler would run for an empty HIP source. Each question is asked once.
std::string planned_commands(const fs::path& compiler, const Command& flags) {
  static std::mutex mutex;
  static std::map<Command, std::string> answers;
  Command command = {compiler, "-###", "-c", "-x", "hip", "/dev/null"};
  append(command, flags);
  const std::lock_guard lock(mutex);
  const auto [answer, is_new] = answers.try_emplace(command);
  if (is_new && !find_program(compiler).empty()) {
    answer->second =
        run_process({.command = command, .errors = Sink::kCapture}, throw_if_interrupted).output;
  }
  return answer->second;
}

// Debian's clang is a whole HIP compiler if ROCm's headers and device library are there too.
bool is_compile_check(const BuildRequest& request) {
  if (!request.compiler.filename().string().starts_with("clang++") ||
      !fs::canonical(request.compiler).string().starts_with("/usr/lib/llvm-")) {
    return false;
  }
  if (find_amd_headers(request.flags).empty()) return true;
  Command flags = {"--offload-arch=gfx90a"};
  std::ranges::copy_if(request.flags, std::back_inserter(flags), [](const std::string& flag) {
    return flag.starts_with("--rocm-") || flag.starts_with("--hip-");
  });
  return planned_commands(request.compiler, flags).find("ocml.bc") == std::string::npos;
}

// The GPUs in Ryzen processors. cmake/GemmgateBackends.cmake has the same list.
bool is_integrated(std::string_view architecture) {
  constexpr std::string_view kNames[] = {"gfx902",  "gfx909",  "gfx90c",  "gfx1033",
                                         "gfx1035", "gfx1036", "gfx1037", "gfx1103"};
  return std::ranges::count(kNames, architecture) > 0 || architecture.starts_with("gfx115");
}

// The compiler's own `native` includes an integrated GPU beside a card. Source for the card seldom
// compiles for that one.
std::vector<std::string> machine_architectures(const fs::path& compiler) {
  const std::string plan =
      planned_commands(compiler, {"--offload-arch=native", "-nogpulib", "-nogpuinc"});
  // After an error, clang may still plan for its default GPU.
  if (plan.find("error:") != std::string::npos) return {};
  const std::vector<std::string> words = split(plan, '"');
  std::vector<std::string> names;
  for (std::size_t i = 2; i < words.size(); ++i) {
    if (words[i - 2] == "-target-cpu" && is_amd_architecture(words[i]) &&
        std::ranges::count(names, words[i]) == 0) {
      names.push_back(words[i]);
    }
  }
  if (!std::ranges::all_of(names, is_integrated)) std::erase_if(names, is_integrated);
  return names;
}

void compile_for_hip(const CompileJob& job) {
  const BuildRequest& request = job.request;
  Command command = {request.compiler, "-std=c++17", "-O3",
                     "-fPIC",          "-isystem",   request.support_dir / "include"};
  const auto names_architecture = [](const std::string& flag) {
    return flag.starts_with("--offload-arch") || flag.starts_with("--amdgpu-target");
  };
  const std::vector<std::string> chosen = architectures(request, kHipRecipe);
  Command flags = job.flags;
  std::erase(flags, "--offload-arch=native");  // It may include an integrated GPU.
  if (std::ranges::none_of(flags, names_architecture)) {
    for (const std::string& name : chosen) command.push_back("--offload-arch=" + name);
  }
  if (is_compile_check(request)) {
    append(command, {"--rocm-path=/usr", "-nogpulib", "-include",
                     request.support_dir / "hip/without_rocm.h"});
  }
  if (job.is_traced()) append(command, {"-Xarch_host", "-fsanitize-coverage=trace-pc,trace-cmp"});
  append(command, flags);
  append(command, {"-c", "-x", "hip"});
  run_compiler(job, command, job.object);
}

Command hip_link_command(const BuildRequest& request, const Command& inputs) {
  Command command = {request.compiler};
  // The plug-in's runtime follows these calls, in dry_run_gpu.cpp and gpu.hip.
  for (const std::string function :
       {"__hipRegisterFunction", "hipLaunchKernel", "hipExtLaunchKernel", "hipGetLastError"}) {
    if (!request.executable) append(command, {"-Xlinker", "--wrap=" + function});
  }
  append(command, inputs);
  command.emplace_back(is_compile_check(request) ? "-lamdhip64" : "--hip-link");
  return command;
}

}  // namespace

const Recipe kHipRecipe = {.name = "hip",
                           .compiler_variable = "GEMMGATE_HIPCC",
                           .compiler_wanted = "ROCm's hipcc",
                           .device_file = "/dev/kfd",
                           .default_architecture = "gfx1201",
                           .architectures_wanted = "AMD GPUs, such as gfx1201",
                           .builds_for = is_amd_architecture,
                           .find_compiler = find_hipcc,
                           .compile = compile_for_hip,
                           .link_command = hip_link_command,
                           .native_architectures = machine_architectures};

}  // namespace gemmgate::building
