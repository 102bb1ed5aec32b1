// The emulator: preprocess, rewrite what is not C++, and compile with clang for the host.
#include <cstdlib>
#include <set>

#include "emulator/rewrite/rewrite.hpp"
#include "plugin/builder/recipe.hpp"

namespace gemmgate::building {
namespace {

namespace fs = std::filesystem;

// These share RDNA4's instructions. A name may end in features, as in gfx1201:xnack-.
bool is_emulated(std::string_view architecture) {
  const std::string_view name = architecture.substr(0, architecture.find(':'));
  return name == "gfx1201" || name == "gfx1200" || name == "gfx12-generic";
}

Command language_flags(const BuildRequest& request) {
  Command flags = {"-std=gnu++17",
                   "-fdeclspec",
                   "-fsigned-char",
                   "-Wno-unknown-attributes",
                   "-Wno-ignored-attributes",
                   "-Wno-psabi"};
  // There is one pass, and it sees what hipcc's pass for a gfx1201 would.
  for (const char* macro :
       {"__HIP_EMULATOR__", "__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__",
        "__HIP_DEVICE_COMPILE__", "__AMDGCN__", "__AMDGPU__", "__gfx1201__", "__GFX12__",
        "__AMDGCN_WAVEFRONT_SIZE=32", "__AMDGCN_WAVEFRONT_SIZE__=32"}) {
    flags.push_back(std::string("-D") + macro);
  }
  // The emulator's hip/ must win over a ROCm among the user's include paths, so it comes by -I.
  append(flags, {"-I", request.support_dir / "cpu/include", "--system-header-prefix=hip/",
                 "--system-header-prefix=hipemu/", "-isystem", request.support_dir / "include",
                 "-include", request.support_dir / "cpu/include/hipemu/prelude.h"});
  return flags;
}

// These follow the user's flags, because results depend on them.
Command code_flags(bool sanitize) {
  Command flags = {
      "-fPIC", "-fvisibility=hidden", "-ftls-model=local-dynamic", "-fcf-protection=none",
      "-fno-stack-protector", "-fno-lto", "-fno-math-errno", "-gdwarf-4", "-gline-tables-only",
      // Kernels pun types, make misaligned vector accesses, and count on a GPU's conversions.
      "-fno-strict-aliasing", "-fmax-type-align=1", "-fno-strict-float-cast-overflow", "-Xclang",
      "-ffloat16-excess-precision=none", "-Xclang", "-fbfloat16-excess-precision=none",
      // The scheduler tells places in a kernel apart, and orders them, by their return addresses.
      "-Xclang", "-fconvergent-functions", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls",
      "-mllvm", "-disable-block-placement", "-mllvm", "-disable-tail-duplicate", "-mllvm",
      "-disable-branch-fold",
      // Ending a loop variable's lifetime takes a block that clang puts ahead of the loop's body,
      // and the code after the loop would end up there.
      "-Xclang", "-disable-lifetime-markers",
      // These warn about what came from macros, or about a GPU's unrolling.
      "-Wno-parentheses-equality", "-Wno-unused-value", "-Wno-self-assign",
      "-Wno-tautological-compare", "-Wno-constant-logical-operand", "-Wno-pass-failed",
      "-Wno-gnu-line-marker", "-Wno-gnu-statement-expression", "-Wno-undefined-internal",
      "-Wno-duplicate-decl-specifier"};
  if (!sanitize) return flags;
  // Every load and store calls the emulator's sanitizer. Loads stay where the source has them, even
  // if only one branch uses the value.
  flags.emplace_back("-fsanitize=kernel-address");
  for (const char* option :
       {"-asan-instrumentation-with-call-threshold=0", "-asan-stack=0", "-asan-globals=0",
        "-asan-opt=0", "-asan-kernel-mem-intrinsic-prefix", "-instcombine-code-sinking=false"}) {
    append(flags, {"-mllvm", option});
  }
  return flags;
}

std::string preprocess(const CompileJob& job, Command command, const ScratchFolder& scratch) {
  append(command, {"-D__HIP_EMULATOR_REWRITE__", "-E", "-x", "c++"});
  // Trial runs, whose errors may come from a question that has no answer yet. An answer may bring
  // in further files that ask.
  std::set<std::string> answered;
  for (bool again = true; again;) {
    Command trial = command;
    trial.push_back(job.source);
    again = false;
    for (const auto& [file, contents] : hipemu::answer_builtin_queries(output_of(trial))) {
      if (!answered.insert(file).second) continue;
      const fs::path stand_in = scratch / std::to_string(answered.size());
      write_file(stand_in, contents);
      append(command, {"-Xclang", "-remap-file", "-Xclang", file + ";" + stand_in.string()});
      again = true;
    }
  }
  run_compiler(job, command, scratch / "source.ii");
  return read_file(scratch / "source.ii", UINT64_MAX);
}

void compile(const CompileJob& job) {
  const BuildRequest& request = job.request;
  architectures(request, kCpuRecipe);  // It fails unless the emulator is one of them.
  Command command = {request.compiler, "-O2", "-Qunused-arguments"};
  append(command, language_flags(request));
  append(command, without_amdgpu_flags(job.flags));
  append(command, code_flags(request.sanitize));

  const ScratchFolder scratch(fs::temp_directory_path());
  const fs::path preprocessed = scratch / "source.ii";
  write_file(preprocessed, hipemu::rewrite(preprocess(job, command, scratch), request.sanitize));

  const auto translate = [&](const Command& step) {
    Command whole = command;
    append(whole, step);
    run(whole, "cannot compile " + job.source.string() + " for the cpu back end");
  };
  const Command in_one_step = {"-c", preprocessed, "-o", job.object};
  // A dry run follows a launcher's branches and comparisons. See plugin/runtime/dry_run.cpp.
  const bool traced = !request.executable;
  if (traced) command.emplace_back("-fsanitize-coverage=trace-pc,trace-cmp,no-prune");
  if (!request.sanitize && !traced) return translate(in_one_step);

  const fs::path file = scratch / "source.ll";
  translate({"-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", preprocessed, "-o", file});
  std::string module = read_file(file, UINT64_MAX);
  // The warning about an instruction that the emulator lacks comes from the code generator, which
  // can name its line only when it starts from source.
  if (!request.sanitize && module.find("\"dontcall-warn\"") != std::string::npos) {
    translate(in_one_step);
  }
  if (request.sanitize) module = hipemu::pin_loads(hipemu::mark_volatile_flags(module));
  write_file(file, traced ? hipemu::separate_host_code(module) : module);
  translate({"-c", "-w", file, "-o", job.object});
}

Command link_command(const BuildRequest& request, const Command& inputs) {
  const fs::path archives = request.support_dir / "cpu";
  Command command = {request.compiler, "-pthread"};
  append(command, inputs);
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

fs::path find_clang() {
  for (const char* name : {"clang++-19", "clang++-20", "clang++-21", "clang++-22"}) {
    if (fs::path found = find_program(name); !found.empty()) return found;
  }
  const fs::path plain = find_program("clang++");
  return !plain.empty() && std::atoi(output_of({plain, "-dumpversion"}).c_str()) >= 19 ? plain : "";
}

const Recipe kCpuRecipe = {
    .name = "cpu",
    .compiler_variable = "GEMMGATE_CLANG",
    .compiler_wanted = "clang 19 or newer (Debian: clang-19)",
    .device_file = "",
    .default_architecture = "gfx1201",
    .architectures_wanted = "RDNA4 (gfx1201, which also stands in for gfx1200)",
    .builds_for = is_emulated,
    .find_compiler = find_clang,
    .compile = compile,
    .link_command = link_command};

}  // namespace gemmgate::building

std::vector<std::string> gemmgate::analysis_flags(const BuildRequest& request) {
  building::Command flags = {"-x", "c++"};
  building::append(flags, building::language_flags(request));
  building::append(flags, request.flags);
  return flags;
}
