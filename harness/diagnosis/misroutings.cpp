// Hypotheses about a grouped GEMM's routing. Each wrong row is computed again with other experts,
// tokens and routing weights. A hypothesis must have such a change for every row that is tried.
#include <map>
#include <utility>

#include "base/text.hpp"
#include "harness/diagnosis/experts.hpp"
#include "harness/diagnosis/sample.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kRowsTried = 12, kColumnsTried = 16;
constexpr std::int64_t kMostTokensSearched = 1024;
// Outputs that are numbers other than zero: in all, and in a row for which there was a search.
constexpr std::int64_t kFewestTellingOutputs = 8, kFewestInSearchedRow = 6;

// What a kernel may have used for one slot.
struct Term {
  std::int64_t code_expert, scale_expert, bias_expert;
  std::int64_t code_row, scale_row;  // of A
  double sum_weight, bias_weight;
};

Term term_of(const Slot& slot) {
  return {slot.expert,    slot.expert, slot.expert, slot.input_row,
          slot.input_row, slot.weight, slot.weight};
}

struct Variant {
  std::vector<Term> terms;
  std::string text;  // what this row got
};

struct WrongRow {
  std::int64_t row;
  std::span<const Slot> slots;
  std::vector<std::int64_t> columns;

  std::vector<Term> terms() const {
    std::vector<Term> all(slots.size());
    std::ranges::transform(slots, all.begin(), term_of);
    return all;
  }
};

struct Misrouting {
  CauseId id;
  std::string_view text;
  std::function<std::vector<Variant>(const WrongRow&)> variants;
  bool searches = true;
};

// Evenly spaced ones.
template <class Item>
std::vector<Item> at_most(std::size_t count, const std::vector<Item>& items) {
  std::vector<Item> chosen;
  const std::size_t size = std::min(count, items.size());
  chosen.reserve(size);
  for (std::size_t i = 0; i < size; ++i) chosen.push_back(items[i * items.size() / size]);
  return chosen;
}

using Numbers = std::vector<std::int64_t>;

// What a row's slots may have got in place of their `right` experts or tokens: anything, if there
// are few enough choices. Else one number for all, the same step for all, or a change in one slot.
std::vector<Numbers> other_numbers(const Numbers& right, std::int64_t count) {
  std::vector<Numbers> all;
  const double choices = std::pow(count, right.size());
  if (choices <= kMostTokensSearched || right.size() == 1) {
    for (std::int64_t choice = 0; choice < choices; ++choice) {
      std::int64_t digits = choice;
      for (std::int64_t& number : all.emplace_back(right))
        number = std::exchange(digits, digits / count) % count;
    }
    return all;
  }
  for (std::int64_t other = 0; other < count; ++other) {
    all.emplace_back(right.size(), other);
    for (std::int64_t& number : all.emplace_back(right)) number = (number + other) % count;
    for (std::size_t slot = 0; slot < right.size(); ++slot) all.emplace_back(right)[slot] = other;
  }
  return all;
}

class MisroutingSearch {
 public:
  explicit MisroutingSearch(const WrongOutput& output)
      : output_(output),
        operands_(output.operands()),
        allowance_(output.judge.allowance(output.claim)),
        slots_(slots_of(operands_)) {
    const OutputMask& wrong = output.judgement.wrong;
    std::vector<std::int64_t> rows;
    for (std::int64_t row = 0; row < output.rows(); ++row) {
      if (!wrong.rows[row].empty()) rows.push_back(row);
    }
    for (const std::int64_t row : at_most(kRowsTried, rows)) {
      std::vector<std::int64_t> columns;
      for (std::int64_t n = 0; n < wrong.columns; ++n) {
        if (wrong.at(row, n)) columns.push_back(n);
      }
      rows_.push_back({row, output.judge.slots_of_row(row), at_most(kColumnsTried, columns)});
    }
  }

  Cause run() {
    std::int64_t telling = 0;
    for (const WrongRow& row : rows_) telling += count_telling(row);
    if (telling < kFewestTellingOutputs) return {};
    // They stand in the order of how much they assume, and the first that fits is named.
    for (const Misrouting& each : hypotheses()) {
      if (const std::optional<std::string> example = explain(each))
        return {each.id, strfmt("{}{} (explains the {} tried)", each.text, *example,
                                counted(rows_.size(), "row"))};
    }
    return {};
  }

 private:
  // Gives what the first row got, if the hypothesis explains all rows.
  std::optional<std::string> explain(const Misrouting& hypothesis) {
    std::optional<std::string> example;
    for (const WrongRow& row : rows_) {
      if (hypothesis.searches && count_telling(row) < kFewestInSearchedRow) continue;
      const std::vector<Variant> variants = hypothesis.variants(row);
      const auto found = std::ranges::find_if(
          variants, [&](const Variant& variant) { return gives(variant.terms, row); });
      if (found == variants.end()) return std::nullopt;
      if (example) continue;
      example = found->text.empty() ? ""
                                    : strfmt(": row {} ({}) got {}", row.row,
                                             describe_output_row(output_, row.row), found->text);
    }
    return example;
  }

  double slack(std::int64_t m, std::int64_t n, double value) const {
    if (output_.judge.demands_exact(output_.claim))
      return allowance_.matrix_error(m, n) +
             (static_cast<float>(value) != value ? std::abs(value) * 0x1p-22 : 0);
    return allowance_.usual_share() * std::max(allowance_.error_scale(m, n), std::abs(value));
  }

  bool matches(std::int64_t m, std::int64_t n, double value) const {
    return rounds_from(output_.got(m, n), value, slack(m, n, value), *output_.claim.output);
  }

  std::int64_t count_telling(const WrongRow& row) const {
    return std::ranges::count_if(row.columns, [&](std::int64_t n) {
      const double got = output_.got(row.row, n);
      return got != 0 && std::isfinite(got) &&
             !matches(row.row, n, output_.judge.vector().expected_at(row.row, n));
    });
  }

  const Operands& weights(std::int64_t expert) {
    if (!experts_.contains(expert)) experts_.emplace(expert, weights_of_expert(operands_, expert));
    return experts_.at(expert);
  }

  static DecodedLine with_scales_of(DecodedLine line, const DecodedLine& other) {
    line.groups = other.groups;
    line.global = other.global;
    line.evaluate();
    return line;
  }

  double value_of(const Term& term, std::int64_t n) {
    if (term.code_expert == kNoExpert) return 0;
    DecodedLine a(operands_, Side::kA, term.code_row);
    DecodedLine w(weights(term.code_expert), Side::kW, n);
    if (term.scale_row != term.code_row)
      a = with_scales_of(a, {operands_, Side::kA, term.scale_row});
    if (term.scale_expert != term.code_expert)
      w = with_scales_of(w, {weights(term.scale_expert), Side::kW, n});
    return term.sum_weight * dot(a, w) + term.bias_weight * weights(term.bias_expert).bias_at(n);
  }

  bool gives(const std::vector<Term>& terms, const WrongRow& row) {
    return std::ranges::all_of(row.columns, [&](std::int64_t n) {
      double sum = 0;
      for (const Term& term : terms) sum += value_of(term, n);
      return matches(row.row, n, sum);
    });
  }

  // The same change to every slot.
  template <class Change>
  static auto always(Change change) {
    return [change](const WrongRow& row) {
      Variant variant{row.terms()};
      std::ranges::for_each(variant.terms, change);
      return std::vector{variant};
    };
  }

  // Gives a row's slots other numbers below `count` in the place of `field`.
  template <class Set>
  static auto searching(std::int64_t count, std::int64_t Term::* field, std::string_view what,
                        Set set) {
    return [=](const WrongRow& row) {
      const std::vector<Term> own = row.terms();
      Numbers right(own.size());
      std::ranges::transform(own, right.begin(), field);
      std::vector<Variant> variants;
      for (const Numbers& numbers : other_numbers(right, count)) {
        Variant& variant = variants.emplace_back(Variant{own});
        std::vector<std::string> names;
        for (std::size_t slot = 0; slot < own.size(); ++slot) {
          if (own[slot].code_expert == kNoExpert) continue;
          set(variant.terms[slot], numbers[slot]);
          names.push_back(std::to_string(numbers[slot]));
        }
        variant.text = strfmt("{}{} {}", what, names.size() > 1 ? "s" : "", join(names));
      }
      return variants;
    };
  }

  // A row that should be zero has the sums of some expert.
  std::vector<Variant> with_expert_for_other_rank(const WrongRow& row) const {
    std::vector<Variant> variants;
    if (std::ranges::count(row.slots, kNoExpert, &Slot::expert) == 0) return variants;
    for (std::int64_t expert = 0; expert < operands_.experts.count; ++expert) {
      Variant& variant =
          variants.emplace_back(Variant{row.terms(), strfmt("the sums of expert {}", expert)});
      for (Term& term : variant.terms) {
        if (term.code_expert == kNoExpert)
          term.code_expert = term.scale_expert = term.bias_expert = expert;
      }
    }
    return variants;
  }

  static std::vector<Variant> with_slots_missing(const WrongRow& row) {
    std::vector<Variant> variants;
    const std::vector<Term> own = row.terms();
    for (std::size_t slot = 0; slot < own.size() && own.size() > 1; ++slot) {
      variants.push_back({{own[slot]}, strfmt("only slot {}", slot)});
      variants.push_back({own, strfmt("all but slot {}", slot)});
      variants.back().terms[slot].code_expert = kNoExpert;
    }
    return variants;
  }

  // The weights of the slots from some other place on, or that of one slot for all.
  std::vector<Variant> with_other_weights(const WrongRow& row) const {
    std::vector<Variant> variants;
    for (std::int64_t first = 0; first < searched_slots() && operands_.experts.weighted; ++first) {
      for (std::size_t step = 0; step <= (row.slots.size() > 1 ? 1 : 0); ++step) {
        Variant variant{row.terms(), row.slots.size() > 1
                                         ? ""
                                         : strfmt("the weight {}, for {}", slots_[first].weight,
                                                  row.slots[0].weight)};
        for (std::size_t slot = 0; slot < row.slots.size(); ++slot) {
          Term& term = variant.terms[slot];
          term.sum_weight = term.bias_weight = slots_[(first + step * slot) % slots_.size()].weight;
        }
        variants.push_back(std::move(variant));
      }
    }
    return variants;
  }

  std::vector<Variant> with_other_result(const WrongRow& /*row*/) const {
    std::vector<Variant> variants;
    const std::int64_t rows = searched_slots() / operands_.experts.slots_per_output();
    variants.reserve(rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      variants.push_back({WrongRow{row, output_.judge.slots_of_row(row)}.terms(),
                          strfmt("that of row {} ({})", row, describe_output_row(output_, row))});
    }
    return variants;
  }

  std::int64_t searched_slots() const {
    return std::min(operands_.shape.m, kMostTokensSearched) * operands_.experts.slots_per_token();
  }

  std::vector<Misrouting> hypotheses() {
    using enum CauseId;
    const std::int64_t experts = operands_.experts.count;
    const std::int64_t inputs = std::min(operands_.rows(Side::kA), kMostTokensSearched);
    const auto weight = [](std::string_view text, auto change) {
      return Misrouting{kRoutingWeight, text, always(change), false};
    };
    const auto rounded_weight = [](const NumberType& type) {
      return [&type](Term& term) {
        term.sum_weight = term.bias_weight = round_to(type, term.sum_weight);
      };
    };
    const auto of_expert = [&](std::string_view text, std::string_view what, auto set) {
      return Misrouting{kWrongExpert, text, searching(experts, &Term::code_expert, what, set)};
    };
    const auto of_token = [&](std::string_view text, std::string_view what, auto set) {
      return Misrouting{kWrongToken, text, searching(inputs, &Term::code_row, what, set)};
    };
    return {
        weight("the routing weight is missing",
               [](Term& term) { term.sum_weight = term.bias_weight = 1; }),
        weight("the routing weight is applied twice",
               [](Term& term) {
                 term.sum_weight = term.bias_weight = term.sum_weight * term.sum_weight;
               }),
        weight("the bias is added after the routing weight, and should be multiplied by it too",
               [](Term& term) { term.bias_weight = 1; }),
        weight("the routing weight is rounded to bf16", rounded_weight(kBf16)),
        weight("the routing weight is rounded to f16", rounded_weight(kF16)),
        {kOtherRank, "a slot of another rank is computed",
         [this](const WrongRow& row) { return with_expert_for_other_rank(row); }},
        {kMissingSlot, "slots are missing from the sum", with_slots_missing},
        of_expert("it uses the wrong expert's bias", "the bias of expert",
                  [](Term& term, std::int64_t other) { term.bias_expert = other; }),
        of_expert("it uses the wrong expert's weights", "the weights of expert",
                  [](Term& term, std::int64_t other) {
                    term.code_expert = term.scale_expert = term.bias_expert = other;
                  }),
        of_expert(
            "it uses the wrong expert's weights, with the right bias", "the weights of expert",
            [](Term& term, std::int64_t other) { term.code_expert = term.scale_expert = other; }),
        of_expert("it uses the wrong expert's weights, with the right scales",
                  "the codes of expert",
                  [](Term& term, std::int64_t other) { term.code_expert = other; }),
        of_token("it reads the wrong token", "the activations in row",
                 [](Term& term, std::int64_t other) { term.code_row = term.scale_row = other; }),
        of_token("it reads the wrong token, with the right scales", "the codes in row",
                 [](Term& term, std::int64_t other) { term.code_row = other; }),
        {kWrongToken, "a result is stored for the wrong token or slot",
         [this](const WrongRow& row) { return with_other_result(row); }},
        of_expert("it uses the wrong expert's scales", "the scales of expert",
                  [](Term& term, std::int64_t other) { term.scale_expert = other; }),
        {kRoutingWeight, "it uses the routing weight of another slot",
         [this](const WrongRow& row) { return with_other_weights(row); }},
        of_token("it uses the wrong token's scales", "the scales of row",
                 [](Term& term, std::int64_t other) { term.scale_row = other; })};
  }

  const WrongOutput& output_;
  const Operands& operands_;
  Allowance allowance_;
  std::vector<Slot> slots_;
  std::vector<WrongRow> rows_;
  std::map<std::int64_t, Operands> experts_;
};

}  // namespace

Cause find_misrouting(const WrongOutput& output) { return MisroutingSearch(output).run(); }

}  // namespace gemmgate
