// `gemmgate build`.
#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/file_kinds.hpp"
#include "cli/output.hpp"
#include "cli/shared_options.hpp"

namespace gemmgate::cli {
namespace {

class BuildCommand : public Command {
 public:
  BuildCommand() {
    add_sources(options, build_);
    const auto set_backend = [this](const std::string& name) {
      build_.backend = parse_backend(normalized(name));
    };
    options
        .value("--backend", "NAME", set_backend,
               "cpu, cuda or hip; by default this machine's GPU, or else cpu")
        .one_of({"cpu", "cuda", "hip"});
    options.text("--arch", "LIST", build_.architectures,
                 "Such as sm_90 or gfx1201; by default this machine's GPU");
    options.flag("--sanitize", build_.sanitize, "For `gate --sanitize`; cpu only");
    options.flag("--coverage", coverage_,
                 "`gate` then reports the lines and branches that no case reached; cpu only");
    options.flag("--executable", build_.executable,
                 "Build a program from sources that have their own main");
    options.output(build_.output, "The plug-in").required();
    add_threads_and_verbose();
  }

 private:
  int run() override {
    note_unused({"--threads"}, "on the compilers, which use all cores");
    const bool backend_is_named = options.given("--backend");
    if (!backend_is_named)
      build_.backend = build_.sanitize || coverage_ ? Backend::kCpu : default_backend();
    if (coverage_) {
      build_.probes = Probes::kCoverage;
    } else {
      note_unused({"--files"}, "without --coverage");
      build_.probed_files.clear();
    }
    build_.support_dir = Installation::of_this_program().support_folder();
    require_place_for_binary(build_.output);
    try {
      build_plugin(build_);
    } catch (const std::exception& error) {
      const bool is_compile_error = std::string_view(error.what()).starts_with("cannot compile");
      if (is_compile_error && build_.backend == Backend::kCpu) {
        fail("{}; --arch chooses the GPU, `-- --rocm-path=DIR` AMD's own headers{}", error.what(),
             build_.torch ? "" : ", and --torch stands in for PyTorch's headers");
      }
      if (backend_is_named || build_.backend != Backend::kCuda) throw;
      fail("{}, which this machine's GPU chose; source with AMD's builtins needs --backend cpu",
           error.what());
    }
    print(strfmt("built {} for the {} back end\n", build_.output.string(),
                 backend_name(build_.backend)));
    return 0;
  }

  BuildRequest build_;
  bool coverage_ = false;
};

}  // namespace

std::unique_ptr<Command> build_command() { return std::make_unique<BuildCommand>(); }

}  // namespace gemmgate::cli
