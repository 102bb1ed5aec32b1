#include "workflows/timing.hpp"
#include "tests/support/catch.hpp"
#include "workflows/bench.hpp"

namespace gemmgate::test {
namespace {

TEST_CASE("a stray sample moves neither the time nor its spread") {
  const Timing timing = timing_of({10, 11, 900, 9, 12});
  CHECK(timing.microseconds == 11);
  CHECK(timing.spread == 1);
}

TEST_CASE("a difference within the noise is a tie") {
  std::vector<BenchRow> rows{{.kernel = "slow", .timing = {104, 1}},
                             {.kernel = "noisy", .timing = {106, 7}},
                             {.kernel = "fast", .timing = {100, 0}},
                             {.kernel = "close", .timing = {100.5, 0}}};
  rank_rows(rows);
  std::string ranks;
  for (const BenchRow& row : rows) ranks += strfmt("{}={} ", row.kernel, name_of(row.rank));
  CHECK(ranks == "fast=best close=tie slow=slower noisy=tie ");
}

TEST_CASE("a bandwidth above the device's peak gets a warning") {
  const Problem problem{{10, 1000, 1000}};  // 1,034,040 bytes with the scales and the output
  BenchRow row{.timing = {1, 0}};
  CHECK(set_rates(row, problem, kBf16, 0).empty());
  CHECK(set_rates(row, problem, kBf16, 1035e9).empty());
  CHECK(row.tflops == 20);
  CHECK(row.note.empty());
  CHECK(set_rates(row, problem, kBf16, 1000e9).find("shows 1034 GB/s") != std::string::npos);
  CHECK(!row.note.empty());
  CHECK(set_rates(row, problem, kF32, 1000e9).find("shows 1054 GB/s") != std::string::npos);
}

}  // namespace
}  // namespace gemmgate::test
