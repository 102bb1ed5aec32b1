// AMD GPUs: ROCm's hipcc. Without ROCm, a distribution's clang and HIP headers give a compile
// check.
#include <algorithm>
#include <cstdlib>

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
  const bool can_check = !has_device(kHipRecipe) && fs::exists("/usr/include/hip/hip_runtime.h");
  for (const char* name : {"clang++-19", "clang++-20", "clang++-21", "clang++-22"}) {
    if (fs::path found = find_program(name); can_check && !found.empty()) return found;
  }
  return "";
}

bool is_compile_check(const BuildRequest& request) {
  return request.compiler.filename().string().starts_with("clang++") &&
         fs::canonical(request.compiler).string().starts_with("/usr/lib/llvm-");
}

void compile_for_hip(const CompileJob& job) {
  const BuildRequest& request = job.request;
  Command command = {request.compiler, "-std=c++17", "-O3",
                     "-fPIC",          "-isystem",   request.support_dir / "include"};
  const auto names_architecture = [](const std::string& flag) {
    return flag.starts_with("--offload-arch") || flag.starts_with("--amdgpu-target");
  };
  const std::vector<std::string> chosen = architectures(request, kHipRecipe);
  if (std::ranges::none_of(job.flags, names_architecture)) {
    for (const std::string& name : chosen) command.push_back("--offload-arch=" + name);
  }
  if (is_compile_check(request)) {
    append(command, {"--rocm-path=/usr", "-nogpulib", "-include",
                     request.support_dir / "hip/without_rocm.h"});
  }
  if (job.is_traced()) append(command, {"-Xarch_host", "-fsanitize-coverage=trace-pc,trace-cmp"});
  append(command, job.flags);
  append(command, {"-c", "-x", "hip"});
  run_compiler(job, command, job.object);
}

Command hip_link_command(const BuildRequest& request, const Command& inputs) {
  Command command = {request.compiler};
  if (!request.executable) append(command, {"-Xlinker", "--wrap=__hipRegisterFunction"});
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
                           .link_command = hip_link_command};

}  // namespace gemmgate::building
