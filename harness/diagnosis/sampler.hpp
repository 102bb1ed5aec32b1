// Chooses the outputs of a failed launch that hypotheses are tried on.
#pragma once

#include "base/random.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "harness/diagnosis/sample.hpp"

namespace gemmgate {

class Sampler {
 public:
  using Position = std::pair<std::int64_t, std::int64_t>;  ///< row and column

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

 private:
  double slack(Position at) const;
  double declared_slack(Position at) const;
  double matrix_slack(Position at) const;
  bool is_off(Position at) const;
  bool is_right(Position at) const;
  Position anywhere();

  const WrongOutput& output_;
  const Operands& operands_;
  DecodedOperands decoded_;
  Allowance allowance_;
  double gain_ = 1;  // how much larger than expected the wrong outputs are, where sums drift
  std::size_t sample_count_;
  Random random_{0};
  std::vector<Position> wrong_;
  bool has_stand_ins_ = false;
};

}  // namespace gemmgate
