#include "plugin/builder/builder.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <ranges>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "base/linked_libraries.hpp"
#include "plugin/builder/inputs.hpp"
#include "plugin/builder/recipe.hpp"

namespace gemmgate {
namespace building {
namespace {

namespace fs = std::filesystem;

const Recipe& recipe_of(Backend backend) {
  constexpr const Recipe* kRecipes[] = {&kCpuRecipe, &kCudaRecipe, &kHipRecipe};
  return *kRecipes[static_cast<int>(backend)];
}

fs::path chosen_compiler(const Recipe& recipe) {
  const char* named = std::getenv(recipe.compiler_variable);
  return named != nullptr && *named != '\0' ? named : recipe.find_compiler();
}

// Checks what every step needs, and finds the compiler.
BuildRequest resolved(BuildRequest request) {
  if (request.sanitize && request.backend != Backend::kCpu) {
    throw std::runtime_error("--sanitize needs the cpu back end");
  }
  if (request.probes != Probes::kNone && request.backend != Backend::kCpu)
    throw std::runtime_error("--coverage needs the cpu back end");
  if (request.probes != Probes::kNone && request.executable)
    throw std::runtime_error("--coverage needs a plug-in, because it is `gate` that reports it");
  if (!fs::exists(request.support_dir / "include/gemmgate/kernel.hpp")) {
    throw std::runtime_error("gemmgate's headers are missing from " + request.support_dir.string());
  }
  request.compiler = find_compiler(request.backend, request.compiler);
  return request;
}

bool is_linker_input(const fs::path& file) {
  return file.extension() == ".o" || file.extension() == ".a" || file.extension() == ".so";
}

struct SortedFlags {
  Command compiler, linker;
};

SortedFlags sort_flags(const Command& flags) {
  SortedFlags sorted;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string& flag = flags[i];
    const bool takes_value = flag == "-l" || flag == "-L" || flag == "-Xlinker";
    if (takes_value && i + 1 < flags.size()) {
      append(sorted.linker, {flag, flags[++i]});
    } else if ((flag.starts_with("-l") && flag != "-lineinfo") || flag.starts_with("-L") ||
               flag.starts_with("-Wl,") || flag.starts_with("-fuse-ld") ||
               flag.starts_with("-static-") || (!flag.starts_with('-') && is_linker_input(flag))) {
      sorted.linker.push_back(flag);
    } else if (flag != "-shared" && flag != "-c") {
      sorted.compiler.push_back(flag);
      if (flag.starts_with("-fopenmp") || flag == "-fgpu-rdc") sorted.linker.push_back(flag);
    }
  }
  return sorted;
}

// The line of --version that has the number, as a C string's contents.
std::string compiler_version(const fs::path& compiler) {
  std::istringstream lines(output_of({compiler, "--version"}));
  for (std::string line; std::getline(lines, line);) {
    if (line.find("version") == std::string::npos && line.find("release") == std::string::npos) {
      continue;
    }
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '\\'; });
    return line;
  }
  return "unknown";
}

// Assembly, because every compiler driver takes it, and in no time.
fs::path compiler_note(const BuildRequest& request, const ScratchFolder& scratch) {
  fs::path object = scratch / "compiler.o";
  write_file(scratch / "compiler.s",
             ".section .note.GNU-stack,\"\",%progbits\n.section .rodata\n"
             ".globl gemmgate_compiler\ngemmgate_compiler: .asciz \"" +
                 compiler_version(request.compiler) + "\"\n");
  run({"as", scratch / "compiler.s", "-o", object}, "cannot run the assembler");
  return object;
}

void check_paths(const BuildRequest& request) {
  if (request.sources.empty()) throw std::runtime_error("there is no source file to build");
  if (request.output.empty() ||
      (fs::exists(request.output) && !fs::is_regular_file(request.output))) {
    throw std::runtime_error("the output '" + request.output.string() + "' is not a file name");
  }
  for (const fs::path& source : request.sources) {
    if (!fs::is_regular_file(source)) throw std::runtime_error("no such file: " + source.string());
    protect_input(source, request.output);
  }
  for (const std::string& flag : request.flags) {
    if (flag.starts_with('@')) protect_input(flag.substr(1), request.output);
  }
}

// Compiles one source of build_plugin, and checks the output against the headers that it read.
// Returns those files.
std::vector<fs::path> compile_for_plugin(const BuildRequest& request, const fs::path& source,
                                         const fs::path& object, bool is_runtime) {
  // A compiler writes one depfile, so the user's is read if there is one.
  const auto option = std::ranges::find(request.flags, "-MF");
  const bool has_depfile = !is_runtime && request.flags.end() - option >= 2;
  const fs::path depfile = has_depfile ? option[1] : object.string() + ".d";
  compile_source(request, source, object, has_depfile ? "" : depfile, is_runtime);
  std::vector<fs::path> inputs = listed_inputs(depfile);
  for (const fs::path& input : inputs) protect_input(input, request.output);
  return inputs;
}

void require_probed_files(const BuildRequest& request,
                          const std::vector<std::vector<fs::path>>& inputs) {
  for (const std::string& glob : request.probed_files) {
    const auto matches = [&](const fs::path& file) { return names_file(glob, file); };
    if (std::ranges::none_of(inputs | std::views::join, matches))
      throw std::runtime_error("no source or header of this build matches --files " + glob);
  }
}

}  // namespace

bool has_device(const Recipe& recipe, const fs::path& compiler) {
  return fs::exists(recipe.device_file) ||
         (recipe.native_architectures != nullptr && !recipe.native_architectures(compiler).empty());
}

Command stand_in_flags(const BuildRequest& request) {
  const fs::path folder = request.support_dir / "stand_ins";
  Command flags = {"-isystem", folder / "pybind11"};
  if (!request.torch) return flags;
  append(flags, {"-DGEMMGATE_TORCH", "-isystem", folder / "torch"});
  if (request.backend != Backend::kCuda)
    append(flags, {"-DUSE_ROCM=1", "-isystem", folder / "hipify", "-include", "cuda_runtime.h"});
  return flags;
}

Command without_amdgpu_flags(const Command& flags) {
  constexpr std::string_view kPrefixes[] = {"--offload-",
                                            "--amdgpu-",
                                            "--rocm-",
                                            "--hip-",
                                            "-fgpu-",
                                            "-fno-gpu-",
                                            "-fhip-",
                                            "-munsafe-fp-atomics",
                                            "-mcumode",
                                            "-mno-cumode",
                                            "-mwavefrontsize",
                                            "-mno-wavefrontsize64",
                                            "-mcode-object-version",
                                            "-xhip",
                                            "-mllvm=-amdgpu",
                                            "-mllvm=--amdgpu"};
  Command kept;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string& flag = flags[i];
    const std::string next = i + 1 < flags.size() ? flags[i + 1] : "";
    if (flag == "-x" || (flag == "-mllvm" && next.find("amdgpu") != std::string::npos)) {
      ++i;
    } else if (std::ranges::none_of(kPrefixes,
                                    [&](auto start) { return flag.starts_with(start); })) {
      kept.push_back(flag);
    }
  }
  return kept;
}

void run_compiler(const CompileJob& job, Command command, const fs::path& output) {
  if (!job.depfile.empty()) append(command, {"-MD", "-MF", job.depfile, "-MT", job.object});
  append(command, {job.source, "-o", output});
  run(command, "cannot compile " + job.source.string() + " for the " +
                   std::string(backend_name(job.request.backend)) + " back end");
}

}  // namespace building

using namespace building;

std::string_view backend_name(Backend backend) { return recipe_of(backend).name; }

Backend parse_backend(std::string_view name) {
  for (const Backend backend : {Backend::kCpu, Backend::kCuda, Backend::kHip}) {
    if (backend_name(backend) == name) return backend;
  }
  throw std::runtime_error("unknown back end '" + std::string(name) + "': use cpu, cuda or hip");
}

Backend default_backend() {
  for (const Backend backend : {Backend::kHip, Backend::kCuda}) {
    const fs::path compiler = chosen_compiler(recipe_of(backend));
    if (!compiler.empty() && has_device(recipe_of(backend), compiler)) return backend;
  }
  return Backend::kCpu;
}

fs::path find_compiler(Backend backend, const fs::path& named) {
  const Recipe& recipe = recipe_of(backend);
  const fs::path chosen = named.empty() ? chosen_compiler(recipe) : named;
  if (chosen.empty()) {
    throw std::runtime_error("the " + std::string(recipe.name) + " back end needs " +
                             recipe.compiler_wanted + ": install it, or set " +
                             recipe.compiler_variable);
  }
  fs::path found = find_program(chosen);
  if (found.empty()) throw std::runtime_error("no such compiler: " + chosen.string());
  return found;
}

void compile_source(const BuildRequest& request, const fs::path& source, const fs::path& object,
                    const fs::path& depfile, bool is_runtime) {
  Command flags = sort_flags(request.flags).compiler;
  // The runtime's kernels must still be built for the same GPU.
  if (is_runtime) {
    std::erase_if(flags, [](const std::string& flag) {
      return !flag.starts_with("--offload-arch=") && !flag.starts_with("-arch=") &&
             !flag.starts_with("-gencode=") && !flag.starts_with("--rocm-");
    });
  } else {
    append(flags, stand_in_flags(request));
  }
  recipe_of(request.backend)
      .compile({resolved(request), source, object, depfile, flags, is_runtime});
}

std::vector<fs::path> runtime_sources(const BuildRequest& request) {
  if (request.executable || request.backend == Backend::kCpu) return {};
  const fs::path folder = request.support_dir / "runtime";
  return {folder / "gpu.hip",     folder / "entry.cpp",       folder / "device.cpp",
          folder / "dry_run.cpp", folder / "dry_run_gpu.cpp", folder / "sparse_memory_gpu.cpp"};
}

void link_objects(const BuildRequest& request) {
  const BuildRequest ready = resolved(request);
  check_paths(ready);
  const ScratchFolder scratch(ready.output.parent_path());
  Command inputs(ready.sources.begin(), ready.sources.end());
  const fs::path depfile = scratch / "link.d";
  append(inputs, {"-Xlinker", "--dependency-file=" + depfile.string()});
  append(inputs, sort_flags(ready.flags).linker);
  if (!ready.executable) {
    append(inputs, {compiler_note(ready, scratch), "-shared"});
    // An undefined name fails now, not when loading. The emulator's threads outlive a dlclose.
    const std::string exports = ready.support_dir / "runtime/exports.map";
    append(inputs, {"-Xlinker", "--version-script=" + exports, "-Xlinker", "--no-undefined",
                    "-Xlinker", "-znodelete"});
  }
  Command command = recipe_of(ready.backend).link_command(ready, inputs);
  append(command, {"-o", scratch / "output"});
  run(command, "cannot link " + ready.output.string());
  const std::vector<fs::path> linked = listed_inputs(depfile);
  for (const fs::path& input : linked) protect_input(input, ready.output);
  if (!ready.executable) record_linked_libraries(scratch / "output", linked);
  fs::rename(scratch / "output", ready.output);
}

void build_plugin(const BuildRequest& request) {
  check_paths(request);
  if (request.probes != Probes::kNone && std::ranges::all_of(request.sources, is_linker_input))
    throw std::runtime_error(request.sources[0].string() +
                             " is built already; name the HIP sources to measure");
  const BuildRequest ready = resolved(request);
  const ScratchFolder scratch(ready.output.parent_path());
  BuildRequest linking = ready;
  std::ranges::copy(runtime_sources(ready), std::back_inserter(linking.sources));

  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(linking.sources.size());
  std::vector<std::vector<fs::path>> inputs(linking.sources.size());
  const auto compile_some = [&] {
    for (std::size_t i = 0; (i = next++) < linking.sources.size();) {
      if (is_linker_input(linking.sources[i])) continue;
      const fs::path object = scratch / (std::to_string(i) + ".o");
      try {
        inputs[i] =
            compile_for_plugin(ready, linking.sources[i], object, i >= ready.sources.size());
      } catch (...) {
        errors[i] = std::current_exception();
        return;
      }
      linking.sources[i] = object;
    }
  };
  std::vector<std::future<void>> jobs(
      std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, linking.sources.size()));
  for (auto& job : jobs) job = std::async(std::launch::async, compile_some);
  for (auto& job : jobs) job.get();
  // The first source's error is reported, whichever thread was quickest.
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  require_probed_files(ready, inputs);
  link_objects(linking);
}

}  // namespace gemmgate
