#include "generators/suite.hpp"

#include <algorithm>

#include "generators/toml_file.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostVectors = 100'000;

struct BuiltInSuite {
  std::string_view name, text;
};

constexpr BuiltInSuite kBuiltInSuites[] = {
#include "built_in_suites.inc"
};

std::vector<const Pattern*> patterns_of(const TomlTable& table, const Problem& formats) {
  std::vector<const Pattern*> patterns;
  for (const TomlValue& name : table.list("patterns"))
    patterns.push_back(&name.parsed(find_pattern));
  return patterns.empty() ? default_patterns(formats) : patterns;
}

Experts experts_of(const TomlTable& table) {
  Experts experts;
  if (const std::optional<TomlValue> count = table.single("experts"))
    experts.count = count->integer(1, kMostExperts);
  if (const std::optional<TomlValue> top_k = table.single("top_k"))
    experts.top_k = top_k->integer(1, kLargestTopK);
  experts.weighted = experts.is_routed();
  for (const TomlValue& flags : table.list("slots"))
    flags.parsed([&](std::string_view text) { set_slot_flags(experts, text); });
  return experts;
}

std::vector<const Routing*> routings_of(const TomlTable& table) {
  std::vector<const Routing*> routings;
  for (const TomlValue& name : table.list("routings")) {
    if (!table.single("experts")) fail("{}: routings need the key 'experts'", name.place);
    routings.push_back(&name.parsed(find_routing));
  }
  return routings;
}

// One [[vectors]] table stands for every combination of its formats, shapes and patterns.
void expand(const TomlTable& table, std::uint64_t suite_seed,
            std::vector<VectorRequest>& requests) {
  table.allow_only({"weights", "shapes", "patterns", "activations", "bias", "seed", "repeat_to",
                    "experts", "top_k", "slots", "routings"});
  for (const std::string_view key : {"weights", "shapes"}) {
    if (table.list(key).empty())
      fail("{}: this [[vectors]] table needs the key '{}'", table.place, key);
  }
  const std::optional<TomlValue> seed = table.single("seed");
  const std::optional<TomlValue> activations = table.single("activations");
  const std::optional<TomlValue> bias = table.single("bias");
  const std::optional<TomlValue> repeat_to = table.single("repeat_to");
  for (const TomlValue& weights : table.list("weights")) {
    Problem formats{.weights = &weights.parsed(find_weight_format)};
    if (activations) formats.activations = &activations->parsed(find_activation_format);
    if (bias) formats.bias = bias->parsed(find_bias_type);
    formats.experts = experts_of(table);
    const std::vector<const Pattern*> patterns = patterns_of(table, formats);
    for (const TomlValue& shape : table.list("shapes")) {
      VectorRequest request{formats.with_shape(shape.parsed(parse_shape))};
      const Shape size = request.problem.shape;
      request.seed = seed ? seed->integer(0, INT64_MAX) : suite_seed;
      if (repeat_to)
        request.repeat_to =
            repeat_to->integer(size.m, kMostRepeatedElements / std::max(size.n, size.k));
      for (const Pattern* pattern : patterns) {
        request.pattern = pattern;
        shape.parsed([&](std::string_view) { return complete_requests({request}); });
        add_with_routings(request, routings_of(table), requests);
      }
      if (requests.size() > kMostVectors)
        fail("{}: the limit for a suite is {} vectors", table.place, kMostVectors);
    }
  }
}

}  // namespace

std::vector<VectorRequest> parse_suite(std::string_view text, const std::string& file_name) {
  const TomlTable suite = parse_toml(text, file_name);
  suite.allow_only({"vectors", "seed"});
  const std::optional<TomlValue> seed = suite.single("seed");
  std::vector<VectorRequest> requests;
  for (const TomlTable& table : suite.tables("vectors"))
    expand(table, seed ? seed->integer(0, INT64_MAX) : 0, requests);
  if (requests.empty()) fail("{} has no [[vectors]] table", file_name);
  return requests;
}

std::vector<VectorRequest> load_suite(const std::string& name) {
  std::vector<std::string> built_in;
  for (const BuiltInSuite& suite : kBuiltInSuites) {
    if (suite.name == normalized(name)) return parse_suite(suite.text, name);
    built_in.emplace_back(suite.name);
  }
  if (!Path(name).has_extension() && !std::filesystem::exists(name)) {
    fail("unknown suite '{}': it is neither a file nor built in ({})", name, join(built_in));
  }
  return parse_suite(read_file(name, 1 << 20), name);
}

}  // namespace gemmgate
