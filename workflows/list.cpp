#include "workflows/list.hpp"

#include "base/text.hpp"
#include "reports/paths.hpp"
#include "reports/table.hpp"
#include "reports/tables.hpp"

namespace gemmgate {
namespace {

void add_limits(const Extent& extent, char letter, std::vector<std::string>& limits) {
  if (extent.min > 1) limits.push_back(strfmt("{}>={}", letter, extent.min));
  if (extent.max < INT64_MAX) limits.push_back(strfmt("{}<={}", letter, extent.max));
  if (extent.multiple > 1) limits.push_back(strfmt("{}%{}", letter, extent.multiple));
}

std::vector<std::string> traits_of(const Configuration& kernel) {
  std::vector<std::string> traits = kernel.environment;
  if (!kernel.bias.empty()) traits.push_back("bias=" + kernel.bias);
  if (!kernel.routing.empty()) traits.push_back("experts=" + kernel.routing);
  if (kernel.routing_weight) traits.emplace_back("routing-weight");
  if (kernel.sums_slots) traits.emplace_back("sums-slots");
  if (kernel.slot_inputs) traits.emplace_back("slot-inputs");
  if (kernel.expert_parallel) traits.emplace_back("expert-parallel");
  for (const std::string& rounding : kernel.roundings()) traits.push_back(rounding);
  if (kernel.splits > 1) traits.push_back(strfmt("splits={}", kernel.splits));
  if (kernel.layout != "rows") traits.push_back("layout=" + kernel.layout);
  if (kernel.repacked != 0) traits.emplace_back("repacks");
  if (kernel.stride_multiple > 0) traits.emplace_back("strides");
  if (kernel.weight_stride_multiple > 0) traits.emplace_back("weight-strides");
  if (kernel.alignment > 0) traits.push_back(strfmt("alignment={}", kernel.alignment));
  if (kernel.binades > 0) traits.push_back(strfmt("binades={}", kernel.binades));
  if (kernel.special_codes) traits.emplace_back("special-codes");
  if (kernel.large_offsets) traits.emplace_back("large-offsets");
  if (kernel.concurrent) traits.emplace_back("concurrent");
  if (kernel.empty_batch) traits.emplace_back("empty-batch");
  if (kernel.batch_invariant) traits.emplace_back("batch-invariant");
  if (kernel.default_stream) traits.emplace_back("default-stream");
  if (!kernel.repeatable) traits.emplace_back("not-repeatable");
  if (kernel.tolerance > 0) traits.push_back(strfmt("tolerance={}", kernel.tolerance));
  return traits;
}

std::string describe_fully(const DispatchPath& path) {
  const std::string details = describe_path_details(path);
  return describe_path(path) + (details.empty() ? "" : "; " + details);
}

// What ends a configuration's own line.
std::string summarize_paths(const Survey& survey) {
  std::vector<std::string> parts;
  if (survey.paths.size() == 1) parts.push_back(describe_fully(survey.paths.front()));
  if (survey.paths.size() > 1) parts.push_back(counted(survey.paths.size(), "path"));
  if (!survey.obstacle.empty()) parts.push_back(describe_obstacle(survey));
  return join(parts, "; ");
}

// Each line starts with the configuration's name, as all do in the table, which scripts rely on.
std::string list_paths(const std::string& name, const Survey& survey) {
  if (survey.paths.size() < 2) return "";
  std::string text;
  int number = 0;
  for (const DispatchPath& path : survey.paths)
    text += printable(strfmt("{}  path {}  {}", name, ++number, describe_fully(path))) + "\n";
  return text;
}

}  // namespace

std::string list_configurations(Subject& loaded, const std::vector<std::string>& filters) {
  const SubjectInfo& subject = loaded.info();
  const GatePlan plan = plan_gate_on(&loaded, select_configurations(subject, filters), {});
  const std::vector<Configuration>& kernels = plan.kernels;
  Table table{{"configuration", "activations x weights", "accumulator", "output", "tile", "limits",
               "", "paths"}};
  const bool can_run = subject.device_error.empty();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Configuration& kernel = kernels[i];
    std::vector<std::string> limits;
    add_limits(kernel.m, 'M', limits);
    add_limits(kernel.n, 'N', limits);
    add_limits(kernel.k, 'K', limits);
    table.rows.push_back(
        {kernel.name, kernel.activations + " x " + kernel.weights, kernel.accumulator,
         kernel.output,
         kernel.m.tile > 0 ? to_string({kernel.m.tile, kernel.n.tile, kernel.k.tile}) : "-",
         join(limits, " "), join(traits_of(kernel), " "),
         can_run ? summarize_paths(plan.kernel_plans[i].survey) : ""});
  }
  const std::vector<std::string> lines = split(table.text(), '\n');
  std::string text = lines[0] + "\n";
  for (std::size_t i = 0; i < kernels.size(); ++i)
    text += lines[i + 1] + "\n" +
            (can_run ? list_paths(kernels[i].name, plan.kernel_plans[i].survey) : "");
  const std::string device = can_run ? "" : "; it cannot run here: " + subject.device_error;
  return text +
         printable(strfmt("{} in {}{}", counted(kernels.size(), "configuration"),
                          subject_line(subject), device)) +
         "\n";
}

}  // namespace gemmgate
