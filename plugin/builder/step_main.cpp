// gemmgate-step: one step of the build recipe, for CMake. It finds lib/gemmgate by being in it.
#include <cstdio>
#include <span>
#include <stdexcept>

#include "base/interrupt.hpp"
#include "plugin/builder/builder.hpp"

namespace {

constexpr const char* kUsage =
    "usage: gemmgate-step (compile|compile-runtime|link|build|print-flags) [--backend NAME] "
    "[--sanitize] [--coverage] [--executable] [--torch] [--compiler PATH] [--arch LIST] "
    "[--or-default-arch] "
    "[--depfile PATH] [-o OUTPUT] FILE... [-- FLAGS]";

void run_step(std::span<char*> words) {
  if (words.empty()) throw std::runtime_error(kUsage);
  gemmgate::BuildRequest request;
  request.support_dir = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::filesystem::path depfile;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const auto value = [&] {
      return ++i < words.size() ? words[i] : throw std::runtime_error(kUsage);
    };
    if (word == "--") {
      request.flags.assign(words.begin() + i + 1, words.end());
      break;
    }
    if (word == "--backend") {
      request.backend = gemmgate::parse_backend(value());
    } else if (word == "--sanitize") {
      request.sanitize = true;
    } else if (word == "--coverage") {
      request.probes = gemmgate::Probes::kCoverage;
    } else if (word == "--executable") {
      request.executable = true;
    } else if (word == "--torch") {
      request.torch = true;
    } else if (word == "--compiler") {
      request.compiler = value();
    } else if (word == "--arch") {
      request.architectures = value();
    } else if (word == "--or-default-arch") {
      request.default_architecture_will_do = true;
    } else if (word == "--depfile") {
      depfile = value();
    } else if (word == "-o") {
      request.output = value();
    } else {
      request.sources.emplace_back(word);
    }
  }

  const std::string_view step = words[0];
  if (step.starts_with("compile") && request.sources.size() == 1) {
    gemmgate::compile_source(request, request.sources[0], request.output, depfile,
                             step == "compile-runtime");
  } else if (step == "link") {
    gemmgate::link_objects(request);
  } else if (step == "build") {
    gemmgate::build_plugin(request);
  } else if (step == "print-flags") {
    for (const std::string& flag : gemmgate::analysis_flags(request)) std::puts(flag.c_str());
  } else {
    throw std::runtime_error(kUsage);
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    gemmgate::catch_interrupts();
    run_step({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gemmgate: %s\n", error.what());
    return 2;
  }
}
