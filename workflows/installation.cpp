#include "workflows/installation.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "workflows/devices.hpp"

namespace gemmgate {
namespace {

constexpr int kMostDevices = 64;

// The option that rules the emulator out, or nothing.
std::string_view demand_for_gpu(const PluginChoice& choice) {
  if (!choice.environment.empty()) return "--devices";
  return choice.require_gpu ? "--require-gpu" : choice.device ? "--device" : "";
}

void note_fallback(const std::string& family, const std::string& reason) {
  static std::once_flag once;  // selftest opens its plug-in many times
  std::call_once(once, [&] {
    const std::string note = strfmt(
        "gemmgate: note: running on the emulator, because the {} plug-in cannot use this "
        "machine's GPU: {}\n",
        family, printable(reason));
    std::fputs(note.c_str(), stderr);
  });
}

Path emulated_plugin(const Path& folder, const PluginChoice& choice, const std::string& family) {
  const bool is_usual = choice.emulated_gpu.empty() || choice.emulated_gpu == kEmulatedGpus[0];
  if (!is_usual && std::ranges::count(kEmulatedGpus, choice.emulated_gpu) == 0)
    fail("--arch takes one of {}, not '{}'", join(kEmulatedGpus), choice.emulated_gpu);
  Path file = folder / strfmt("{}-cpu{}{}.so", family, choice.sanitize ? "-sanitize" : "",
                              is_usual ? "" : "-" + choice.emulated_gpu);
  if (std::filesystem::exists(file)) return file;
  if (is_usual) {
    fail("{} is missing: gemmgate was built without the emulator; name a plug-in with --kernels",
         file.string());
  }
  fail("{} is missing: in gemmgate's checkout, run `cmake --build build --target kernels_{}`",
       file.string(), choice.emulated_gpu);
}

}  // namespace

std::string PluginChoice::arguments() const {
  std::vector<std::string> words;
  if (!path.empty()) words.push_back(shell_option("--kernels", path.string()));
  if (sanitize) words.emplace_back("--sanitize");
  if (device) words.push_back(strfmt("--device {}", *device));
  if (!emulated_gpu.empty()) words.push_back("--arch " + emulated_gpu);
  if (timeout_seconds > 0) words.push_back(strfmt("--timeout {}", timeout_seconds));
  return join(words, " ");
}

Installation Installation::of_this_program() {
  return {std::filesystem::read_symlink("/proc/self/exe")};
}

std::unique_ptr<PluginSubject> Installation::load(const PluginChoice& choice,
                                                  const std::string& family) const {
  const auto start = [&](const Path& plugin) {
    return std::make_unique<PluginSubject>(program, plugin, choice.timeout_seconds,
                                           choice.environment);
  };
  if (!choice.path.empty()) {
    if (!choice.emulated_gpu.empty())
      fail("--arch is for gemmgate's own kernels; for yours, give it to `{}`",
           is_python_plugin(choice.path) ? "gemmgate.kernel" : "gemmgate build");
    return start(choice.path);
  }
  if (choice.sanitize || !choice.emulated_gpu.empty())
    return start(emulated_plugin(support_folder(), choice, family));

  std::string no_gpu =
      "it was not built for one; in gemmgate's checkout, with nvcc or ROCm installed, run "
      "`cmake --preset default && cmake --build build`";
  bool expects_gpu = std::filesystem::exists("/dev/kfd") ||
                     (std::filesystem::exists("/dev/nvidiactl") &&
                      !std::filesystem::exists(support_folder() / (family + "-cuda.so")));
  for (const std::string_view backend : {"cuda", "hip"}) {
    const Path plugin = support_folder() / strfmt("{}-{}.so", family, backend);
    if (!std::filesystem::exists(plugin)) continue;
    try {
      std::unique_ptr<PluginSubject> subject = start(plugin);
      if (subject->info().on_gpu()) return subject;
      no_gpu = subject->info().device_error;
      expects_gpu = expects_gpu || !subject->info().device.empty();
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& error) {  // the GPU's runtime library is not on this machine
      no_gpu = error.what();
    }
  }
  if (!demand_for_gpu(choice).empty())
    fail("{}: the {} plug-in has no GPU: {}", demand_for_gpu(choice), family, no_gpu);
  if (expects_gpu) note_fallback(family, no_gpu);
  return start(emulated_plugin(support_folder(), choice, family));
}

std::unique_ptr<PluginSubject> Installation::open(const PluginChoice& choice,
                                                  const std::string& family) const {
  std::unique_ptr<PluginSubject> subject = load(choice, family);
  const SubjectInfo& info = subject->info();
  if (!info.device_error.empty()) fail("{} cannot run here: {}", info.path, info.device_error);
  if (!demand_for_gpu(choice).empty() && !info.on_gpu())
    fail("{}: {} runs on the {}, not on a GPU", demand_for_gpu(choice), info.path,
         info.on_cpu ? "CPU" : "emulator");
  if (choice.sanitize && is_python_plugin(info.path))
    fail("--sanitize is for HIP sources on the emulator, and {} is Python", info.path);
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

std::vector<std::unique_ptr<PluginSubject>> Installation::open_on_devices(
    PluginChoice choice, const std::vector<std::int64_t>& numbers) const {
  std::vector<std::unique_ptr<PluginSubject>> subjects;
  const auto is_past_the_last = [&](int number) {
    if (number == 0) return false;  // `open` says what is wrong
    if (number == kMostDevices) return true;
    if (const std::optional<int> listed = count_of_listed_devices()) return number >= *listed;
    const PluginSubject tried(program, subjects[0]->info().path, choice.timeout_seconds,
                              settings_for_device(number));
    return tried.info().device.empty() || tried.info().on_cpu;
  };
  for (int i = 0; numbers.empty() ? !is_past_the_last(i) : i < std::ssize(numbers); ++i) {
    const int number = numbers.empty() ? i : static_cast<int>(numbers[i]);
    choice.environment = settings_for_device(number);
    const SubjectInfo& info = subjects.emplace_back(open(choice))->info();
    const SubjectInfo& first = subjects[0]->info();
    // A launcher's paths, and so the cases, depend on its GPU.
    if (info.device != first.device)
      fail("--devices needs GPUs of one model, but {} is a {}, and the first a {}", number,
           info.device, first.device);
    if (info.code_hashes() != first.code_hashes()) fail("{} changed during the run", info.path);
  }
  return subjects;
}

}  // namespace gemmgate
