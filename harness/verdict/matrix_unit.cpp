#include "harness/verdict/matrix_unit.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gemmgate {
namespace {

struct Architecture {
  std::string_view name;
  const MatrixUnit* matrix_unit = &kUsualMatrixUnit;
};

// Of the gfx11 GPUs only gfx1100 was measured. The others have the same instructions.
constexpr Architecture kArchitectures[] = {
    {"gfx908"},           {"gfx90a", &kCdna2},  {"gfx942"},           {"gfx950"},
    {"gfx1030"},          {"gfx1100", &kRdna3}, {"gfx1101", &kRdna3}, {"gfx1102", &kRdna3},
    {"gfx1103", &kRdna3}, {"gfx1150", &kRdna3}, {"gfx1151", &kRdna3}, {"gfx1152", &kRdna3},
    {"gfx1153", &kRdna3}, {"gfx1200"},          {"gfx1201"}};

const Architecture* architecture_named(std::string_view name) {
  const auto* const found = std::ranges::find(kArchitectures, name, &Architecture::name);
  return found != std::end(kArchitectures) ? found : nullptr;
}

}  // namespace

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const Architecture& each : kArchitectures) names.emplace_back(each.name);
  return names;
}

std::string find_architecture(std::string_view text) {
  const Architecture* found = architecture_named(text.substr(0, text.find(':')));
  if (found == nullptr)
    fail("unknown architecture '{}' (known: {})", text, join(architecture_names()));
  return std::string(found->name);
}

const MatrixUnit& matrix_unit_of(const SubjectInfo& subject) {
  const Architecture* found = architecture_named(subject.architecture);
  return found != nullptr && subject.hardware_arithmetic ? *found->matrix_unit : kUsualMatrixUnit;
}

}  // namespace gemmgate
