// Right values in the wrong place or in none, and operands from the wrong k.
#include <bitset>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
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
  const auto add_output = [&](const std::string& text, const auto& source) {
    const auto predict = [=](const Sample& sample) {
      const auto [m, n] = source(sample.m, sample.n);
      if (m < 0 || m >= rows || n < 0 || n >= columns) return sample.expected;
      DecodedOperands& launch = *sample.launch;
      return dot(launch.line(Side::kA, m), launch.line(Side::kW, n)) + launch.bias(n);
    };
    hypotheses.push_back({{CauseId::kMisplacedOutput, text}, predict, 8});
  };
  for (const Side side : kSides) {
    const SideWords words = words_of(evidence.operands(), side);
    const Index count = side == Side::kA ? rows : columns;
    for (const Slip& slip : slips_of(words.letter, count)) {
      const auto text = [&](std::string_view what) {
        return strfmt("{0} {1} {2} of {0} {3}", words.row, words.letter, what, slip.text);
      };
      add_output(text("holds the results"), [=](Index m, Index n) {
        return side == Side::kA ? std::pair(slip.index(m), n) : std::pair(m, slip.index(n));
      });
      // A misplaced output brings its scales and its bias along, and a misplaced operand does not.
      if (!has_more_than_codes(evidence.operands(), side)) continue;
      const auto misread = [=](const Sample& sample, DecodedLine& line) {
        const Index other = slip.index(sample.row(side));
        if (other >= 0 && other < count) line.codes = sample.launch->line(side, other).codes;
      };
      hypotheses.push_back(
          {{side == Side::kA ? CauseId::kMisplacedActivations : CauseId::kMisplacedWeights,
            text(strfmt("takes {}", words.values))},
           misreading({side}, misread),
           8});
    }
  }
  add_output("each 16 x 16 fragment is transposed",
             [](Index m, Index n) { return std::pair(m - m % 16 + n % 16, n - n % 16 + m % 16); });
  add_output("the output is stored column by column", [=](Index m, Index n) {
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
    const bool reorders_words =
        places.all() && slip.index(0) != 0 && slip.index(depth - 8) / 8 == depth / 8 - 1;
    const bool moves_nibbles =
        has_nibbles(evidence.operands()) && (reorders_words || slip.interleaves);
    const auto misread = [=](const Sample& sample, DecodedLine& line) {
      const std::vector<float>& codes = sample.line(line.side).codes;
      for (std::int64_t k = 0; k < depth; ++k) {
        const std::int64_t from = slip.index(k);
        line.codes[k] = from >= 0 && from < depth ? codes[from] : line.group_at(k).zero;
      }
    };
    for (const Side side : {Side::kW, Side::kA}) {
      const std::string text = (side == Side::kW ? "the activation at k meets the weight at "
                                                 : "the weight at k meets the activation at ") +
                               slip.text;
      hypotheses.push_back({moves_nibbles ? Cause{CauseId::kSwappedNibbles,
                                                  "the nibbles are in another order: " + text}
                                          : Cause{CauseId::kMisplacedK, text},
                            misreading({side}, misread), 9});
    }
  }
}

}  // namespace gemmgate
