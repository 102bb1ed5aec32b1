// A reading is a product of four numbers. If three of them were taken rightly, it tells what the
// kernel took for the fourth. A table of that, by code or by row or by group, is believed if
// readings that share an entry agree on it.
#include <map>

#include "base/text.hpp"
#include "harness/diagnosis/probes.hpp"

namespace gemmgate {
namespace {

constexpr int kFewestAgreeing = 12;  // readings that confirm a wrong entry which another one made
constexpr std::size_t kFewestColumns = 8;

// What the kernel took for a number: something from `low` to `high`.
struct Entry {
  Reading first;
  double given = 0;
  double low = -HUGE_VAL, high = HUGE_VAL;
  int wrong_readings = 0;
  bool has_several_k = false;

  bool is_wrong() const { return wrong_readings > 0; }
  bool admits(double value) const { return low <= value && value <= high; }
  // The number with the fewest bits that it admits.
  double taken() const {
    if (admits(0)) return 0;
    int bits = 1;
    while (bits < 24 && !admits(round_to_bits((low + high) / 2, bits))) ++bits;
    return round_to_bits((low + high) / 2, bits);
  }
};

using Table = std::vector<Entry>;

// The table of `factor`, with an entry for each `key`. Empty if the readings contradict it, or too
// few confirm it.
template <class Key>
Table tabulate(const Readout& readout, double Reading::* factor, Key key) {
  std::map<decltype(key(Reading{})), Entry> entries;
  for (const ProbeRow& row : readout.rows) {
    for (const Reading& reading : row.readings) {
      Reading others = reading;
      others.*factor = 1;
      const double unit = others.expected();
      if (unit == 0 && reading.is_wrong()) return {};
      if (unit == 0 || !reading.tells()) continue;
      Entry& entry = entries.try_emplace(key(reading), reading, reading.*factor).first->second;
      entry.low = std::max(entry.low, reading.got / unit - reading.doubt / std::abs(unit));
      entry.high = std::min(entry.high, reading.got / unit + reading.doubt / std::abs(unit));
      if (entry.low > entry.high) return {};
      entry.wrong_readings += reading.is_wrong() ? 1 : 0;
      entry.has_several_k = entry.has_several_k || reading.k != entry.first.k;
    }
  }
  Table table;
  int agreeing = 0;
  for (const auto& [unused, entry] : entries) {
    table.push_back(entry);
    if (entry.is_wrong() && entry.has_several_k) agreeing += entry.wrong_readings - 1;
  }
  return agreeing >= kFewestAgreeing ? table : Table{};
}

Table wrong_entries(Table table) {
  std::erase_if(table, [](const Entry& entry) { return !entry.is_wrong(); });
  return table;
}

// Whether each entry admits function(what it was given).
template <class Function>
bool follows(const Table& table, Function function) {
  return std::ranges::all_of(
      table, [&](const Entry& entry) { return entry.admits(function(entry.given)); });
}

// One factor for all could lie in any of the four numbers, or in how often the product counts.
bool has_one_factor(const Table& table) {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  for (const Entry& entry : table) {
    if (entry.given == 0 && entry.is_wrong()) return false;
    if (entry.given == 0) continue;
    low = std::max(low, std::min(entry.low / entry.given, entry.high / entry.given));
    high = std::min(high, std::max(entry.low / entry.given, entry.high / entry.given));
  }
  return low <= high;
}

// ---- Codes

Cause describe_codes(const Table& table, const NumberType* type, const std::string& subject) {
  const Table wrong = wrong_entries(table);
  std::vector<std::string> listed;
  for (const Entry& entry : std::span(wrong).first(std::min<std::size_t>(wrong.size(), 6)))
    listed.push_back(strfmt("{:g} as {:g}", entry.given, entry.taken()));
  const std::string list = join(listed) + (wrong.size() > listed.size() ? ", and others" : "");

  const auto only_sign = [](const Entry& entry) { return entry.admits(-entry.given); };
  if (std::ranges::all_of(wrong, only_sign))
    return {CauseId::kSignMask, strfmt("{} get the wrong sign: {}", subject, list)};
  if (type == nullptr && follows(table, [](double value) { return value + (value < 0 ? 8 : -8); }))
    return {CauseId::kZeroPoint, subject + " are read as two's complement, not as code - 8"};
  const double shift = wrong[0].taken() - wrong[0].given;
  if (type == nullptr && wrong.size() > 1 && follows(table, [&](double v) { return v + shift; }))
    return {CauseId::kZeroPoint, strfmt("{} have a zero point of {:g}, not 8", subject, 8 - shift)};
  if (type != nullptr && follows(table, [&](double value) {
        return std::abs(value) < type->smallest_normal() ? 0 : value;
      }))
    return {CauseId::kFlushedSubnormals, subject + " have their subnormals flushed to zero"};
  return {CauseId::kCodeValue, strfmt("{} are decoded wrongly: {}", subject, list)};
}

// A decoder may also be wrong for only some of the codes in a word, such as the high nibbles.
Cause infer_codes(const Readout& readout, double Reading::* code, const NumberType* type,
                  const std::string& noun) {
  for (const std::int64_t period : {1, 2, 4, 8}) {
    Table table = tabulate(readout, code, [&](const Reading& reading) {
      return std::pair(reading.k % period, reading.*code);
    });
    if (table.empty()) continue;
    const std::int64_t place = wrong_entries(table)[0].first.k % period;
    std::erase_if(table, [&](const Entry& entry) { return entry.first.k % period != place; });
    if (has_one_factor(table)) return {};
    return describe_codes(table, type,
                          period == 1 ? noun : strfmt("{} at k = {} mod {}", noun, place, period));
  }
  return {};
}

// Signs that go wrong both ways, and follow neither a row, a scale nor a code, come from the bits
// around each weight.
Cause infer_stray_signs(const Readout& ones) {
  int made_positive = 0;
  int made_negative = 0;
  bool vary_within_group = false;
  std::map<std::pair<std::int64_t, double>, bool> flipped_by_scale;
  for (const ProbeRow& row : ones.rows) {
    for (const Reading& reading : row.readings) {
      if (!reading.tells() || reading.expected() == 0) continue;
      const bool flipped = reading.is_wrong();
      if (flipped && !reading.fits(-reading.expected())) return {};
      if (flipped) ++(reading.got > 0 ? made_positive : made_negative);
      const auto first = flipped_by_scale.try_emplace({reading.n, reading.weight_scale}, flipped);
      vary_within_group = vary_within_group || first.first->second != flipped;
    }
  }
  const auto is_mixed = [](const ProbeRow& row) {
    return row.is_wrong() && std::ranges::any_of(row.readings, [](const Reading& reading) {
             return reading.tells() && reading.got != 0 && !reading.is_wrong();
           });
  };
  if (std::min(made_positive, made_negative) < kFewestAgreeing || !vary_within_group ||
      std::ranges::none_of(ones.rows, is_mixed))
    return {};
  return {CauseId::kSignMask, "each weight has its own size, but some have another's sign"};
}

Cause infer_weight_codes(Readout ones, const Format& format) {
  // A trellis weight has no code of its own. In few columns, a code stands for the k that it is at.
  if (!format.codes_can_be_chosen() || ones.rows[0].readings.size() < kFewestColumns) return {};
  if (Cause cause = infer_codes(
          ones, &Reading::w, format.element->is_float() ? format.element : nullptr, "the weights");
      cause.is_named())
    return cause;
  if (Cause cause = infer_stray_signs(ones); cause.is_named()) return cause;
  // One part of the loop over K, such as its tail, may have a decoder of its own.
  std::erase_if(ones.rows, [](const ProbeRow& row) { return !row.is_wrong(); });
  return infer_codes(ones, &Reading::w, format.element->is_float() ? format.element : nullptr,
                     "the weights at some k");
}

// ---- Scales

Cause find_lost_signs(const Table& table, const std::string& noun) {
  const Table wrong = wrong_entries(table);
  const auto is_negative = [](const Entry& entry) { return entry.given < 0; };
  const auto lost_sign = [](const Entry& entry) { return entry.given < 0 && entry.low > 0; };
  if (wrong.size() < 4 || !std::ranges::all_of(wrong, lost_sign) ||
      std::ranges::count_if(table, is_negative) != std::ssize(wrong))
    return {};
  return {CauseId::kScaleUnsigned, strfmt("a negative {} is read as a positive one: {:g} as {:g}",
                                          noun, wrong[0].given, wrong[0].taken())};
}

// For each `line` that has a wrong entry, another line whose scales all its entries admit, as in
// "3 takes that of 7, 4 of 8". Empty if some line has none.
template <class Line, class Scale>
std::string find_owners(const Table& table, std::int64_t count, Line line_of, Scale scale_of) {
  std::map<std::int64_t, Table> lines;
  for (const Entry& entry : table) lines[line_of(entry.first)].push_back(entry);
  std::vector<std::string> found;
  for (const auto& [line, entries] : lines) {
    if (std::ranges::none_of(entries, &Entry::is_wrong)) continue;
    std::vector<std::int64_t> owners;
    for (std::int64_t other = 0; other < count; ++other) {
      const auto admits = [&](const Entry& each) {
        return each.admits(scale_of(each.first, other));
      };
      if (std::ranges::all_of(entries, admits)) owners.push_back(other);
    }
    if (owners.empty()) return "";
    found.push_back(strfmt("{} takes that of {}{}", line, owners[0],
                           owners.size() > 1 ? " or an equal one" : ""));
  }
  found.resize(std::min<std::size_t>(found.size(), 3));
  return join(found);
}

// Among many scales, some other one has nearly any value. So a scale is said to come from another
// place only if its own value does not decide what is taken for it.
bool depends_on_place(const Table& table) {
  return std::ranges::any_of(table, [&](const Entry& one) {
    return one.is_wrong() && std::ranges::any_of(table, [&](const Entry& other) {
             return one.given == other.given && (one.low > other.high || one.high < other.low);
           });
  });
}

// A scale of 1 may just be missing, which a hypothesis says better.
Cause other_scale(const Table& wrong, const std::string& noun, const std::string& owner) {
  if (follows(wrong, [](double) { return 1.0; })) return {};
  return {CauseId::kScaleValue, strfmt("it takes a wrong {}: {} gets {:g}, not {:g}", noun, owner,
                                       wrong[0].taken(), wrong[0].given)};
}

Cause infer_token_scales(const Readout& readout, const Operands& operands, Probes& probes) {
  const Table table =
      tabulate(readout, &Reading::token_scale, [](const Reading& reading) { return reading.m; });
  if (table.empty() || operands[Operand::kAScale].empty()) return {};
  if (Cause cause = infer_scale_rows(probes.of_token_scales()); cause.is_named()) return cause;
  if (Cause cause = find_lost_signs(table, "token scale"); cause.is_named()) return cause;
  const Table wrong = wrong_entries(table);
  const auto has_scale_of_a_row = [&](const Entry& entry) {
    return std::ranges::any_of(readout.inputs[0],
                               [&](const RowInput& row) { return entry.admits(row.token_scale); });
  };
  if (has_one_factor(wrong) || std::ranges::all_of(wrong, has_scale_of_a_row)) return {};
  return other_scale(wrong, "token scale", strfmt("row {}", wrong[0].first.m));
}

Cause infer_weight_scales(const Readout& readout, const Operands& operands) {
  const std::int64_t groups = operands.weights->group_count(operands.shape.k);
  const auto column_of = [](const Reading& reading) { return reading.n; };
  const auto group_of = [&](const Reading& reading) {
    return reading.k / operands.weights->group_size(operands.shape.k);
  };
  const Table table = tabulate(readout, &Reading::weight_scale, [&](const Reading& reading) {
    return std::pair(reading.n, group_of(reading));
  });
  if (table.empty() || operands[Operand::kWScale].empty()) return {};
  if (Cause cause = find_lost_signs(table, "weight scale"); cause.is_named()) return cause;
  const Table wrong = wrong_entries(table);
  if (has_one_factor(wrong)) return {};
  if (depends_on_place(table)) {
    const std::string other_groups =
        find_owners(table, groups, group_of, [&](const Reading& reading, std::int64_t group) {
          return operands.scaling(Side::kW, reading.n, group).scale;
        });
    if (!other_groups.empty())
      return {CauseId::kScaleGroup, "groups take the scales of others: group " + other_groups};
    // With one scale in a column, a chance match is easy, and with a few it is ruled out.
    const std::string other_columns = find_owners(
        table, operands.shape.n, column_of, [&](const Reading& reading, std::int64_t n) {
          return operands.scaling(Side::kW, n, group_of(reading)).scale;
        });
    if (!other_columns.empty())
      return {CauseId::kScaleColumn, "columns take the scales of others: column " + other_columns};
  }
  const Reading& example = wrong[0].first;
  return other_scale(wrong, "weight scale",
                     groups == 1 ? strfmt("column {}", example.n)
                                 : strfmt("group {} of column {}", group_of(example), example.n));
}

}  // namespace

Cause infer_values(const Readout& ones, const WrongOutput& output, Probes& probes) {
  const Operands& operands = output.operands();
  return only_named({infer_token_scales(ones, operands, probes),
                     infer_weight_scales(ones, operands),
                     infer_weight_codes(ones, *operands.weights)});
}

Cause infer_activation_values(const Readout& activations, const WrongOutput& output) {
  return infer_codes(activations, &Reading::a, output.operands().activations->element,
                     "the activations");
}

}  // namespace gemmgate
