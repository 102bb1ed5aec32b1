#include "reports/html_matrix.hpp"

#include <algorithm>
#include <bit>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "reports/markup.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostMatrixRows = 28;
// A column holds the sizes up to its power of four, so that all three axes fit across a page.
constexpr int kSizeClasses = 10;

int class_of(std::int64_t size) {
  const int bits = std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(size, 1) - 1));
  return std::min((bits + 1) / 2, kSizeClasses - 1);
}

std::string name_of_class(int size_class) {
  const std::int64_t top = std::int64_t{1} << (2 * size_class);
  if (size_class == kSizeClasses - 1) return "more";
  return top < 1024 ? std::to_string(top) : strfmt("{}k", top / 1024);
}

struct Cell {
  Tally tally;
  double error = 0;  // the largest, among the cases on a model's values
};

using SizeRow = std::array<std::array<Cell, kSizeClasses>, kAxes.size()>;

// The error of so few outputs says more about chance than about the kernel.
bool has_telling_error(const Summary& summary, const CaseResult& result) {
  return summary.vector_of(result).traits().like_a_model && result.metrics.outputs >= 256 &&
         result.metrics.relative_error > 0 && std::isfinite(result.metrics.relative_error);
}

// Calls visit(row, result) for each case, with the number of its configuration's row.
template <class Visit>
void for_each_case(const Run& run, const std::vector<Family>& families, Visit visit) {
  std::map<std::string_view, std::size_t> row_of;
  for (std::size_t row = 0; row < families.size(); ++row) {
    for (const KernelSummary* member : families[row].members) row_of[member->kernel->name] = row;
  }
  for (const CaseResult& result : run.results) {
    if (const auto row = row_of.find(result.kernel); row != row_of.end())
      visit(row->second, result);
  }
}

// The filter box finds a row by the name of any of its members.
std::string names_in(const Family& family) {
  std::vector<std::string> names;
  names.reserve(family.members.size());
  for (const KernelSummary* member : family.members) names.push_back(member->kernel->name);
  return escape_xml(join(names, " "));
}

std::string cell_html(const Cell& cell, const Family& family, bool starts_axis) {
  const Tally& tally = cell.tally;
  const auto start = [&](std::string_view kind) {
    return strfmt(R"(<td class="{}{}" title="{}{}">)", kind, starts_axis ? " first" : "",
                  tally.text(),
                  cell.error > 0 ? "; relative error up to " + as_error(cell.error) : "");
  };
  if (tally.failed + tally.known > 0) {
    return start(tally.failed > 0 ? "fail" : "known") +
           strfmt("<a href=#{}>&#10007;{}</a>", anchor_of(family.members[0]->kernel->name),
                  tally.failed + tally.known);
  }
  if (tally.passed > 0 && tally.testing_values == 0)
    return start("skip") + strfmt("({})", tally.passed);
  if (tally.passed > 0) return start("pass") + std::to_string(tally.passed);
  return tally.skipped > 0 ? start("skip") + "skip" : (starts_axis ? "<td class=first>" : "<td>");
}

struct ErrorAtK {
  double error = 0, floor = 0;
};
using Curve = std::map<std::int64_t, ErrorAtK>;

// The ranges of all charts, as logarithms, so that they can be compared at a glance.
struct ChartScale {
  static constexpr double kLeft = 38, kWidth = 200, kTop = 8, kHeight = 90;
  double least_k = INFINITY, most_k = -INFINITY, least_error = INFINITY, most_error = -INFINITY;

  void cover(std::int64_t k, ErrorAtK point) {
    least_k = std::min(least_k, std::log2(k));
    most_k = std::max(most_k, std::log2(k));
    least_error =
        std::min(least_error, std::floor(std::log10(point.floor > 0 ? point.floor : point.error)));
    most_error = std::max(most_error, std::floor(std::log10(point.error)) + 1);
  }
  double x(std::int64_t k) const {
    return kLeft + kWidth * (std::log2(k) - least_k) / (most_k - least_k);
  }
  double y(double error) const {
    return kTop +
           kHeight * std::min((most_error - std::log10(error)) / (most_error - least_error), 1.0);
  }
};

std::string chart_of(const Family& family, const Curve& curve, const ChartScale& scale) {
  std::string errors;
  std::string floors;
  std::string dots;
  for (const auto& [k, point] : curve) {
    errors += strfmt("{:.1f},{:.1f} ", scale.x(k), scale.y(point.error));
    floors += strfmt("{:.1f},{:.1f} ", scale.x(k), scale.y(point.floor));
    dots += strfmt(
        R"(<circle class={} cx={:.1f} cy={:.1f} r=3><title>K = {}: {}, floor {}</title></circle>)",
        point.error < 1.05 * point.floor ? "good" : "off", scale.x(k), scale.y(point.error), k,
        as_error(point.error), as_error(point.floor));
  }
  constexpr double kRight = ChartScale::kLeft + ChartScale::kWidth;
  constexpr double kBottom = ChartScale::kTop + ChartScale::kHeight;
  const std::string axes = strfmt(
      R"(<path class=axis d="M{0} {1}V{2}H{3}"/><text x=0 y={4}>1e{5:.0f}</text><text x=0 y={2}>1e{6:.0f}</text>)"
      R"(<text x={0} y={7}>{8:.0f}</text><text x={3} y={7} text-anchor=end>K = {9:.0f}</text>)",
      ChartScale::kLeft, ChartScale::kTop, kBottom, kRight, ChartScale::kTop + 6, scale.most_error,
      scale.least_error, kBottom + 14, std::exp2(scale.least_k), std::exp2(scale.most_k));
  return strfmt(
      R"(<figure data-name="{}"><figcaption>{}</figcaption><svg role=img aria-label="error against K" width=246 height=116>)"
      R"({}<polyline class=floor points="{}"/><polyline class=curve points="{}"/>{}</svg></figure>)",
      names_in(family), escape_xml(family.label), axes, floors, errors, dots);
}

}  // namespace

std::string anchor_of(const std::string& kernel) { return "k" + as_hex(hash_text(kernel)); }

std::string matrix_of_sizes(const Report& report) {
  const std::vector<Family> families = fold_families(report.summary, kMostMatrixRows);
  if (families.empty()) return "";
  std::vector<SizeRow> rows(families.size());
  std::array<int, kAxes.size()> classes{};  // that the run has, along each axis
  for_each_case(report.run, families, [&](std::size_t row, const CaseResult& result) {
    for (const Axis axis : kAxes) {
      const int size_class = class_of(report.summary.shape_of(result).*axis);
      Cell& cell = rows[row][index_of(axis)][size_class];
      cell.tally.add(result);
      if (has_telling_error(report.summary, result))
        cell.error = std::max(cell.error, result.metrics.relative_error);
      classes[index_of(axis)] = std::max(classes[index_of(axis)], size_class + 1);
    }
  });
  std::string letters = "<tr><th>";
  std::string sizes = "<tr><th>";
  for (const Axis axis : kAxes) {
    letters +=
        strfmt("<th class=first colspan={}>{} up to", classes[index_of(axis)], letter_of(axis));
    for (int each = 0; each < classes[index_of(axis)]; ++each)
      sizes += strfmt("<th class=\"size{}\">{}", each == 0 ? " first" : "", name_of_class(each));
  }
  std::string table = letters + sizes;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    table += strfmt("\n<tr data-name=\"{}\"><th>{}", names_in(families[row]),
                    escape_xml(families[row].label));
    for (std::size_t axis = 0; axis < kAxes.size(); ++axis) {
      for (int each = 0; each < classes[axis]; ++each)
        table += cell_html(rows[row][axis][each], families[row], each == 0);
    }
  }
  return "<p class=hint>Each case counts three times: under its M, its N and its K. A count is in "
         "brackets if none of its cases tested values.</p><div class=scroll><table class=matrix>" +
         table + "</table></div>\n";
}

std::string error_against_k(const Report& report) {
  const std::vector<Family> families = fold_families(report.summary, kMostMatrixRows);
  std::vector<Curve> curves(families.size());
  for_each_case(report.run, families, [&](std::size_t row, const CaseResult& result) {
    if (!has_telling_error(report.summary, result)) return;
    ErrorAtK& point = curves[row][report.summary.shape_of(result).k];
    if (result.metrics.relative_error > point.error)
      point = {result.metrics.relative_error, result.metrics.floor};
  });
  ChartScale scale;
  for (const Curve& curve : curves) {
    for (const auto& [k, point] : curve) scale.cover(k, point);
  }
  std::string charts;
  for (std::size_t row = 0, drawn = 0; row < curves.size() && drawn < 2 * kMostMatrixRows; ++row) {
    if (curves[row].size() < 2) continue;
    charts += chart_of(families[row], curves[row], scale);
    ++drawn;
  }
  if (charts.empty()) return "";
  return "<h3>Error against K</h3><p class=hint>The largest relative error on a model's values at "
         "each K. The dashed line is its floor; an error that rises from it shows a narrow "
         "accumulator.</p><div class=charts>" +
         charts + "</div>\n";
}

}  // namespace gemmgate
