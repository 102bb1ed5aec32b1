// `gemmgate generate` and `gemmgate shapes`.
#pragma once

#include <optional>

#include "generators/generate.hpp"
#include "generators/importers/expert_form.hpp"
#include "workflows/installation.hpp"

namespace gemmgate {

struct ModelOptions {
  Path config;
  std::int64_t ranks = 1;
  std::string treat_as;
};

/// Exactly one of `suite`, `plugin`, `shapes` and `model` is set.
struct GenerateOptions {
  std::string suite;
  Path plugin;
  std::vector<std::string> filters;
  std::vector<std::string> shapes;
  ModelOptions model;
  std::vector<std::string> layers;  ///< globs
  std::int64_t model_rows = 260;

  /// For a suite or a plug-in, these two choose among its vectors.
  std::vector<std::string> weights, patterns;
  std::string activations, bias;
  /// Whether a model's expert layers get all their experts. Each option below implies it.
  bool grouped = false;
  std::int64_t experts = 0;
  FormOptions form;
  std::vector<std::string> routings;
  std::optional<std::uint64_t> seed;
  Path output;

  bool asks_for_experts() const {
    return grouped || experts > 0 || form.any() || !routings.empty();
  }
};

/// Returns what to tell the user.
std::string run_generate(const Installation& installation, const GenerateOptions& options);
std::string run_shapes(const ModelOptions& model, const std::vector<std::string>& weights);

}  // namespace gemmgate
