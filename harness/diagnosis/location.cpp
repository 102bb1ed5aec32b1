// Where in an output the wrong values lie.
#include <algorithm>
#include <set>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "harness/diagnosis/experts.hpp"

namespace gemmgate {
namespace {

// `lines` are the rows, or the columns, that have an error.
std::string describe_lines(const std::vector<std::int64_t>& lines, std::int64_t count,
                           std::int64_t tile, const std::string& noun) {
  if (std::ssize(lines) == count) return count == 1 ? "the only " + noun : "all " + noun + "s";
  std::string ranges = strfmt("{}{} {}", noun, lines.size() == 1 ? "" : "s", as_ranges(lines));
  if (tile > 0 && count > tile && lines.front() >= (count - 1) / tile * tile) {
    return ranges + (count % tile != 0 ? " (the ragged last tile)" : " (the last tile)");
  }
  if (tile > 1 && lines.back() - lines.front() >= tile) {
    std::set<std::int64_t> offsets;
    for (const std::int64_t line : lines) offsets.insert(line % tile);
    if (2 * std::ssize(offsets) <= tile && lines.size() >= 2 * offsets.size()) {
      return strfmt("{}s {} of their tiles", noun, as_ranges({offsets.begin(), offsets.end()}));
    }
  }
  return ranges;
}

std::string describe_first(const WrongOutput& output) {
  const OutputMask& wrong = output.judgement.wrong;
  const NumberType& type = output.words.type();
  const auto row = std::ranges::find_if(wrong.rows, [](const auto& bits) { return !bits.empty(); });
  const std::int64_t m = row - wrong.rows.begin();
  const std::int64_t n = std::find(row->begin(), row->end(), true) - row->begin();
  const std::uint32_t word = output.words.word(m * wrong.columns + n);
  const double exact = output.judge.vector().expected_at(m, n);
  const std::uint32_t wanted = encode(type, exact);
  const std::string got =
      word == poison_word(type) ? "the poison word" : strfmt("{}", decode(type, word));
  const int digits = is_narrower_than_sum(type) ? 9 : 12;  // more than the output has
  const std::string unrounded = decode(type, wanted) == exact || std::isnan(exact)
                                    ? ""
                                    : strfmt(", from {:.{}g}", exact, digits);
  const auto hex = [&](std::uint32_t bits) { return strfmt("0x{:0{}x}", bits, type.bits / 4); };
  const std::string slot =
      output.operands().experts.any() ? strfmt(" ({})", describe_output_row(output, m)) : "";
  return strfmt("row {}{}, column {}: got {} ({}), expected {} ({}{})", m, slot, n, got, hex(word),
                decode(type, wanted), hex(wanted), unrounded);
}

template <class Visit>
void for_each_set(const OutputMask& mask, Visit visit) {
  for (std::size_t m = 0; m < mask.rows.size(); ++m) {
    for (std::size_t n = 0; n < mask.rows[m].size(); ++n) {
      if (mask.rows[m][n]) visit(m, n);
    }
  }
}

// At most `most_cells` across and down.
ErrorMap map_of(const OutputMask& mask, std::int64_t most_cells) {
  const std::int64_t rows = mask.rows.size();
  // Cells of a power of two line up with tiles.
  const auto cell_size = [=](std::int64_t count) -> std::int64_t {
    return std::bit_ceil<std::uint64_t>(ceil_div(count, most_cells));
  };
  ErrorMap map{cell_size(rows), cell_size(mask.columns)};
  const std::int64_t across = ceil_div(mask.columns, map.cell_columns);
  std::vector<std::int64_t> counts(ceil_div(rows, map.cell_rows) * across);
  for_each_set(mask, [&](std::int64_t m, std::int64_t n) {
    ++counts[m / map.cell_rows * across + n / map.cell_columns];
  });
  for (std::int64_t top = 0; top < rows; top += map.cell_rows) {
    std::string& line = map.rows.emplace_back();
    for (std::int64_t left = 0; left < mask.columns; left += map.cell_columns) {
      const std::int64_t area =
          std::min(map.cell_rows, rows - top) * std::min(map.cell_columns, mask.columns - left);
      line += static_cast<char>(
          '0' + ceil_div(9 * counts[top / map.cell_rows * across + left / map.cell_columns], area));
    }
  }
  return map;
}

}  // namespace

std::string describe_region(const OutputMask& mask, const Configuration& kernel) {
  const std::int64_t tile_rows = kernel.m.tile > 0 ? kernel.m.tile : mask.rows.size();
  const std::int64_t tile_columns = kernel.n.tile > 0 ? kernel.n.tile : mask.columns;
  const std::int64_t across = ceil_div(mask.columns, tile_columns);
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  std::vector<bool> column_hit(mask.columns);
  std::vector<bool> tile_hit(ceil_div(mask.rows.size(), tile_rows) * across);
  for_each_set(mask, [&](std::int64_t m, std::int64_t n) {
    if (rows.empty() || rows.back() != m) rows.push_back(m);
    column_hit[n] = true;
    tile_hit[m / tile_rows * across + n / tile_columns] = true;
  });
  if (rows.empty()) return "";
  for (std::int64_t n = 0; n < mask.columns; ++n) {
    if (column_hit[n]) columns.push_back(n);
  }
  std::string text = describe_lines(rows, mask.rows.size(), kernel.m.tile, "row") + "; " +
                     describe_lines(columns, mask.columns, kernel.n.tile, "column");
  if (tile_hit.size() > 1) {
    text += strfmt("; {} of {} tiles of {}x{}", std::count(tile_hit.begin(), tile_hit.end(), true),
                   tile_hit.size(), tile_rows, tile_columns);
  }
  return text;
}

void describe_wrong_values(const WrongOutput& output, Effort effort, Failure& failure) {
  const OutputMask& wrong = output.judgement.wrong;
  if (output.judgement.metrics.wrong > 0) {
    failure.first = describe_first(output);
    if (output.operands().experts.any()) {
      Configuration in_columns = output.kernel;  // its tiles hold the rows in another order
      in_columns.m.tile = 0;
      failure.where = describe_wrong_experts(output) + "; " + describe_region(wrong, in_columns);
    } else {
      failure.where = describe_region(wrong, output.kernel);
    }
    failure.map = map_of(wrong, effort == Effort::kLocate ? 16 : 64);
  }
  if (effort == Effort::kFindCause) failure.cause = find_cause(output);
}

}  // namespace gemmgate
