#include <cstdlib>
#include <fstream>

#include "kernels/faults/catalog.hpp"
#include "tests/kernels/readback.hpp"
#include "tests/support/catch.hpp"

namespace gemmgate::test {

namespace {

/// GEMMGATE_PLUGINS names another folder, for a test program that was copied to a GPU machine.
/// GEMMGATE_EMULATED_GPU chooses the plug-ins that `--arch` would.
std::string shipped(const std::string& name) {
  const char* const folder = std::getenv("GEMMGATE_PLUGINS");
  const char* const gpu = std::getenv("GEMMGATE_EMULATED_GPU");
  const std::string suffix = gpu != nullptr ? std::string("-") + gpu : "";
  return (folder != nullptr ? folder : GEMMGATE_LIB_DIR) + ("/" + name + suffix + ".so");
}

struct Case {
  std::int64_t m, n, k, padding;
};

std::int64_t round_up(std::int64_t size, const gemmgate_extent& extent) {
  return std::min((size + extent.multiple - 1) / extent.multiple * extent.multiple, extent.max);
}

void check_readback(LoadedPlugin& plugin, std::uint64_t index, const Case& wanted) {
  if (*plugin.kernel(index).routing != '\0') return;  // cli/test_experts.py gates those
  const gemmgate_kernel& kernel = plugin.kernel(index);
  const Readback problem(kernel, round_up(wanted.m, kernel.m), round_up(wanted.n, kernel.n),
                         round_up(wanted.k, depths_of(kernel)), wanted.padding);
  const Inputs& inputs = problem.inputs();
  const std::vector<std::uint16_t> words = plugin.run(index, inputs);
  const FloatFormat output = output_of(kernel);

  INFO(kernel.name << " at " << inputs.m << "x" << inputs.n << "x" << inputs.k);
  for (std::int64_t row = 0; row < inputs.m; ++row) {
    for (std::int64_t column = 0; column < inputs.ldc; ++column) {
      const std::uint16_t word = words[row * inputs.ldc + column];
      const bool is_padding = column >= inputs.n;
      const double expected = is_padding ? NAN : output.round(problem.expected(row, column));
      const double got = output.value(word);
      const bool same = got == expected || (std::isnan(got) && std::isnan(expected));
      if (!same || (word == LoadedPlugin::kPoison) != is_padding) {
        FAIL("row " << row << ", column " << column << ": got " << got << " (word " << word
                    << "), expected " << expected);
      }
    }
  }
  for (const Finding& finding : plugin.take_findings()) FAIL(finding.message);
  SUCCEED();
}

void check_every_configuration(LoadedPlugin& plugin, std::initializer_list<Case> cases) {
  REQUIRE(plugin.count() > 0);
  for (std::uint64_t index = 0; index < plugin.count(); ++index) {
    for (const Case& wanted : cases) check_readback(plugin, index, wanted);
  }
}

// Unaligned rows, a lone output, and aligned rows with a whole tile.
constexpr Case kRagged{37, 75, 531, 3}, kSmallest{1, 1, 1, 0}, kAligned{130, 272, 160, 16};

TEST_CASE("bundled kernels return every code and scale, NaN included", "[cpu]") {
  LoadedPlugin plugin(shipped("bundled-cpu"));
  check_every_configuration(plugin, {kRagged, kSmallest, kAligned});
}

TEST_CASE("the sanitizer finds nothing in the bundled kernels", "[sanitize]") {
  LoadedPlugin plugin(shipped("bundled-cpu-sanitize"));
  check_every_configuration(plugin, {{19, 21, 531, 3}, kSmallest, {5, 80, 288, 0}});
}

TEST_CASE("bundled kernels return every code and scale on an NVIDIA GPU", "[cuda]") {
  LoadedPlugin plugin(shipped("bundled-cuda"));
  if (!plugin.has_device()) FAIL("skipped: there is no NVIDIA GPU");
  check_every_configuration(plugin, {kRagged, kSmallest, kAligned, {21, 64, 2304, 0}});
}

TEST_CASE("a kernel for each kind of operand returns every code, and is clean", "[subset]") {
  LoadedPlugin plugin(shipped("subset"));
  check_every_configuration(plugin, {kRagged, kSmallest, {70, 80, 288, 16}});
}

TEST_CASE("the plug-in of faults holds the catalog", "[cpu]") {
  const LoadedPlugin plugin(shipped("faults-cpu"));
  CHECK(plugin.count() == std::size(faults::kCatalog) + std::size(faults::kControls));
  for (const faults::Planted& fault : faults::kCatalog) CHECK_NOTHROW(plugin.find(fault.name));
}

TEST_CASE("the kernels that carry the faults are right without them", "[sanitize]") {
  LoadedPlugin plugin(shipped("faults-cpu-sanitize"));
  for (const faults::Planted& control : faults::kControls) {
    for (const Case& wanted : {kSmallest, Case{19, 37, 272, 16}}) {
      check_readback(plugin, plugin.find(control.name), wanted);
    }
  }
}

std::string source_line(const Finding& finding) {
  std::ifstream file(finding.file);
  std::string line;
  for (std::uint64_t number = 0; number < finding.line; ++number) std::getline(file, line);
  return line;
}

TEST_CASE("the sanitizer blames the line of each memory and ordering fault", "[sanitize]") {
  const std::pair<std::string, std::string> faults_and_kinds[] = {
      {"tails/unguarded-epilogue", "out-of-bounds"},
      {"memory/weights-past-end", "out-of-bounds"},
      {"memory/activations-past-end", "out-of-bounds"},
      {"memory/scales-past-end", "out-of-bounds"},
      {"memory/row-past-m", "out-of-bounds"},
      {"memory/discarded-global-read", "out-of-bounds"},
      {"memory/discarded-lds-read", "out-of-bounds"},
      {"memory/input-written", "read-only"},
      {"memory/unwritten-lds", "uninitialized"},
      {"split-k/empty-split-added", "uninitialized"},
      {"split-k/output-not-cleared", "uninitialized"},
      {"split-k/missing-fence", "global-race"},
      {"order/no-barrier-before-write", "lds-race"},
      {"order/no-barrier-before-read", "lds-race"},
  };
  LoadedPlugin plugin(shipped("faults-cpu-sanitize"), 8192);
  for (const auto& [fault, kind] : faults_and_kinds) {
    INFO(fault);
    const std::uint64_t index = plugin.find(fault);
    // After a whole slab, no LDS is unwritten.
    const std::int64_t depth = fault == "memory/unwritten-lds" ? 32 : 96;
    Inputs inputs = Readback(plugin.kernel(index), 5, 40, depth, 0).inputs();
    inputs.operands[GEMMGATE_OPERAND_A][0] = 0x80;
    try {
      plugin.run(index, inputs);
    } catch (const std::exception& error) {
      // This race gives the halves of an RDNA3 wave other operands. That error lasts, as on a GPU,
      // so it is the last in the list.
      REQUIRE(fault == "order/no-barrier-before-read");
      REQUIRE_THAT(error.what(), ContainsSubstring("needs the same A and B"));
    }

    bool has_kind = false;
    for (const Finding& finding : plugin.take_findings()) {
      INFO(finding.message);
      const std::string mark = fault.starts_with("order/no-barrier") ? "order/no-barrier-*" : fault;
      CHECK(source_line(finding).find(mark) != std::string::npos);
      has_kind = has_kind || finding.kind == kind;
    }
    CHECK(has_kind);
  }
}

}  // namespace
}  // namespace gemmgate::test
