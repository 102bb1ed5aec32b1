#include "workflows/installation.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace gemmgate {

std::string PluginChoice::arguments() const {
  std::vector<std::string> words;
  if (!path.empty()) words.push_back(shell_option("--kernels", path.string()));
  if (sanitize) words.emplace_back("--sanitize");
  if (timeout_seconds > 0) words.push_back(strfmt("--timeout {}", timeout_seconds));
  return join(words, " ");
}

Installation Installation::of_this_program() {
  return {std::filesystem::read_symlink("/proc/self/exe")};
}

std::unique_ptr<PluginSubject> Installation::load(const PluginChoice& choice,
                                                  const std::string& family) const {
  const auto start = [&](const Path& plugin) {
    return std::make_unique<PluginSubject>(program, plugin, choice.timeout_seconds);
  };
  if (!choice.path.empty()) return start(choice.path);
  const auto own = [&](std::string_view backend) {
    return support_folder() / strfmt("{}-{}.so", family, backend);
  };

  std::string no_gpu = "it was not built for one";
  for (const std::string_view backend : {"cuda", "hip"}) {
    if (choice.sanitize || !std::filesystem::exists(own(backend))) continue;
    try {
      std::unique_ptr<PluginSubject> subject = start(own(backend));
      if (subject->info().on_gpu()) return subject;
      no_gpu = subject->info().device_error;
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& error) {  // the GPU's runtime library is not on this machine
      no_gpu = error.what();
    }
  }
  if (choice.require_gpu && !choice.sanitize)
    fail("--require-gpu: the {} plug-in has no GPU: {}", family, no_gpu);
  const Path emulated = own(choice.sanitize ? "cpu-sanitize" : "cpu");
  if (!std::filesystem::exists(emulated))
    fail("{} is missing: gemmgate was built without the emulator; name a plug-in with --kernels",
         emulated.string());
  return start(emulated);
}

std::unique_ptr<PluginSubject> Installation::open(const PluginChoice& choice,
                                                  const std::string& family) const {
  std::unique_ptr<PluginSubject> subject = load(choice, family);
  const SubjectInfo& info = subject->info();
  if (!info.device_error.empty()) fail("{} cannot run here: {}", info.path, info.device_error);
  if (choice.require_gpu && !info.on_gpu())
    fail("--require-gpu: {} runs on the emulator, not on a GPU", info.path);
  if (choice.sanitize && !info.sanitized) {
    fail(
        "--sanitize needs a plug-in from `gemmgate build --backend cpu --sanitize`, and {} is not "
        "one{}",
        info.path,
        info.backend == "cuda"
            ? "; on this GPU, put `compute-sanitizer --target-processes all` before the command"
            : "");
  }
  return subject;
}

}  // namespace gemmgate
