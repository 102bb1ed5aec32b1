// The targets that have been chosen so far, and the shapes that their cases will have.
#pragma once

#include "harness/paths/targets.hpp"

namespace gemmgate {

/// What a case needs in order to cover the feature.
Target::Purpose purpose_of(const Feature& feature);

class Coverage {
 public:
  explicit Coverage(ShapeMap& map) : map_(map) {}

  void add(const Target& target);
  /// Whether a case on the path has a wanted shape, and the patterns that this purpose needs.
  bool has(int path, Target::Purpose purpose, const Region& wanted) const;
  bool has_on_any_path(const Region& wanted) const;
  bool has(const Feature& feature) const { return features_.contains(feature); }
  const std::vector<Target>& targets() const { return targets_; }

 private:
  ShapeMap& map_;
  std::vector<Target> targets_;
  std::multimap<int, std::pair<Shape, Target::Purpose>> cases_;  ///< by path
  std::set<Feature> features_;
};

}  // namespace gemmgate
