#include "cli/shared_options.hpp"

#include "base/error.hpp"
#include "workflows/devices.hpp"

namespace gemmgate::cli {

std::vector<std::int64_t> parse_ranges(const std::string& list) {
  constexpr std::int64_t kLongestRange = 100'000;
  const auto number = [&](std::string_view digits) {
    const std::int64_t value = parse_integer(digits).value_or(0);
    if (value < 1 || value > kMostRepeatedElements)
      fail("'{}' is not a list of positive whole numbers, such as 1,17,32..40", list);
    return value;
  };
  std::vector<std::int64_t> rows;
  for (const std::string& item : split(list, ',')) {
    const std::size_t gap = std::min(item.find(".."), item.find('-'));
    const std::int64_t first = number(item.substr(0, gap));
    const std::int64_t last =
        gap == std::string::npos ? first : number(item.substr(gap + (item[gap] == '-' ? 1 : 2)));
    if (last < first || last - first > kLongestRange)
      fail("'{}' has a range that is empty or longer than {}", list, kLongestRange);
    for (std::int64_t m = first; m <= last; ++m) rows.push_back(m);
  }
  return rows;
}

void add_sources(Options& options, BuildRequest& build) {
  const auto add_source = [&](const std::string& path) {
    if (is_python_plugin(path))
      fail("{} is Python, and only HIP sources are compiled; give it to `gemmgate gate --kernels`",
           path);
    build.sources.emplace_back(path);
  };
  options.input("sources", "FILE", add_source, "HIP sources; compiler flags follow --")
      .takes(Option::Count::kWordList)
      .required();
  options.after_dashes = &build.flags;
  options.flag("--torch", build.torch, "Build a PyTorch extension's sources without PyTorch");
  options.texts("--files", "GLOB", build.probed_files,
                "The sources and headers to measure; by default all but the system's");
}

void add_kernels(Options& options, Path& plugin) {
  options.input("--kernels", "PLUGIN", plugin,
                "A .so or .py plug-in; without it the bundled one runs, on a GPU if there is one");
}

void add_emulated_gpu(Options& options, PluginChoice& plugin) {
  options
      .text("--arch", "NAME", plugin.emulated_gpu,
            "Run gemmgate's own kernels on the emulator, as this GPU")
      .one_of(kEmulatedGpus);
}

void add_filter(Options& options, Words& filters) {
  options.texts("--filter", "GLOB", filters,
                "Only configurations whose name matches; may be repeated");
}

void add_demands(Options& options, Demands& demands) {
  options.value("--exact-bits", "0..24", integer(demands.exact_bits, 0, 24),
                "Demand exact results only from vectors that need at most this many bits");
  options.value("--tolerance", "0..0.999", real(demands.tolerance, 0, 0.999),
                "The relative error to accept from configurations that declare no tolerance");
}

void add_strict(Options& options, Demands& demands) {
  options.flag("--strict", demands.strict,
               "Also fail on hazards: what goes wrong beyond a kernel's promises");
}

void add_replay(Options& options, Selection& selection, PluginChoice& plugin) {
  add_filter(options, selection.filters);
  options.texts("--vector", "GLOB", selection.vector_globs,
                "Only vectors whose id matches; may be repeated");
  const auto set_rows = [&](const std::string& list) { selection.m = parse_ranges(list); };
  options.value("--m", "LIST", set_rows, "Only these M, such as 1,17,32..40");
  options.value("--timeout", "SECONDS", real(plugin.timeout_seconds, 0.001, 1e9),
                "The time after which a launch has hung; by default from its size");
  options.flag("--require-gpu", plugin.require_gpu, "Fail unless the kernels run on a GPU");
  const auto set_device = [&](const std::string& number) {
    plugin.device = static_cast<int>(integer_in(number, 0, 255));
    use_device(*plugin.device);
  };
  options.value("--device", "NUMBER", set_device, "The GPU to run on; they count from 0");
  add_demands(options, selection.demands);
  options.value("--seed", "NUMBER", integer(selection.seed, 0, kLargestSeed),
                "Seeds the vectors that are made");
}

void add_shapes(Options& options, std::vector<Shape>& shapes, std::string help) {
  const auto add_shape = [&](const std::string& text) { shapes.push_back(parse_shape(text)); };
  options.value("--shape", "MxNxK", add_shape, std::move(help)).takes(Option::Count::kRepeated);
}

void add_timing(Options& options, std::vector<Shape>& shapes, int& rounds) {
  add_shapes(options, shapes, "A shape to time; may be repeated");
  options.value("--rounds", "3..10000", integer(rounds, 3, 10000), "Timed rounds");
}

Store row_count(std::int64_t& rows) {
  return [&rows](const std::string& text) {
    const std::vector<std::int64_t> list = parse_ranges(text);
    if (list.size() > 1) fail("it takes one value here: a vector serves every smaller M too");
    rows = list[0];
  };
}

}  // namespace gemmgate::cli
