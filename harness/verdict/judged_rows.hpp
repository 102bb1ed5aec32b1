// What a judge remembers under one claim. Cases at other M, and other configurations, mostly give
// rows that it has seen.
#pragma once

#include <map>
#include <mutex>

#include "harness/results/case_result.hpp"
#include "harness/verdict/allowance.hpp"
#include "harness/verdict/block_scan.hpp"

namespace gemmgate {

/// What one row of an output adds to its judgement.
struct RowTally {
  ErrorSums sums;
  /// Squared, each over its scale. Only a rounding before the bias needs them.
  double errors_in_sums = 0;
  decltype(Metrics::ulps) ulps{};
  std::int64_t wrong = 0, unwritten = 0, not_numbers = 0;
  std::int64_t left_out = 0;  ///< of the sums, as the output or its expected value is not finite

  void add(const RowTally& other) {
    sums.add(other.sums);
    errors_in_sums += other.errors_in_sums;
    for (std::size_t bin = 0; bin < ulps.size(); ++bin) ulps[bin] += other.ulps[bin];
    wrong += other.wrong;
    unwritten += other.unwritten;
    not_numbers += other.not_numbers;
    left_out += other.left_out;
  }
};

/// What is known of an output in which the sums are left out.
struct WithoutSums {
  std::int64_t accepted_rows = 0;          ///< each of their values is within the allowance
  std::int64_t too_many_rows = INT64_MAX;  ///< some value among so many rows is not
  std::map<std::int64_t, bool> passes;     ///< by the count of rows, under all rules
};

struct JudgedRows {
  JudgedRows(const Claim& of, Allowance allowed, std::size_t stored_rows)
      : claim(of), allowance(std::move(allowed)), right(stored_rows) {}

  const Claim claim;
  const Allowance allowance;
  std::mutex mutex;  ///< held for a whole judgement
  /// For each stored row, some outputs that had no wrong value, by the hash of their words.
  std::vector<std::map<std::uint64_t, RowTally>> right;
  WithoutSums zeros, bias_alone;
};

}  // namespace gemmgate
