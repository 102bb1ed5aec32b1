#include "reports/html_pictures.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "reports/markup.hpp"

namespace gemmgate {
namespace {

constexpr std::int64_t kMostGridLines = 72;

// One path for each shade. Each run of equal cells is a stroke as thick as a cell, placed from the
// end of the run before it, which takes the fewest letters.
std::string shaded_cells(const ErrorMap& map) {
  struct Pen {
    std::string path;
    std::int64_t column = 0, row = 0;
  };
  std::array<Pen, 10> pens;
  for (std::int64_t row = 0; row < std::ssize(map.rows); ++row) {
    const std::string& line = map.rows[row];
    for (std::int64_t first = 0, end = 0; first < std::ssize(line); first = end) {
      end = std::min(line.find_first_not_of(line[first], first), line.size());
      if (line[first] < '1' || line[first] > '9') continue;
      Pen& pen = pens[line[first] - '0'];
      pen.path += strfmt("m{} {}h{}", first - pen.column, row - pen.row, end - first);
      pen.column = end;
      pen.row = row;
    }
  }
  std::string svg = strfmt(R"svg(<g class=cells transform="scale({} {}) translate(0 .5)">)svg",
                           map.cell_columns, map.cell_rows);
  for (std::size_t shade = 1; shade < pens.size(); ++shade) {
    if (!pens[shade].path.empty()) {
      svg += strfmt(R"(<path stroke-opacity="{:.2f}" d="{}"/>)", 0.3 + 0.7 * shade / 9,
                    pens[shade].path);
    }
  }
  return svg + "</g>";
}

// The distance between grid lines: one tile, or several where there would be too many lines.
std::int64_t grid_step(std::int64_t tile, std::int64_t size) {
  while (tile > 0 && size / tile > kMostGridLines) tile *= 2;
  return tile > 0 ? tile : size;
}

}  // namespace

std::string error_picture(const ErrorMap& map, Shape shape, const Configuration& kernel) {
  if (map.rows.empty()) return "";
  const std::int64_t down = grid_step(kernel.routing.empty() ? kernel.m.tile : 0, shape.m);
  const std::int64_t across = grid_step(kernel.n.tile, shape.n);
  std::string grid;
  for (std::int64_t m = down; m < shape.m; m += down) grid += strfmt("M0 {}h{}", m, shape.n);
  for (std::int64_t n = across; n < shape.n; n += across) grid += strfmt("M{} 0v{}", n, shape.m);
  const double height = std::clamp(280.0 * shape.m / shape.n, 36.0, 200.0);
  const std::string lines =
      kernel.m.tile > 0 ? strfmt("lines every {} &times; {}", down, across) : "no tile declared";
  return strfmt(
      R"(<figure><svg class=map role=img aria-label="wrong outputs" width=280 height={:.0f} viewBox="0 0 {} {}" preserveAspectRatio=none>{}<path class=grid d="{}"/></svg>)"
      "<figcaption>{} &times; {}; {}</figcaption></figure>",
      height, shape.n, shape.m, shaded_cells(map), grid, counted(shape.m, "row"),
      counted(shape.n, "column"), lines);
}

std::string ulp_bin_name(std::size_t bin) {
  if (bin == kUlpBins.size()) return "more";
  const int lowest = bin == 0 ? 0 : kUlpBins[bin - 1] + 1;
  return lowest == kUlpBins[bin] ? std::to_string(lowest) : strfmt("{}-{}", lowest, kUlpBins[bin]);
}

std::string ulp_histogram(const Metrics& metrics) {
  std::string svg = "<svg role=img aria-label=\"histogram of ulps\" width=112 height=22>";
  for (std::size_t bin = 0; bin < metrics.ulps.size(); ++bin) {
    const std::int64_t count = metrics.ulps[bin];
    const double height =
        count == 0 ? 1 : 4 + 18 * std::log(count) / std::log(std::max(metrics.outputs, count) + 1);
    svg += strfmt(
        R"(<rect class={} x={} y={:.1f} width=14 height={:.1f}><title>{} ulps: {}</title></rect>)",
        count == 0 ? "empty" : (bin == 0 ? "good" : "off"), 16 * bin, 22 - height, height,
        ulp_bin_name(bin), count);
  }
  return svg + "</svg>";
}

std::string error_bar(const Metrics& metrics) {
  const double ratio = metrics.relative_error == 0 ? 1 : metrics.relative_error / metrics.floor;
  const double width =
      std::isfinite(ratio) ? std::clamp(40 + 20 * std::log2(ratio), 2.0, 100.0) : 100;
  return strfmt(
      R"(<svg role=img aria-label="error against its floor" width=100 height=14><rect class={} y=3 width={:.0f} height=8 /><path class=grid d="M40 0v14"/></svg> {})",
      ratio < 1.05 ? "good" : "off", width,
      std::isfinite(ratio) ? strfmt("{:.3g}&times;", ratio) : "");
}

std::string nights_chart(std::span<const Trends::Night> nights) {
  std::int64_t most = 1;
  for (const Trends::Night& night : nights) most = std::max(most, night.tally.ran());
  std::string svg = strfmt(
      "<div class=scroll><svg role=img aria-label=\"passed and failed cases by run\" width={} "
      "height=64>",
      18 * nights.size());
  for (std::size_t i = 0; i < nights.size(); ++i) {
    const Tally& tally = nights[i].tally;
    const double passed = 58.0 * tally.passed / most;
    const double failed =
        tally.ran() == tally.passed ? 0 : std::max(58.0 * (tally.ran() - tally.passed) / most, 5.0);
    svg += strfmt(
        R"(<g><title>{}: {}</title><rect class=good x={} y={:.1f} width=14 height={:.1f} /><rect class=wrong x={} y={:.1f} width=14 height={:.1f} /></g>)",
        escape_xml(nights[i].started), tally.text(), 18 * i, 64 - failed - passed, passed, 18 * i,
        64 - failed, failed);
  }
  return svg + "</svg></div>";
}

}  // namespace gemmgate
