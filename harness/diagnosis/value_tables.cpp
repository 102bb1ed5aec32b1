// A reading is made of two codes, with their scales, zero points and offsets. If all but one of
// them were taken rightly, it tells what the kernel took for that one. A table of that, by code or
// by block, is believed if readings that share an entry agree on it.
#include <map>

#include "base/text.hpp"
#include "harness/diagnosis/misreadings.hpp"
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

// The table of one side's `number`, with an entry for each `key`. Empty if the readings contradict
// it, or too few confirm it.
template <class Key>
Table tabulate(const Readout& readout, Side side, double Quantized::* number, Key key) {
  std::map<decltype(key(Reading{})), Entry> entries;
  for (const ProbeRow& row : readout.rows) {
    for (const Reading& reading : row.readings) {
      // The product is base + unit * number.
      Reading others = reading;
      others.of(side).*number = 0;
      const double base = others.expected();
      others.of(side).*number = 1;
      const double unit = others.expected() - base;
      if (unit == 0 && reading.is_wrong()) return {};
      if (unit == 0 || !reading.tells()) continue;
      Entry& entry =
          entries.try_emplace(key(reading), reading, reading.of(side).*number).first->second;
      const double taken = (reading.got - base) / unit;
      entry.low = std::max(entry.low, taken - reading.doubt / std::abs(unit));
      entry.high = std::min(entry.high, taken + reading.doubt / std::abs(unit));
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

// One factor for all could lie in any of the numbers, or in how often the product counts.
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

Cause describe_codes(const Table& table, const Format& format, const std::string& subject) {
  const Table wrong = wrong_entries(table);
  std::vector<std::string> listed;
  for (const Entry& entry : std::span(wrong).first(std::min<std::size_t>(wrong.size(), 6)))
    listed.push_back(strfmt("{:g} as {:g}", entry.given, entry.taken()));
  const std::string list = join(listed) + (wrong.size() > listed.size() ? ", and others" : "");

  const auto only_sign = [](const Entry& entry) { return entry.admits(-entry.given); };
  if (std::ranges::all_of(wrong, only_sign))
    return {CauseId::kSignMask, strfmt("{} get the wrong sign: {}", subject, list)};
  const NumberType& type = *format.element;
  const int own_zero = format.zero + type.bias;
  const auto as_signed = [&](double value) {
    const double bits = value + type.bias;
    return bits - (bits >= 1 << (type.bits - 1) ? 1 << type.bits : 0) + format.zero;
  };
  if (type.encoding == Encoding::kUnsigned && own_zero != 0 && follows(table, as_signed)) {
    return {CauseId::kZeroPoint,
            strfmt("{} are read as two's complement, not as code - {}", subject, own_zero)};
  }
  const double shift = wrong[0].taken() - wrong[0].given;
  if (type.is_integer() && wrong.size() > 1 &&
      follows(table, [&](double v) { return v + shift; })) {
    return {CauseId::kZeroPoint,
            format.has_zeros ? strfmt("{} have their zero points off by {:+g}", subject, -shift)
                             : strfmt("{} have a zero point of {:g}, not {}", subject,
                                      own_zero - shift, own_zero)};
  }
  if (type.is_float() && follows(table, [&](double value) {
        return std::abs(value) < type.smallest_normal() ? 0 : value;
      }))
    return {CauseId::kFlushedSubnormals, subject + " have their subnormals flushed to zero"};
  return {CauseId::kCodeValue, strfmt("{} are decoded wrongly: {}", subject, list)};
}

// A decoder may also be wrong for only some of the codes in a word, such as the high nibbles.
Cause infer_codes(const Readout& readout, Side side, const Format& format,
                  const std::string& noun) {
  for (const std::int64_t period : {1, 2, 4, 8}) {
    Table table = tabulate(readout, side, &Quantized::code, [&](const Reading& reading) {
      return std::pair(reading.k % period, reading.of(side).code);
    });
    if (table.empty()) continue;
    const std::int64_t place = wrong_entries(table)[0].first.k % period;
    std::erase_if(table, [&](const Entry& entry) { return entry.first.k % period != place; });
    const auto is_scaled_alike = [&] {
      Table values = table;
      for (Entry& entry : values) {
        for (double* each : {&entry.given, &entry.low, &entry.high})
          *each -= entry.first.of(side).zero;
      }
      return has_one_factor(values);
    };
    if (is_scaled_alike()) return {};
    return describe_codes(table, format,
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
      const auto first = flipped_by_scale.try_emplace({reading.n, reading.w.scale}, flipped);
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
  if (Cause cause = infer_codes(ones, Side::kW, format, "the weights"); cause.is_named())
    return cause;
  if (Cause cause = infer_stray_signs(ones); cause.is_named()) return cause;
  // One part of the loop over K, such as its tail, may have a decoder of its own.
  std::erase_if(ones.rows, [](const ProbeRow& row) { return !row.is_wrong(); });
  return infer_codes(ones, Side::kW, format, "the weights at some k");
}

// ---- Scales, zero points and offsets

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

// The blocks of one side, and what the kernel took for one number of each.
class BlockTable {
 public:
  BlockTable(const Readout& readout, const Problem& problem, Side side, double Quantized::* number)
      : side_(side),
        words_(words_of(problem, side)),
        rows_(problem.rows(side)),
        group_size_(problem.format(side).group_size(problem.shape.k)),
        groups_(problem.format(side).group_count(problem.shape.k)),
        table_(tabulate(readout, side, number, [&](const Reading& reading) {
          return std::pair(reading.row(side), reading.k / group_size_);
        })) {}

  const Table& entries() const { return table_; }

  // Says whose numbers the blocks took, if others of their row or of their group have them.
  Cause find_other_blocks(const DecodedOperands& decoded, double Scaling::* number,
                          std::string_view noun) const {
    if (!depends_on_place(table_)) return {};
    const auto row_of = [&](const Reading& reading) { return reading.row(side_); };
    const auto group_of = [&](const Reading& reading) { return reading.k / group_size_; };
    const std::string other_groups =
        find_owners(table_, groups_, group_of, [&](const Reading& reading, std::int64_t group) {
          return decoded.scaling(side_, row_of(reading), group).*number;
        });
    if (!other_groups.empty()) {
      return {CauseId::kScaleGroup, strfmt("groups take the {} {}s of others: group {}",
                                           words_.owner, noun, other_groups)};
    }
    // With one scale in a row, a chance match is easy, and with a few it is ruled out.
    const std::string other_rows =
        find_owners(table_, rows_, row_of, [&](const Reading& reading, std::int64_t row) {
          return decoded.scaling(side_, row, group_of(reading)).*number;
        });
    if (other_rows.empty()) return {};
    return {side_ == Side::kA ? CauseId::kScaleRow : CauseId::kScaleColumn,
            strfmt("{0}s take the {1} {2}s of others: {0} {3}", words_.row, words_.owner, noun,
                   other_rows)};
  }

  std::string first_wrong(std::string_view noun) const {
    const Entry wrong = wrong_entries(table_)[0];
    const std::string group =
        groups_ > 1 ? strfmt("group {} of ", wrong.first.k / group_size_) : "";
    return strfmt("it takes a wrong {} {}: {}{} {} gets {:g}, not {:g}", words_.owner, noun, group,
                  words_.row, wrong.first.row(side_), wrong.taken(), wrong.given);
  }

 private:
  Side side_;
  SideWords words_;
  std::int64_t rows_, group_size_, groups_;
  Table table_;
};

Cause infer_scales(const Readout& ones, const Problem& problem, Side side, Probes& probes) {
  const BlockTable scales(ones, problem, side, &Quantized::scale);
  const Format& format = problem.format(side);
  if (scales.entries().empty() || !has_scales(format)) return {};
  // Probes can choose the scales of the activations, which tells more than the vector's own do.
  if (side == Side::kA) {
    if (Cause cause = infer_scale_rows(probes.of_token_scales()); cause.is_named()) return cause;
  }
  const std::string noun = strfmt("{} scale", words_of(problem, side).owner);
  if (Cause cause = find_lost_signs(scales.entries(), noun); cause.is_named()) return cause;
  const Table wrong = wrong_entries(scales.entries());
  if (has_one_factor(wrong)) return {};
  if (side == Side::kW || format.is_grouped()) {
    if (Cause cause = scales.find_other_blocks(probes.decoded(), &Scaling::scale, "scale");
        cause.is_named())
      return cause;
  }
  const auto has_scale_of_a_row = [&](const Entry& entry) {
    return std::ranges::any_of(ones.inputs[0],
                               [&](const RowInput& row) { return entry.admits(row.a.scale); });
  };
  // A scale of 1 may just be missing, which a hypothesis says better.
  if (follows(wrong, [](double) { return 1.0; }) ||
      (side == Side::kA && std::ranges::all_of(wrong, has_scale_of_a_row)))
    return {};
  // A factor that depends only on k could lie in the scales of either side.
  const Side other = side == Side::kA ? Side::kW : Side::kA;
  if (format.is_grouped() && problem.format(other).is_grouped() &&
      !BlockTable(ones, problem, other, &Quantized::scale).entries().empty())
    return {};
  return {CauseId::kScaleValue, scales.first_wrong("scale")};
}

// Both shift all the weights of a block. Only a zero point does so by a whole number of codes.
Cause infer_weight_shifts(const Readout& ones, const Problem& problem, Probes& probes) {
  const Format& format = *problem.weights;
  if (format.offset != nullptr && !format.has_zeros) {
    const BlockTable offsets(ones, problem, Side::kW, &Quantized::offset);
    if (!offsets.entries().empty()) return {CauseId::kOffset, offsets.first_wrong("offset")};
  }
  if (!format.has_zeros) return {};
  const BlockTable zeros(ones, problem, Side::kW, &Quantized::zero);
  const auto is_whole = [](const Entry& entry) { return entry.admits(std::ceil(entry.low)); };
  if (zeros.entries().empty() || !std::ranges::all_of(zeros.entries(), is_whole)) return {};
  const Cause moved = zeros.find_other_blocks(probes.decoded(), &Scaling::zero, "zero point");
  return {CauseId::kZeroPoint, moved.is_named() ? moved.text : zeros.first_wrong("zero point")};
}

}  // namespace

Cause infer_values(const Readout& ones, const WrongOutput& output, Probes& probes) {
  const Problem problem =
      output.operands().with_shape(with_size(output.operands().shape, &Shape::m, output.rows()));
  const Cause codes = infer_weight_codes(ones, *problem.weights);
  return only_named(
      {infer_scales(ones, problem, Side::kA, probes), infer_scales(ones, problem, Side::kW, probes),
       codes,
       codes.id == CauseId::kZeroPoint ? Cause{} : infer_weight_shifts(ones, problem, probes)});
}

Cause infer_activation_values(const Readout& activations, const WrongOutput& output) {
  return infer_codes(activations, Side::kA, *output.operands().activations, "the activations");
}

}  // namespace gemmgate
