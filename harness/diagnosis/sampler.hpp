// Chooses outputs of a failed launch, and decodes all that it takes to compute them again.
#pragma once

#include <map>

#include "base/random.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {

class Sampler {
 public:
  using Position = std::pair<std::int64_t, std::int64_t>;  ///< row and column

  struct DecodedColumn {
    std::vector<float> values;
    std::vector<double> scales;
  };

  /// Chooses the wrong outputs. The choice is random, and the same on every run.
  explicit Sampler(const WrongOutput& output);

  /// As many wrong outputs as there is time to recompute under a few hypotheses.
  std::span<const Position> wrong() const { return wrong_; }
  /// How many of them there is time to recompute under every hypothesis.
  std::size_t first_count() const { return std::min(sample_count_, wrong_.size()); }
  /// Whether wrong() is all the wrong outputs, and nothing else.
  bool has_all_wrong() const;

  Sample sample(Position at);
  std::vector<Sample> samples(std::span<const Position> positions);
  std::vector<Sample> right_anywhere();
  /// Right outputs in the rows and columns that have wrong ones.
  std::vector<Sample> right_nearby();
  /// The output at the same place of a launch in which the row was `a`.
  Sample sample_with(Position at, std::span<const float> a, double got);

  const std::vector<float>& row(std::int64_t m);
  const DecodedColumn& column(std::int64_t n);

 private:
  double slack(Position at) const;
  bool is_off(Position at) const;
  bool is_right(Position at) const;
  Position anywhere();

  const WrongOutput& output_;
  const Operands& operands_;
  std::size_t sample_count_;
  Random random_{0};
  std::vector<Position> wrong_;
  bool has_stand_ins_ = false;
  std::map<std::int64_t, std::vector<float>> rows_;
  std::map<std::int64_t, DecodedColumn> columns_;
};

}  // namespace gemmgate
