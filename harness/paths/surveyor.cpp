#include "harness/paths/surveyor.hpp"

#include <algorithm>
#include <memory>

#include "harness/paths/describe.hpp"
#include "harness/plan/edges.hpp"

namespace gemmgate {

Surveyor::Surveyor(Configuration kernel, const DryRuns& runs, bool on_gpu, bool only_affordable)
    : kernel_(std::move(kernel)),
      cost_(kernel_, on_gpu),
      map_(kernel_, runs, cost_, only_affordable) {
  const std::vector<TableRow> rows = search_for_paths(map_, runs.shapes_in_memory);
  for (const TableRow& row : rows) table_columns_.insert(column_of(row.pinned));
  // Looking for a path's edges may turn up another path.
  for (int round = 0; round < 4 && paths_.size() < map_.paths().size(); ++round) {
    paths_.clear();
    order_.clear();
    add_new_paths();
    targets_ = choose_targets(map_, rows, paths_);
  }
  add_new_paths();
  for (const int index : order_) describe_path(map_, table_columns_, index, paths_[index]);
  std::ranges::stable_sort(order_, {}, [&](int index) {
    return std::pair(paths_[index].declined, paths_[index].cheapest);
  });
}

void Surveyor::add_new_paths() {
  for (int index = std::ssize(paths_); index < std::ssize(map_.paths()); ++index) {
    const Shape cheapest =
        map_.approach(map_.shapes_on(index).front(), {1, 1, 1},
                      [&](Shape shape) { return map_.visit(shape).path == index; });
    const Trace::Ending ending = map_.paths()[index].ending;
    const bool declined = ending == Trace::Ending::kDeclined;
    paths_.push_back({.cheapest = cheapest,
                      .declined = declined,
                      .opaque = !declined && ending != Trace::Ending::kReturned,
                      .too_costly = !declined && !cost_.can_afford(cheapest)});
    order_.push_back(index);
  }
}

int Surveyor::number_of(int index) {
  if (index < 0) return 0;
  if (index >= std::ssize(paths_)) add_new_paths();
  return std::ranges::find(order_, index) - order_.begin() + 1;
}

PathAnswer Surveyor::answer(const PathQuestion& question) {
  PathAnswer answer{.targets = targets_};
  for (const Shape column : question.columns) {
    for (RowRange& range : answer.ranges.emplace_back(row_ranges(map_, column)))
      range.path = number_of(range.path);
  }
  for (const Shape shape : question.shapes)
    answer.paths.push_back(number_of(map_.visit(shape).path));
  answer.survey.shapes_tried = std::ssize(map_.visits());
  answer.survey.remembers_shapes = map_.remembers_shapes();
  for (const int index : order_) {
    if (paths_[index].work.empty()) describe_path(map_, table_columns_, index, paths_[index]);
    answer.survey.paths.push_back(paths_[index]);
  }
  return answer;
}

DryRuns declared_dry_runs(const Configuration& kernel) {
  const auto names = std::make_shared<std::set<std::string>>();
  return {[kernel, names](Shape shape, Trace& trace) {
    trace.work.push_back(
        {.kernel = *names->insert(std::to_string(declared_cell(kernel, shape))).first});
  }};
}

}  // namespace gemmgate
