// Right values in the wrong place or in none, and operands from the wrong k.
#include <bitset>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/hypothesis.hpp"
#include "harness/diagnosis/slips.hpp"

namespace gemmgate {

Cause find_unwritten_outputs(const WrongOutput& output) {
  const std::int64_t unwritten = output.judgement.unwritten;
  if (unwritten == 0) return {};
  const int fewest_bits = 31 - std::countr_zero<unsigned>(output.words.type().bytes());
  for (int bits = fewest_bits; bits <= 32; ++bits) {  // 2^31 or 2^32, of bytes or of outputs
    const std::int64_t limit = std::int64_t{1} << bits;
    if (unwritten == output.words.size() - limit &&
        output.words.word(limit) == poison_word(*output.claim.output)) {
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
  using Index = std::int64_t;
  const Index rows = evidence.rows;
  const Index columns = evidence.operands().shape.n;
  // A misplaced output brings its scales along, and a misplaced operand does not.
  const auto add = [&](CauseId id, const std::string& text, const auto& source) {
    const auto predict = [=](const Sample& sample) {
      const auto [m, n] = source(sample.m, sample.n);
      if (m < 0 || m >= rows || n < 0 || n >= columns) return sample.expected;
      const Sample other = sample.launch->sample(m, n, 0);
      if (id == CauseId::kMisplacedOutput) return other.expected;
      return sample.token_scale * other.rescaled([&](Index group) { return sample.scales[group]; });
    };
    hypotheses.push_back({{id, text}, predict, 8});
  };
  const bool has_token_scales = !evidence.operands()[Operand::kAScale].empty();
  for (const Slip& slip : slips_of('m', rows)) {
    const auto source = [=](Index m, Index n) { return std::pair(slip.index(m), n); };
    add(CauseId::kMisplacedOutput, "row m holds the results of row " + slip.text, source);
    if (has_token_scales)
      add(CauseId::kMisplacedActivations, "row m takes the activations of row " + slip.text,
          source);
  }
  const bool has_weight_scales = !evidence.operands()[Operand::kWScale].empty();
  for (const Slip& slip : slips_of('n', columns)) {
    const auto source = [=](Index m, Index n) { return std::pair(m, slip.index(n)); };
    add(CauseId::kMisplacedOutput, "column n holds the results of column " + slip.text, source);
    if (has_weight_scales)
      add(CauseId::kMisplacedWeights, "column n takes the weights of column " + slip.text, source);
  }
  add(CauseId::kMisplacedOutput, "each 16 x 16 fragment is transposed",
      [](Index m, Index n) { return std::pair(m - m % 16 + n % 16, n - n % 16 + m % 16); });
  add(CauseId::kMisplacedOutput, "the output is stored column by column", [=](Index m, Index n) {
    return std::pair((m * columns + n) % rows, (m * columns + n) / rows);
  });
}

void propose_pairings(const Evidence& evidence, Hypotheses& hypotheses) {
  const std::int64_t depth = evidence.operands().shape.k;
  // A product that is lost looks like one that has met a zero.
  if (evidence.are_all_zero()) return;
  for (const Slip& slip : slips_of('k', depth)) {
    std::bitset<8> places;  // that the nibbles of the first word come from
    for (std::int64_t k = 0; k < 8; ++k) {
      if (const std::int64_t from = slip.index(k); from >= 0 && from < 8) places.set(from);
    }
    const bool reorders_words = evidence.operands().weights->element->bits == 4 && places.all() &&
                                slip.index(0) != 0 && slip.index(depth - 8) / 8 == depth / 8 - 1;
    const auto add = [&](const std::string& text, auto product) {
      const Cause cause = reorders_words ? Cause{CauseId::kSwappedNibbles,
                                                 "the nibbles of each word are swapped: " + text}
                                         : Cause{CauseId::kMisplacedK, text};
      const auto predict = [=](const Sample& sample) {
        return sample.sum([&](std::int64_t k) {
          const std::int64_t from = slip.index(k);
          return from >= 0 && from < depth ? product(sample, k, from) : 0;
        });
      };
      hypotheses.push_back({cause, predict, 9});
    };
    add("the activation at k meets the weight at " + slip.text,
        [](const Sample& sample, std::int64_t k, std::int64_t from) -> double {
          return static_cast<double>(sample.a[k]) * sample.w[from];
        });
    add("the weight at k meets the activation at " + slip.text,
        [](const Sample& sample, std::int64_t k, std::int64_t from) -> double {
          return static_cast<double>(sample.a[from]) * sample.w[k];
        });
  }
}

}  // namespace gemmgate
