#include "workflows/generate.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "generators/importers/model_shapes.hpp"
#include "generators/suite.hpp"
#include "reports/paths.hpp"
#include "reports/progress.hpp"
#include "reports/table.hpp"
#include "workflows/derive.hpp"
#include "workflows/gate.hpp"

namespace gemmgate {
namespace {

ModelShapes read_model(const ModelOptions& model) {
  return read_model_shapes(model.config, model.ranks, model.treat_as);
}

std::string caveats(const ModelShapes& model) {
  std::string text;
  for (const std::string& warning : model.warnings) text += "warning: " + warning + "\n";
  if (!model.not_covered.empty()) text += "not covered: " + join(model.not_covered, "; ") + "\n";
  return text;
}

bool has_experts(const ModelShapes& model) {
  return std::ranges::any_of(model.layers,
                             [](const LayerShape& layer) { return layer.experts.has_value(); });
}

// Empty if the layer's shard fits the format.
std::string misfit(const LayerShape& layer, const Format& format) {
  if (layer.k % format.k_multiple() != 0)
    return strfmt("K = {} does not divide into {}'s groups of {}", layer.k, format.name,
                  format.k_multiple());
  return layer.n % format.row_multiple() != 0
             ? strfmt("N = {} is not a multiple of {}, as {} needs", layer.n, format.row_multiple(),
                      format.name)
             : "";
}

std::vector<const Routing*> named_routings(const GenerateOptions& options) {
  std::vector<const Routing*> routings;
  routings.reserve(options.routings.size());
  for (const std::string& name : options.routings) routings.push_back(&find_routing(name));
  return routings;
}

std::vector<const Pattern*> chosen_patterns(const GenerateOptions& options,
                                            const Problem& problem) {
  std::vector<const Pattern*> patterns;
  patterns.reserve(options.patterns.size());
  for (const std::string& name : options.patterns) patterns.push_back(&find_pattern(name));
  return patterns.empty() ? default_patterns(problem) : patterns;
}

void add_shape(const GenerateOptions& options, Shape shape, const Format& format,
               std::vector<VectorRequest>& requests) {
  Problem problem = make_problem(shape, format.name, options.activations, options.bias);
  const std::int64_t top_k = options.form.top_k;
  problem.experts = {.count = options.experts, .top_k = top_k, .weighted = top_k > 0};
  set_slot_flags(problem.experts, options.form.slots);
  if (!options.routings.empty() && !problem.experts.any()) fail("--routing goes with --experts");
  for (const Pattern* pattern : chosen_patterns(options, problem))
    add_with_routings({.problem = problem, .pattern = pattern}, named_routings(options), requests);
}

void add_layer(const GenerateOptions& options, const LayerShape& layer, const Format& format,
               std::vector<VectorRequest>& requests, std::vector<std::string>& notes) {
  Problem problem = make_problem({options.model_rows, layer.n, layer.k}, format.name,
                                 options.activations, options.bias);
  if (!layer.experts || !options.asks_for_experts()) {
    for (const Pattern* pattern : chosen_patterns(options, problem))
      requests.push_back({.problem = problem, .pattern = pattern, .label = layer.name});
    return;
  }
  ExpertRole role = *layer.experts;
  if (options.experts > 0) role.count = options.experts;
  if (role.count == 0) fail("no config gives the number of the model's experts; add --experts");
  problem.experts = choose_form(role, options.form, notes);
  // Each of these vectors may take gigabytes, so there are few unless more are named.
  for (const Pattern* pattern : chosen_patterns(options, problem)) {
    if (options.patterns.empty() && pattern != &kDense && pattern != &kNormal) continue;
    std::vector<const Routing*> routings = named_routings(options);
    if (routings.empty() && pattern == &kDense) routings = {&kEvenRouting, &find_routing("skewed")};
    add_with_routings({.problem = problem, .pattern = pattern, .label = layer.name}, routings,
                      requests);
  }
}

// Fails if options for experts find none. Without such options, says how to get them.
void check_expert_layers(const GenerateOptions& options, const ModelShapes& model,
                         std::vector<std::string>& notes) {
  if (options.asks_for_experts() && !has_experts(model))
    fail(
        "none of these layers has experts, so drop the options for them; `gemmgate shapes` shows "
        "which have");
  if (!options.asks_for_experts() && has_experts(model))
    notes.emplace_back(
        "each expert layer is the dense GEMM of one expert; --grouped gives it all of them");
}

std::vector<VectorRequest> requests_for_shapes(const GenerateOptions& options, std::string& notes) {
  if (options.weights.empty()) fail("--shape and --model need --weights, such as --weights int4");
  ModelShapes model;
  std::vector<std::string> expert_notes;
  if (!options.model.config.empty()) {
    model = read_model(options.model);
    notes = caveats(model);
    std::erase_if(model.layers, [&](const LayerShape& layer) {
      return !options.layers.empty() &&
             std::ranges::none_of(options.layers, [&](const std::string& glob) {
               return matches_glob(glob, layer.name);
             });
    });
    if (model.layers.empty())
      fail("no layer matches --layer {}; `gemmgate shapes` lists them", join(options.layers));
    check_expert_layers(options, model, expert_notes);
  }
  std::vector<VectorRequest> requests;
  for (const std::string& name : options.weights) {
    const Format& format = find_weight_format(name);
    for (const std::string& shape : options.shapes)
      add_shape(options, parse_shape(shape), format, requests);
    for (const LayerShape& layer : model.layers) {
      const std::string problem = misfit(layer, format);
      if (!problem.empty())
        fail("layer {} at --tp {}: {}; choose other layers with --layer", layer.name,
             options.model.ranks, problem);
      add_layer(options, layer, format, requests, expert_notes);
    }
  }
  for (const std::string& note : expert_notes) notes += "note: " + note + "\n";
  return requests;
}

void keep_chosen(const GenerateOptions& options, std::vector<VectorRequest>& requests) {
  const auto among = [](const std::vector<std::string>& names, const auto* entry, auto find) {
    return names.empty() || std::ranges::count_if(names, [&](const std::string& name) {
                              return &find(name) == entry;
                            }) > 0;
  };
  std::erase_if(requests, [&](const VectorRequest& request) {
    return !among(options.weights, request.problem.weights, find_weight_format) ||
           !among(options.patterns, request.pattern, find_pattern);
  });
  if (requests.empty()) fail("none of those vectors has the chosen --weights and --pattern");
}

std::vector<VectorRequest> requests_for_plugin(const Installation& installation,
                                               const GenerateOptions& options, std::string& notes) {
  const std::unique_ptr<PluginSubject> subject = installation.load({options.plugin});
  const GatePlan plan =
      plan_gate(subject.get(), select_configurations(subject->info(), options.filters), {});
  for (const auto& [name, survey] : plan.surveys()) {
    if (!survey.obstacle.empty())
      notes += printable(strfmt("note: {} {}", name, describe_obstacle(survey))) + "\n";
  }
  std::vector<VectorRequest> requests;
  requests.reserve(plan.source.vectors.size());
  for (const VectorInfo& vector : plan.source.vectors)
    requests.push_back(request_with_id(vector.id).value());
  return requests;
}

}  // namespace

std::string run_generate(const Installation& installation, const GenerateOptions& options) {
  const std::array sources{!options.suite.empty(), !options.plugin.empty(), !options.shapes.empty(),
                           !options.model.config.empty()};
  if (std::ranges::count(sources, true) != 1)
    fail("generate needs exactly one of --suite, --for, --shape and --model");
  std::string notes;
  std::vector<VectorRequest> requests;
  if (sources[0] || sources[1]) {
    if (!options.activations.empty() || !options.bias.empty())
      fail("{} goes with --shape or --model; a suite or a plug-in names its own",
           options.bias.empty() ? "--activations" : "--bias");
    if (options.experts > 0 || options.form.top_k > 0 || !options.form.slots.empty() ||
        !options.routings.empty())
      fail(
          "--experts, --top-k, --slots and --routing go with --shape or --model; a suite or a "
          "plug-in names its own");
    requests =
        sources[0] ? load_suite(options.suite) : requests_for_plugin(installation, options, notes);
    keep_chosen(options, requests);
  } else {
    requests = requests_for_shapes(options, notes);
  }
  for (VectorRequest& request : requests) request.seed = options.seed.value_or(request.seed);
  requests = complete_requests(requests);

  const auto work_of = [](const VectorRequest& request) {
    const Shape shape = request.problem.shape;
    const Experts& experts = request.problem.experts;
    // Drawing a weight costs about 200 products.
    const std::int64_t rows =
        shape.m * experts.slots_per_token() + 200 * std::max<std::int64_t>(experts.count, 1);
    return Shape{rows, shape.n, shape.k}.products();
  };
  double work = 0;
  double bytes = 0;
  for (const VectorRequest& request : requests) {
    work += work_of(request);
    require_memory(request.problem.operand_bytes(), "shape " + to_string(request.problem.shape));
    bytes += request.problem.operand_bytes() + (request.pattern->exact_bits > 0 ? 4.0 : 8.0) *
                                                   request.problem.output_rows() *
                                                   request.problem.shape.n;
  }
  VectorWriter writer(options.output);
  const double free_bytes =
      std::filesystem::space(std::filesystem::absolute(options.output).parent_path()).available;
  if (bytes > free_bytes)
    fail("cannot write {}: it needs {}, and the disk has {} of space left", options.output.string(),
         as_size(bytes), as_size(free_bytes));
  Progress progress("generate", work);
  for (const VectorRequest& request : requests) {
    write_vector(writer, request,
                 [&](double share) { progress.advance(share * work_of(request), id_of(request)); });
  }
  writer.commit();
  return notes + strfmt("wrote {} to {} ({})\n", counted(requests.size(), "vector"),
                        options.output.string(),
                        as_size(std::filesystem::file_size(options.output)));
}

std::string run_shapes(const ModelOptions& options, const std::vector<std::string>& weights) {
  const ModelShapes model = read_model(options);
  const bool shows_experts = has_experts(model);
  Table table{{"layer", "NxK", shows_experts ? "experts" : "", ""}};
  for (const LayerShape& layer : model.layers) {
    std::vector<std::string> misfits;
    for (const std::string& name :
         weights.empty() ? std::vector<std::string>{"mxfp4", "int4"} : weights)
      misfits.push_back(misfit(layer, find_weight_format(name)));
    std::erase(misfits, "");
    std::vector<std::string> row{layer.name, strfmt("{}x{}", layer.n, layer.k)};
    if (shows_experts) row.push_back(layer.experts ? layer.experts->describe() : "");
    row.push_back(join(misfits, "; "));
    table.rows.push_back(row);
  }
  return strfmt("{}, one of {}\n{}{}", model.title, counted(options.ranks, "rank"), table.text(),
                caveats(model));
}

}  // namespace gemmgate
