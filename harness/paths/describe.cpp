#include "harness/paths/describe.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "harness/results/kernel_name.hpp"

namespace gemmgate {
namespace {

constexpr std::size_t kMostListedSizes = 4;

std::string describe_work(const QueuedWork& work) {
  if (work.kind == QueuedWork::Kind::kMemset) return "memset";
  if (work.kind == QueuedWork::Kind::kCopy) return "copy";
  if (work.kind == QueuedWork::Kind::kOther) return "other work";
  if (work.kernel.empty()) return "a kernel of another library";
  std::vector<std::string> details;
  if (work.threads() > 0) details.push_back(counted(work.threads(), "thread"));
  if (work.grid[2] > 1) details.emplace_back("3-D grid");
  return short_kernel_name(work.kernel) + (details.empty() ? "" : " (" + join(details) + ")");
}

std::string describe_trace(const Trace& trace) {
  if (trace.ending == Trace::Ending::kDeclined) return "declined: " + trace.message;
  if (trace.ending == Trace::Ending::kFailed) return "fails: " + trace.message;
  if (trace.ending == Trace::Ending::kNeedsDevice) return "cannot be dry-run: " + trace.message;
  std::vector<std::string> parts;
  for (const QueuedWork& work : trace.work) {
    const std::string part = describe_work(work);
    if (std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  return (parts.empty() ? "nothing" : join(parts, " + ")) +
         (trace.has_workspace ? ", with a workspace" : "");
}

struct Term {
  std::string text;
  Region holds;
  /// Of a lower bound: what stands before the upper bound that follows it, as in "17 <= M <= 32".
  std::string as_start_of_range;
  bool is_upper_bound = false;
};

std::string join_terms(const std::vector<Term>& terms) {
  std::string text;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const bool is_last = i + 1 == terms.size();
    const bool starts_range = !is_last && !terms[i].as_start_of_range.empty() &&
                              terms[i + 1].is_upper_bound &&
                              terms[i].text.front() == terms[i + 1].text.front();
    text += starts_range ? terms[i].as_start_of_range : terms[i].text + (is_last ? "" : ", ");
  }
  return text;
}

// All that is true of these sizes along one axis, from the plainest on.
void add_true_terms(Axis axis, const std::set<std::int64_t>& sizes, std::vector<Term>& terms) {
  const char letter = letter_of(axis);
  const std::int64_t low = *sizes.begin();
  const std::int64_t high = *sizes.rbegin();
  if (sizes.size() <= kMostListedSizes) {
    std::vector<std::string> listed;
    listed.reserve(sizes.size());
    for (const std::int64_t size : sizes) listed.push_back(std::to_string(size));
    terms.push_back({strfmt("{} = {}", letter, join(listed, " or ")),
                     [=](Shape shape) { return sizes.contains(shape.*axis); }});
    return;
  }
  const std::int64_t step =
      std::reduce(sizes.begin(), sizes.end(), std::int64_t{0},
                  [](auto left, auto right) { return std::gcd(left, right); });
  terms.push_back({.text = strfmt("{} >= {}", letter, low),
                   .holds = [=](Shape shape) { return shape.*axis >= low; },
                   .as_start_of_range = strfmt("{} <= ", low)});
  terms.push_back({.text = strfmt("{} <= {}", letter, high),
                   .holds = [=](Shape shape) { return shape.*axis <= high; },
                   .is_upper_bound = true});
  terms.push_back(
      {strfmt("{} % {} == 0", letter, step), [=](Shape shape) { return shape.*axis % step == 0; }});
  for (std::int64_t power = 2; power <= std::min<std::int64_t>(high, 4096); power *= 2) {
    if (std::ranges::any_of(sizes, [=](std::int64_t size) { return size % power == 0; })) continue;
    terms.push_back({strfmt("{} % {} != 0", letter, power),
                     [=](Shape shape) { return shape.*axis % power != 0; }});
    break;
  }
}

// The terms that hold on the whole path, less those that rule out no shape that the rest allow.
std::string describe_shapes(const ShapeMap& map, const std::set<Shape>& table_columns, int index) {
  const auto is_row = [&](Shape shape) { return table_columns.contains(column_of(shape)); };
  const bool has_only_rows = std::ranges::all_of(map.shapes_on(index), is_row);
  std::array<std::set<std::int64_t>, 3> sizes;
  std::vector<Shape> others;
  for (const auto& [shape, visit] : map.visits()) {
    if (is_row(shape) && !has_only_rows) continue;
    if (visit.path != index) others.push_back(shape);
    for (const Axis axis : kAxes) {
      if (visit.path == index) sizes[index_of(axis)].insert(shape.*axis);
    }
  }
  if (others.empty()) return map.paths().size() == 1 ? "all" : "the rest";
  std::vector<Term> terms;
  for (const Axis axis : kAxes) add_true_terms(axis, sizes[index_of(axis)], terms);
  const auto admits = [&](Shape shape, const Term* without) {
    return std::ranges::all_of(
        terms, [&](const Term& term) { return &term == without || term.holds(shape); });
  };
  const auto count_admitted = [&](const Term* without) {
    return std::ranges::count_if(others, [&](Shape shape) { return admits(shape, without); });
  };
  const std::int64_t strays = count_admitted(nullptr);
  for (std::size_t i = terms.size(); i-- > 0;) {
    // Where the terms cannot tell the path anyway, one that hardly helps is an accident of the
    // search.
    if (count_admitted(&terms[i]) <= strays + strays / 8) terms.erase(terms.begin() + i);
  }
  if (terms.empty()) return "the rest";
  return (strays > 0 ? "some with " : "") + join_terms(terms);
}

}  // namespace

void describe_path(const ShapeMap& map, const std::set<Shape>& table_columns, int index,
                   DispatchPath& path) {
  const Trace& trace = map.paths()[index];
  path.work = describe_trace(trace);
  path.shapes = describe_shapes(map, table_columns, index);
  std::set<std::string> kernels;
  for (const QueuedWork& work : trace.work) {
    if (!work.kernel.empty() && trace.ending == Trace::Ending::kReturned)
      kernels.emplace(work.kernel);
  }
  path.kernels.assign(kernels.begin(), kernels.end());
}

}  // namespace gemmgate
