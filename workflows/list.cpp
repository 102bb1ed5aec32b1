#include "workflows/list.hpp"

#include "base/text.hpp"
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
  if (kernel.splits > 1) traits.push_back(strfmt("splits={}", kernel.splits));
  if (kernel.layout != "rows") traits.push_back(kernel.layout + "-order");
  if (kernel.repacked != 0) traits.emplace_back("repacks");
  if (kernel.stride_multiple > 0) traits.emplace_back("strides");
  if (kernel.batch_invariant) traits.emplace_back("batch-invariant");
  if (kernel.default_stream) traits.emplace_back("default-stream");
  if (!kernel.repeatable) traits.emplace_back("not-repeatable");
  if (kernel.tolerance > 0) traits.push_back(strfmt("tolerance={}", kernel.tolerance));
  return traits;
}

}  // namespace

std::string list_configurations(const SubjectInfo& subject,
                                const std::vector<Configuration>& kernels) {
  Table table{
      {"configuration", "activations x weights", "accumulator", "output", "tile", "limits", ""}};
  for (const Configuration& kernel : kernels) {
    std::vector<std::string> limits;
    add_limits(kernel.m, 'M', limits);
    add_limits(kernel.n, 'N', limits);
    add_limits(kernel.k, 'K', limits);
    table.rows.push_back(
        {kernel.name, kernel.activations + " x " + kernel.weights, kernel.accumulator,
         kernel.output,
         kernel.m.tile > 0 ? to_string({kernel.m.tile, kernel.n.tile, kernel.k.tile}) : "-",
         join(limits, " "), join(traits_of(kernel), " ")});
  }
  const std::string device =
      subject.device_error.empty() ? "" : "; it cannot run here: " + subject.device_error;
  return table.text() +
         printable(strfmt("{} in {}{}", counted(kernels.size(), "configuration"),
                          subject_line(subject), device)) +
         "\n";
}

}  // namespace gemmgate
