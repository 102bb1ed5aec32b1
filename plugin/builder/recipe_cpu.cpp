// The emulator. Clang makes its two usual passes over a HIP source. The host's gives an object
// file. The device's gives LLVM IR, which hipemu-lower turns into another.
#include <hipemu/targets.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "plugin/builder/inputs.hpp"
#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestClang = 19;
// The lowering reads the IR of a clang up to this version. It is 0 if there was no LLVM to build
// with.
constexpr int kLlvmVersion = GEMMGATE_LLVM_VERSION;

bool is_emulated(std::string_view architecture) {
  return hipemu::find_target(architecture) != nullptr;
}

int version_of(const fs::path& clang) {
  return std::atoi(output_of({clang, "-dumpversion"}).c_str());
}

fs::path find_clang() {
  for (int version = kLlvmVersion; version >= kOldestClang; --version) {
    if (fs::path found = find_program("clang++-" + std::to_string(version)); !found.empty())
      return found;
  }
  const fs::path plain = find_program("clang++");
  return !plain.empty() && version_of(plain) >= kOldestClang ? plain : "";
}

bool has_flag(const Command& flags, std::string_view flag) {
  return std::ranges::count(flags, flag) != 0;
}

struct Gpu {
  const hipemu::Target& target;
  unsigned wave_size;
};

// A list of architectures may be meant for hipcc, which builds for all. The emulator is one GPU:
// one of the default's family if the list has any, and otherwise the first that it knows.
Gpu chosen_gpu(const BuildRequest& request) {
  const hipemu::Target* chosen = nullptr;
  for (const std::string& name : architectures(request, kCpuRecipe)) {
    const hipemu::Target* target = hipemu::find_target(name);
    if (target != nullptr && (chosen == nullptr || target->family == hipemu::kTargets[0].family))
      chosen = target;
  }
  const hipemu::Target& target = chosen != nullptr ? *chosen : hipemu::kTargets[0];
  bool asks_for_64 = false;
  for (const std::string& flag : request.flags) {
    if (flag.ends_with("wavefrontsize64")) asks_for_64 = flag == "-mwavefrontsize64";
  }
  return {target, target.is_cdna() || asks_for_64 ? 64U : 32U};
}

void check_clang(const fs::path& clang, const hipemu::Target& target) {
  if (kLlvmVersion == 0) {
    fail(
        "the cpu back end needs gemmgate to be built with LLVM's development files, 19 or newer "
        "(Debian: llvm-22-dev)");
  }
  const int version = version_of(clang);
  if (version > kLlvmVersion) {
    fail("{} is clang {}, but gemmgate was built with LLVM {}, which cannot read its code",
         clang.string(), version, kLlvmVersion);
  }
  if (version != 0 && version < target.oldest_clang) {
    fail("{} needs clang {} or newer, and gemmgate built with such an LLVM: {} is clang {}",
         target.name, target.oldest_clang, clang.string(), version);
  }
}

// What every pass gets. Newer clangs no longer define the wave's size, which kernels still ask for.
Command gpu_flags(const Gpu& gpu) {
  Command flags = {"-x",
                   "hip",
                   "--offload-arch=" + std::string(gpu.target.name),
                   "-nogpulib",
                   "-nogpuinc",
                   "--hip-version=6.4.0",
                   "-std=gnu++17",
                   "-D__HIP_EMULATOR__",
                   "-Wno-builtin-macro-redefined"};
  for (const std::string macro : {"__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"}) {
    append(flags, {"-U" + macro, strfmt("-D{}={}", macro, gpu.wave_size)});
  }
  if (gpu.wave_size == 64) flags.emplace_back("-mwavefrontsize64");
  return flags;
}

// AMD's HIP headers if there are any, and otherwise the emulator's own.
Command header_flags(const BuildRequest& request) {
  const fs::path own = request.support_dir / "cpu/include";
  Command flags = {"-D__HIP_PLATFORM_AMD__",         "-isystem",
                   request.support_dir / "include",  "--system-header-prefix=hip/",
                   "--system-header-prefix=hipemu/", "-include",
                   "__clang_hip_runtime_wrapper.h"};
  if (const fs::path amd = find_amd_headers(request.flags); !amd.empty()) {
    // /usr/include must stay behind the C++ library's folders.
    append(flags, {amd == "/usr/include" ? "-idirafter" : "-isystem", amd, "-idirafter", own});
  } else {
    // They must win over an old ROCm among the user's include paths, so they come by -I.
    append(flags, {"-I", own, "-include", own / "hip/hip_runtime.h"});
  }
  return flags;
}

// The IR is left as the front end made it, so that the sanitizer sees every access of the source.
Command device_pass_flags() {
  return {"--offload-device-only", "--no-gpu-bundle-output", "-O2", "-emit-llvm", "-c", "-Xclang",
          "-disable-llvm-passes",
          // Kernels pun types, and count on a GPU's conversions.
          "-fno-strict-aliasing", "-fno-strict-float-cast-overflow", "-fno-builtin-printf"};
}

class Compilation {
 public:
  explicit Compilation(const CompileJob& job)
      : job_(job),
        request_(job.request),
        gpu_(chosen_gpu(request_)),
        scratch_(fs::temp_directory_path()),
        // It tells this file's kernels from those of the program's other files.
        id_(as_hex(hash_text(fs::absolute(job.source).string() + " " + join(job.flags, " ")))) {}

  void run_all() {
    check_clang(request_.compiler, gpu_.target);
    auto host = std::async(std::launch::async, [&] { return host_pass(); });
    device_pass();
    // The passes give the same warnings, so the host's are shown only with an error of its own.
    if (const FinishedProcess result = host.get(); !result.ending.succeeded()) {
      std::fputs(result.output.c_str(), stderr);
      throw Error(failure());
    }
    if (has_probes()) add_host_probes();
    run({"ld", "-r", scratch_ / "host.o", scratch_ / "device.o", "-o", job_.object}, failure());
    if (!job_.depfile.empty()) write_depfile();
  }

 private:
  std::string failure() const {
    return "cannot compile " + job_.source.string() + " for the cpu back end, as a " +
           std::string(gpu_.target.name);
  }

  bool has_probes() const { return request_.probes != Probes::kNone; }

  Command clang() const {
    Command command = {request_.compiler, "-O2", "-Qunused-arguments"};
    append(command, gpu_flags(gpu_));
    return command;
  }

  Command clang_for_source() const {
    Command command = clang();
    append(command, header_flags(request_));
    append(command, without_amdgpu_flags(job_.flags));
    // The driver of clang 19 drops the id when it makes only the host's pass.
    append(command, {"-cuid=" + id_, "-Xclang", "-cuid=" + id_});
    if (has_probes()) {
      // Probes find their files by the real paths in the debug information.
      std::erase_if(command, [](const std::string& flag) {
        return matches_glob("-f*-prefix-map=*", flag) ||
               matches_glob("-f*-compilation-dir=*", flag);
      });
      command.emplace_back("-fno-discard-value-names");
    }
    append(command, {"-gdwarf-4", "-gline-tables-only", "-fno-lto", job_.source});
    return command;
  }

  // The driver would write a depfile only for the host pass.
  Command outputs(const std::string& name, bool with_system_headers = true) const {
    Command flags = {"-o", scratch_ / name};
    for (const std::string& flag :
         Command{"-dependency-file", scratch_ / (name + ".d"), "-MT", job_.object}) {
      append(flags, {"-Xclang", flag});
    }
    if (with_system_headers) append(flags, {"-Xclang", "-sys-header-deps"});
    return flags;
  }

  // Only the compiler knows which headers are the system's, so it is asked for the others.
  std::vector<fs::path> probed_files(const std::string& pass) const {
    const std::vector<std::string>& globs = request_.probed_files;
    Command command = clang_for_source();
    append(command, {pass, "--no-gpu-bundle-output", "-w", "-E"});
    append(command, outputs("probed.i", /*with_system_headers=*/!globs.empty()));
    run(command, failure());
    std::vector<fs::path> files = listed_inputs(scratch_ / "probed.i.d");
    std::erase_if(files, [&](const fs::path& file) {
      const auto matches = [&](const std::string& glob) { return names_file(glob, file); };
      return !globs.empty() && std::ranges::none_of(globs, matches);
    });
    return files;
  }

  Command lowering(const std::string& pass) const {
    Command command = {request_.support_dir / "cpu/hipemu-lower",
                       "--gpu=" + std::string(gpu_.target.name),
                       "--wave-size=" + std::to_string(gpu_.wave_size), "--id=" + id_};
    if (!has_probes()) return command;
    if (request_.probes == Probes::kMutants) command.emplace_back("--mutants");
    for (const fs::path& file : probed_files(pass)) command.push_back("--probe=" + file.string());
    return command;
  }

  // The host pass has left IR. This also adds the dry run's hooks, as clang would have.
  void add_host_probes() const {
    Command lower = lowering("--offload-host-only");
    append(lower, {"--host-pass", scratch_ / "host.o", "-o", scratch_ / "host.o",
                   "-sanitizer-coverage-level=3", "-sanitizer-coverage-trace-pc",
                   "-sanitizer-coverage-trace-compares", "-sanitizer-coverage-prune-blocks=0"});
    run(lower, failure());
  }

  FinishedProcess host_pass() const {
    write_file(scratch_ / "id", id_);
    Command command = clang_for_source();
    append(command, {"--offload-host-only", "-c", "-fPIC", "-fvisibility=hidden", "-Xclang",
                     "-fcuda-include-gpubinary", "-Xclang", scratch_ / "id"});
    // A dry run follows a launcher's branches and comparisons. See plugin/runtime/dry_run.cpp.
    if (has_probes()) {
      append(command, {"-emit-llvm", "-Xclang", "-disable-llvm-passes"});
    } else if (job_.is_traced()) {
      append(command, {"-Xarch_host", "-fsanitize-coverage=trace-pc,trace-cmp,no-prune"});
    }
    // Without a depfile of the job's, the user's flags may ask for one.
    append(command, job_.depfile.empty() ? Command{"-o", scratch_ / "host.o"} : outputs("host.o"));
    return run_quietly(command);
  }

  void device_pass() const {
    Command source = clang_for_source();
    append(source, device_pass_flags());
    append(source, outputs("device.bc"));
    run(source, failure());

    Command library = clang();
    append(library, device_pass_flags());
    append(library, {"-I", request_.support_dir / "cpu/include", "-ffp-contract=off", "-w",
                     request_.support_dir / "cpu/library/library.hip"});
    if (request_.sanitize) library.emplace_back("-DHIPEMU_SANITIZE");
    append(library, outputs("library.bc"));
    run(library, failure());

    Command lower = lowering("--offload-device-only");
    append(lower, {scratch_ / "device.bc", scratch_ / "library.bc", "-o", scratch_ / "device.o"});
    if (request_.sanitize) lower.emplace_back("--sanitize");
    if (has_flag(job_.flags, "-fgpu-rdc")) lower.emplace_back("--relocatable");
    if (has_flag(job_.flags, "-w") || has_flag(job_.flags, "-Wno-attribute-warning"))
      lower.emplace_back("--quiet");
    run(lower, failure());
  }

  void write_depfile() const {
    std::string rules;
    for (const char* name : {"host.o.d", "device.bc.d", "library.bc.d"})
      rules += read_file(scratch_ / name, UINT64_MAX);
    write_file(job_.depfile, rules);
  }

  const CompileJob& job_;
  const BuildRequest& request_;
  const Gpu gpu_;
  const ScratchFolder scratch_;
  const std::string id_;
};

void compile(const CompileJob& job) { Compilation(job).run_all(); }

Command link_command(const BuildRequest& request, const Command& inputs) {
  const fs::path archives = request.support_dir / "cpu";
  Command command = {request.compiler, "-pthread"};
  // Each file's device code is whole already.
  std::ranges::remove_copy(inputs, std::back_inserter(command), "-fgpu-rdc");
  if (!request.executable) {
    append(command,
           {"-Wl,--undefined=gemmgate_plugin_entry", archives / "libgemmgate_plugin_runtime.a"});
  }
  if (request.sanitize) {
    append(command, {"-Wl,--undefined=hipemu_sanitizer", archives / "libgemmgate_sanitizer.a"});
  }
  append(command, {archives / "libgemmgate_emulator.a", "-ldl"});
  return command;
}

}  // namespace

const Recipe kCpuRecipe = {
    .name = "cpu",
    .compiler_variable = "GEMMGATE_CLANG",
    .compiler_wanted =
        "clang 19 or newer, and LLVM's development files when gemmgate is built (Debian: clang-22 "
        "and llvm-22-dev)",
    .device_file = "",
    .default_architecture = "gfx1201",
    .architectures_wanted =
        "gfx90a, gfx942, gfx950, gfx1100, gfx1101, gfx1102, gfx1151, gfx1200 and gfx1201",
    .builds_for = is_emulated,
    .find_compiler = find_clang,
    .compile = compile,
    .link_command = link_command};

}  // namespace gemmgate::building

std::vector<std::string> gemmgate::analysis_flags(const BuildRequest& request) {
  building::Command flags = building::gpu_flags(building::chosen_gpu(request));
  flags.emplace_back("--offload-device-only");
  building::append(flags, building::header_flags(request));
  building::append(flags, request.flags);
  building::append(flags, building::stand_in_flags(request));
  return flags;
}
