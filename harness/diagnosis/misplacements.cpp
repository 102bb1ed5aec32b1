// Right values in the wrong place, or in none.
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"

namespace gemmgate {

Cause find_unwritten_outputs(const WrongOutput& output) {
  const std::int64_t unwritten = output.judgement.unwritten;
  if (unwritten == 0) return {};
  for (const int bits : {30, 31, 32}) {  // 2^31 or 2^32, of bytes or of outputs
    const std::int64_t limit = std::int64_t{1} << bits;
    if (unwritten == std::ssize(output.words) - limit &&
        output.words[limit] == poison_word(*output.claim.output)) {
      return {CauseId::kOffsetWraps,
              strfmt("a 32-bit offset wraps: no output from number 2^{} on was written", bits)};
    }
  }
  if (unwritten < output.judgement.metrics.wrong) return {};
  return {CauseId::kNeverWritten,
          strfmt("never written: the poison word is still there (explains all {})", unwritten)};
}

Cause find_spilled_columns(const Evidence& evidence, const Judgement& judgement) {
  const OutputMask& wrong = judgement.wrong;
  const std::int64_t tile = evidence.kernel.n.tile;
  const std::int64_t overhang = tile > 0 ? round_up(wrong.columns, tile) - wrong.columns : 0;
  if (overhang == 0 || overhang >= wrong.columns || !wrong.rows.front().empty() ||
      judgement.unwritten > 0 || evidence.single_products())
    return {};
  const auto only_in_overhang = [&](const std::vector<bool>& row) {
    return row.empty() || std::find(row.begin() + overhang, row.end(), true) == row.end();
  };
  // Columns past N are computed from zeros, from the guard, or from the last column again.
  const auto from_past_n = [&](const Sample& sample) {
    return sample.got == 0 || std::isnan(sample.got) ||
           (sample.m > 0 &&
            evidence.matches(sample, evidence.vector.expected_at(sample.m - 1, wrong.columns - 1)));
  };
  const auto whole_run = [&](const std::vector<bool>& row) {
    return 4 * std::count(row.begin(), row.end(), true) >= 3 * overhang;
  };
  if (evidence.wrong.size() < 8 || !std::ranges::all_of(wrong.rows, only_in_overhang) ||
      !std::ranges::any_of(wrong.rows, whole_run) ||
      !std::ranges::all_of(evidence.wrong, from_past_n))
    return {};
  return {CauseId::kMisplacedColumns,
          strfmt("the last tile's {} past N land at the start of the next row",
                 counted(overhang, "column"))};
}

void propose_misplacements(const Evidence& evidence, Hypotheses& hypotheses) {
  const Vector& vector = evidence.vector;
  const Shape shape = vector.operands.shape;
  const auto add = [&](const std::string& text, auto source) {
    const auto predict = [&vector, shape, source](const Sample& sample) {
      const auto [m, n] = source(sample.m, sample.n);
      return m >= 0 && m < shape.m && n >= 0 && n < shape.n ? vector.expected_at(m, n)
                                                            : sample.expected;
    };
    hypotheses.push_back({{CauseId::kMisplacedOutput, text}, predict, 6});
  };
  using Index = std::int64_t;
  for (Index step = 1; step < shape.m; step *= 2) {
    add(strfmt("row m holds the results of row m xor {}", step),
        [=](Index m, Index n) { return std::pair(m ^ step, n); });
    for (const Index shift : {step, -step}) {
      add(strfmt("row m holds the results of row m {:+}", shift),
          [=](Index m, Index n) { return std::pair(m + shift, n); });
    }
  }
  for (Index step = 1; step < shape.n; step *= 2) {
    add(strfmt("column n holds the results of column n xor {}", step),
        [=](Index m, Index n) { return std::pair(m, n ^ step); });
    for (const Index shift : {step, -step}) {
      add(strfmt("column n holds the results of column n {:+}", shift),
          [=](Index m, Index n) { return std::pair(m, n + shift); });
    }
  }
  add("each 16 x 16 fragment is transposed",
      [](Index m, Index n) { return std::pair(m - m % 16 + n % 16, n - n % 16 + m % 16); });
}

}  // namespace gemmgate
