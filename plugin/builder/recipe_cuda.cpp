// NVIDIA GPUs: nvcc, with headers that give CUDA's API HIP's names.
#include <algorithm>
#include <cstdlib>

#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

fs::path find_nvcc() {
  if (fs::path found = find_program("nvcc"); !found.empty()) return found;
  const char* home = std::getenv("CUDA_HOME");
  return find_program(fs::path(home != nullptr ? home : "/usr/local/cuda") / "bin/nvcc");
}

// sm_90, compute_90 or just 90.
bool is_nvidia_architecture(std::string_view name) {
  return name.starts_with("sm_") || name.starts_with("compute_") ||
         name.find_first_of("123456789") == 0;
}

// Each gives machine code, and PTX for later GPUs.
Command architecture_flags(const BuildRequest& request) {
  Command flags;
  for (const std::string& name : architectures(request, kCudaRecipe)) {
    if (name == "native") return {"-arch=native"};
    const std::string number = name.substr(name.find('_') + 1);
    std::string flag = "-gencode=arch=compute_";
    flag.append(number).append(",code=[sm_").append(number).append(",compute_").append(number);
    flags.push_back(flag + "]");
  }
  return flags;
}

bool names_architecture(const std::string& flag) {
  return flag.starts_with("-arch") || flag.starts_with("-gencode") ||
         flag.starts_with("--gpu-architecture") || flag.starts_with("--generate-code");
}

void compile_for_cuda(const CompileJob& job) {
  const BuildRequest& request = job.request;
  if (std::ranges::count(job.flags, "-mwavefrontsize64") != 0) {
    throw std::runtime_error(
        "-mwavefrontsize64 needs the hip or cpu back end: warps have 32 lanes");
  }
  const Command flags = without_amdgpu_flags(job.flags);
  Command command = {request.compiler,
                     "-forward-unknown-to-host-compiler",
                     "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-strict-aliasing",
                     "-D__HIP_PLATFORM_NVIDIA__",
                     "-I",
                     request.support_dir / "cuda/include",
                     "-isystem",
                     request.support_dir / "include"};
  // nvcc objects to an option given twice.
  const auto user_gave = [&](const char* prefix) {
    return std::ranges::any_of(flags,
                               [&](const std::string& flag) { return flag.starts_with(prefix); });
  };
  if (!user_gave("-std")) command.emplace_back("-std=c++17");
  if (!user_gave("-O")) command.emplace_back("-O2");
  if (job.is_traced()) {
    append(command,
           {"-Xcompiler=-fsanitize-coverage=trace-pc", "-Xcompiler=-fsanitize-coverage=trace-cmp"});
  }
  append(command, flags);
  if (!job.is_runtime || job.source.extension() != ".cpp") {
    if (std::ranges::none_of(flags, names_architecture))
      append(command, architecture_flags(request));
    append(command, {"-x", "cu", "-lineinfo", "--expt-relaxed-constexpr", "--extended-lambda",
                     "-include", "hip/hip_runtime.h"});
  }
  command.emplace_back("-c");
  run_compiler(job, command, job.object);
}

Command cuda_link_command(const BuildRequest& request, const Command& inputs) {
  Command command = {request.compiler, "-forward-unknown-to-host-compiler", "-cudart=static",
                     "--no-device-link", "-Wno-deprecated-gpu-targets"};
  if (!request.executable) append(command, {"-Xlinker", "--wrap=__cudaRegisterFunction"});
  append(command, inputs);
  return command;
}

}  // namespace

const Recipe kCudaRecipe = {.name = "cuda",
                            .compiler_variable = "GEMMGATE_NVCC",
                            .compiler_wanted = "nvcc",
                            .device_file = "/dev/nvidiactl",
                            .default_architecture = "sm_90",
                            .architectures_wanted = "NVIDIA GPUs, such as sm_90",
                            .builds_for = is_nvidia_architecture,
                            .find_compiler = find_nvcc,
                            .compile = compile_for_cuda,
                            .link_command = cuda_link_command};

}  // namespace gemmgate::building
