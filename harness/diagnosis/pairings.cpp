// The weights down one k are like a fingerprint. So a row of a probe tells which k its activation
// really met, and a column tells whose weights it really used.
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
#include "harness/diagnosis/probes.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kShortestFingerprint = 8;  // wrong readings that are not zero
constexpr std::size_t kFewestRowsTraced = 4;
constexpr std::int64_t kMostWeightsSearched = 1 << 24;

using Readings = std::vector<Reading>;

bool is_fingerprint(const Readings& readings) {
  return static_cast<std::size_t>(std::ranges::count_if(readings, [](const Reading& reading) {
           return reading.is_wrong() && reading.got != 0;
         })) >= kShortestFingerprint;
}

// The one index below `count` for which `value` gives all the readings. -1 if there are more or
// none.
template <class Value>
std::int64_t find_source(const Readings& readings, std::int64_t count, Value value) {
  std::int64_t found = -1;
  for (std::int64_t index = 0; index < count; ++index) {
    const auto fits = [&](const Reading& reading) { return reading.fits(value(reading, index)); };
    if (!std::ranges::all_of(readings, fits)) continue;
    if (found >= 0) return -1;
    found = index;
  }
  return found;
}

struct Move {
  std::int64_t to, from;
};

// Sets of readings, each under the row, the column or the k that they share.
using Bundles = std::multimap<std::int64_t, Readings>;

void add_to(Bundles& bundles, std::int64_t index, const Reading& reading) {
  const auto place = bundles.find(index);
  (place != bundles.end() ? place : bundles.emplace(index, Readings()))->second.push_back(reading);
}

// A source for each bundle that is a fingerprint. Empty if one has none.
template <class Value>
std::vector<Move> trace(const Bundles& bundles, std::int64_t count, Value value) {
  std::vector<Move> moves;
  for (const auto& [index, readings] : bundles) {
    if (!is_fingerprint(readings)) continue;
    moves.push_back({index, find_source(readings, count, value)});
    if (moves.back().from < 0) return {};
  }
  return moves;
}

std::string list_moves(const std::vector<Move>& moves, const std::string& verb) {
  std::vector<std::string> parts;
  for (const Move& move : moves) {
    const std::string part = strfmt("{} {} {}", move.to, verb, move.from);
    if (parts.size() < 4 && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  return join(parts);
}

class Tracer {
 public:
  Tracer(const Readout& readout, const WrongOutput& output, DecodedOperands& decoded)
      : readout_(readout), output_(output), decoded_(decoded), shape_(output.operands().shape) {
    // A fault may keep to some tiles, so the rows and columns without errors are left out.
    for (const ProbeRow& row : readout.rows) {
      // A k may fare differently in each row, as under a swizzle, so its rows are kept apart.
      Readings& of_k = by_k_.emplace(row.k, Readings())->second;
      for (const Reading& reading : row.readings) {
        if (!output.judgement.wrong.at(reading.m, reading.n)) continue;
        add_to(by_row_, reading.m, reading);
        add_to(by_column_, reading.n, reading);
        of_k.push_back(reading);
      }
    }
  }

  // A misplaced output brings its scales along, and a misplaced operand does not.
  Cause other_rows(bool with_scale) {
    const std::vector<Move> moves =
        trace(by_row_, output_.rows(), [&](const Reading& reading, std::int64_t m) {
          const RowInput& input = readout_.inputs[reading.launch][m];
          const double a =
              with_scale ? input.a.value() : activation(reading.m, input.k).value_of(input.a.code);
          return a * weight(reading.n, input.k).value();
        });
    if (!is_confirmed(moves)) return {};
    if (with_scale) {
      return {CauseId::kMisplacedOutput,
              "rows hold the results of others: row " + list_moves(moves, "has those of")};
    }
    if (!has_more_than_codes(output_.operands(), Side::kA)) return {};
    return {CauseId::kMisplacedActivations,
            "rows take the activations of others: row " + list_moves(moves, "takes those of")};
  }

  Cause other_columns(bool with_scale) {
    // Among many columns, some other one has the same few weights by chance.
    if (std::cmp_less(shape_.k, kShortestFingerprint) || shape_.n * shape_.k > kMostWeightsSearched)
      return {};
    const std::vector<Move> moves =
        trace(by_column_, shape_.n, [&](const Reading& reading, std::int64_t n) {
          return product(reading, weight(n, reading.k), with_scale);
        });
    if (moves.empty()) return {};
    if (with_scale) {
      return {CauseId::kMisplacedOutput,
              "columns hold the results of others: column " + list_moves(moves, "has those of")};
    }
    if (!has_more_than_codes(output_.operands(), Side::kW)) return {};
    return {CauseId::kMisplacedWeights,
            "columns take the weights of others: column " + list_moves(moves, "takes those of")};
  }

  Cause other_k() {
    for (const bool with_scale : {true, false}) {
      const std::vector<Move> moves =
          trace(by_k_, shape_.k, [&](const Reading& reading, std::int64_t k) {
            return product(reading, weight(reading.n, k), with_scale);
          });
      if (moves.size() < kFewestRowsTraced) continue;
      const bool within_words =
          has_nibbles(output_.operands()) &&
          std::ranges::all_of(moves, [](Move move) { return move.to / 8 == move.from / 8; });
      const std::string list = "the activation at k = " + list_moves(moves, "meets weight");
      if (within_words)
        return {CauseId::kSwappedNibbles, "the nibbles of a word are in another order: " + list};
      return {CauseId::kMisplacedK, "activations meet the weights of another k: " + list};
    }
    return {};
  }

  // Slices that overlap often run past K as well, into the next row, which spoils a few rows.
  Cause repeated_k() const {
    constexpr std::int64_t kMostCounts = 65;
    std::vector<Move> counts;
    std::size_t unexplained = 0;
    bool some_count_once = false;
    for (const auto& [k, readings] : by_k_) {
      const std::int64_t count = find_source(
          readings, kMostCounts,
          [](const Reading& reading, std::int64_t times) { return times * reading.expected(); });
      some_count_once = some_count_once || count == 1;
      if (!is_fingerprint(readings)) continue;
      // A k whose count differs from row to row has another fault, such as a wrong scale.
      if (count > 1 && !counts.empty() && counts.back().to == k && counts.back().from != count)
        return {};
      if (count > 1) counts.push_back({k, count});
      unexplained += count > 1 ? 0 : 1;
    }
    if (!some_count_once || counts.size() < std::max(kFewestRowsTraced, 2 * unexplained)) return {};
    return {CauseId::kDoubledK, strfmt("some k are counted more than once: k = {} times",
                                       list_moves(counts, "counts"))};
  }

  // A k is missing if it gives zeros in every column, in a row in which other k count.
  Cause missing_k() const {
    std::set<std::int64_t> missing;
    std::set<std::int64_t> rows;
    for (const ProbeRow& row : readout_.rows) {
      if (!row.is_wrong()) continue;
      if (!std::ranges::all_of(row.readings, [](const Reading& each) { return each.fits(0); }))
        return {};
      if (std::cmp_less(std::ranges::count_if(row.readings, &Reading::is_wrong),
                        kShortestFingerprint))
        continue;
      missing.insert(row.k);
      rows.insert(row.m);
    }
    const auto counts_another_k = [&](const ProbeRow& row) {
      return rows.contains(row.m) && std::ranges::any_of(row.readings, [](const Reading& each) {
               return each.tells() && each.got != 0;
             });
    };
    if (missing.size() < kFewestRowsTraced || std::ranges::none_of(readout_.rows, counts_another_k))
      return {};
    return {CauseId::kMissingK,
            strfmt("{} of the k that were tried are missing from the sum, from k = {} to {}",
                   missing.size(), *missing.begin(), *missing.rbegin())};
  }

 private:
  Quantized weight(std::int64_t n, std::int64_t k) { return decoded_.line(Side::kW, n).at(k); }
  Quantized activation(std::int64_t m, std::int64_t k) { return decoded_.line(Side::kA, m).at(k); }
  // With another weight, or with only its code.
  static double product(const Reading& reading, const Quantized& other, bool with_scale) {
    return reading.a.value() * (with_scale ? other.value() : reading.w.value_of(other.code));
  }
  // In a single launch, a mistake in k may give a row the weights that another row meets.
  bool is_confirmed(const std::vector<Move>& moves) const {
    return !moves.empty() && std::ranges::any_of(moves, [&](Move move) {
      return std::ranges::count_if(readout_.rows, [&](const ProbeRow& row) {
               return row.m == move.to && row.is_wrong();
             }) >= 3;
    });
  }

  const Readout& readout_;
  const WrongOutput& output_;
  DecodedOperands& decoded_;
  Shape shape_;
  Bundles by_row_, by_column_, by_k_;
};

}  // namespace

Cause infer_pairing(const Readout& ones, const WrongOutput& output, DecodedOperands& decoded) {
  Tracer tracer(ones, output, decoded);
  return only_named({tracer.other_rows(true), tracer.other_rows(false), tracer.other_columns(true),
                     tracer.other_columns(false), tracer.other_k(), tracer.repeated_k(),
                     tracer.missing_k()});
}

Cause infer_scale_rows(const Readout& token_scales) {
  if (token_scales.inputs.empty()) return {};
  Bundles by_row;
  for (const ProbeRow& row : token_scales.rows) {
    for (const Reading& reading : row.readings) add_to(by_row, row.m, reading);
  }
  const std::vector<Move> moves =
      trace(by_row, token_scales.inputs[0].size(), [&](const Reading& reading, std::int64_t m) {
        Reading other = reading;
        other.a.scale = token_scales.inputs[reading.launch][m].a.scale;
        return other.expected();
      });
  if (moves.empty()) return {};
  return {CauseId::kScaleRow,
          "rows take the token scales of others: row " + list_moves(moves, "takes that of")};
}

}  // namespace gemmgate
