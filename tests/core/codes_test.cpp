// The patterns that a configuration gets reach every code, and ask nothing that a correct kernel
// cannot give.
#include <cfloat>
#include <set>

#include "base/hash.hpp"
#include "generators/suite.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate::test {
namespace {

constexpr Shape kUsualShape{65, 72, 640};

Configuration configuration_of(const Format& format, std::int64_t binades = 0) {
  Configuration kernel{.name = "kernel", .weights = std::string(format.name), .binades = binades};
  complete(kernel);
  return kernel;
}

// Calls visit(m, n, k, activation, weight) for each product of two numbers that are not zero.
template <class Visit>
void for_each_product(const Operands& operands, Visit visit) {
  const auto [rows, columns, depth] = operands.shape;
  std::vector<float> a(depth);
  std::vector<float> w(depth);
  for (std::int64_t m = 0; m < rows; ++m) {
    a = operands.load(Side::kA, m).values;
    for (std::int64_t n = 0; n < columns; ++n) {
      operands.weights->packing->decode(operands, Side::kW, n, 0, w);
      for (std::int64_t k = 0; k < depth; ++k) {
        if (a[k] != 0 && w[k] != 0) visit(m, n, k, a[k], w[k]);
      }
    }
  }
}

int scale_byte(const Operands& operands, std::int64_t n, std::int64_t k) {
  return operands[Operand::kWScale][k / 32 * operands.shape.n + n];
}

TEST_CASE("one row of `codes` shows a fault in any code of the activations") {
  for (const Format* format : {&find_weight_format("e4m3"), &find_weight_format("e4m3fnuz"),
                               &find_weight_format("mxfp4")}) {
    const Vector vector = make(*format, kCodesInRow, {1, 64, 640});
    const Judge judge(vector);
    int missed = 0;
    for (std::int64_t k = 0; k < 256; ++k) {
      if (std::isnan(decode(*usual_activations(*format).element, k))) continue;
      Operands misread = vector.operands;
      misread[Operand::kA][k] ^= 1;
      missed += judge(perfect_output(vector_of(vector.info, misread)), {}).passed() ? 1 : 0;
    }
    CHECK(missed == 0);
  }
  std::set<float> values;
  for_each_product(make(find_weight_format("int4"), kCodesInRow, {2, 64, 640}).operands,
                   [&](auto, auto, auto, float a, float) { values.insert(a); });
  CHECK(values.size() == 252);  // all but two zeros and two NaNs
}

TEST_CASE("every E8M0 byte and every binade of f16 scales a product that is not zero") {
  std::set<int> bytes;
  for (const Pattern* pattern : {&kScales, &kMinScale, &kMaxScale}) {
    const Operands operands = make(find_weight_format("mxfp4"), *pattern, {3, 72, 640}).operands;
    for_each_product(operands, [&](auto, std::int64_t n, std::int64_t k, float, float) {
      bytes.insert(scale_byte(operands, n, k));
    });
  }
  CHECK(bytes.size() == 256);

  std::set<int> binades;
  const Operands operands = make(find_weight_format("int4"), kScales, {3, 72, 640}).operands;
  for_each_product(operands, [&](auto, std::int64_t n, std::int64_t k, float, float) {
    binades.insert(std::ilogb(operands.scaling(Side::kW, n, k / 128).scale));
  });
  CHECK(binades.size() == 40);
}

TEST_CASE("at the ends of E8M0, every order of scaling stays within the normal range of f32") {
  for (const Pattern* pattern : {&kScales, &kMinScale, &kMaxScale}) {
    for (const std::int64_t depth : {32, 640, 32768}) {
      const Vector vector = make(find_weight_format("mxfp4"), *pattern, {3, 72, depth});
      const Operands& operands = vector.operands;
      INFO(vector.info.id);
      int outside = 0;
      const auto check = [&](double value) {
        outside += std::abs(value) < FLT_MIN || std::abs(value) > FLT_MAX ? 1 : 0;
      };
      std::vector<double> unscaled(3 * 72);
      for_each_product(operands,
                       [&](std::int64_t m, std::int64_t n, std::int64_t k, double a, double w) {
                         const double token = operands.factor(Side::kA, m);
                         const double scale = operands.scaling(Side::kW, n, k / 32).scale;
                         for (const double codes : {a, w, a * w}) {
                           for (const double scales : {token, scale, token * scale})
                             check(codes * scales);
                         }
                         check(token * scale);
                         check((unscaled[m * 72 + n] += std::abs(a * w)) * token);
                       });
      CHECK(outside == 0);
      if (pattern == &kScales) continue;
      for (const double expected : vector.expected.doubles)
        outside += std::abs(expected) < 0x1p-18 || std::abs(expected) > kF16.largest ? 1 : 0;
      CHECK(outside == 0);  // f16 outputs show them too
    }
  }
}

TEST_CASE("under E8M0 255, a kernel that reads infinity gets no NaN by accident") {
  const Operands operands = make(find_weight_format("mxfp4"), kMaxScale, {1, 72, 640}).operands;
  int positive = 0;
  for_each_product(operands, [&](auto, std::int64_t n, std::int64_t k, float a, float w) {
    positive += scale_byte(operands, n, k) == 255 && a * w > 0 ? 1 : 0;
  });
  CHECK(positive == 32 * std::ranges::count(operands[Operand::kWScale], 255));
  CHECK(positive > 0);
  CHECK_NOTHROW(
      check_values(make(find_weight_format("mxfp4-folded"), kMaxScale, {1, 720, 64}).operands));
}

TEST_CASE("NaNs start in the first row or column, and leave two thirds of the outputs finite") {
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : {&kNanRows, &kNanColumns}) {
      if (!pattern->allows(problem_of(*format))) continue;
      const Vector vector = make(*format, *pattern, {24, 48, 256});
      INFO(vector.info.id);
      CHECK(vector.info.traits().tries_special_codes);
      CHECK_NOTHROW(verify_by_recomputing(vector));
      int misplaced = 0;
      for (std::int64_t i = 0; i < 24 * 48; ++i) {
        const std::int64_t line = pattern == &kNanRows ? i / 48 : i % 48;
        misplaced += std::isnan(vector.expected[i]) == (line % 3 == 0) ? 0 : 1;
      }
      CHECK(misplaced == 0);
    }
  }
  for (const int code : {0x7F, 0xFF}) {
    CHECK(std::ranges::count(
              make(find_weight_format("e4m3"), kNanRows, {4, 1, 64}).operands[Operand::kA], code) ==
          1);
    CHECK(std::ranges::count(
              make(find_weight_format("e4m3"), kNanColumns, {1, 4, 64}).operands[Operand::kW],
              code) == 1);
  }
}

TEST_CASE("a spread has every code at every distance, and every distance in one row") {
  const auto entries = [](int binades, Shape shape) {
    const Operands operands =
        make(find_weight_format("mxfp4"), spread_over(binades), shape).operands;
    const Bytes references = fold_references(operands);
    std::set<std::pair<int, float>> found;
    for_each_product(operands, [&](auto, std::int64_t n, std::int64_t k, float, float w) {
      found.insert({references[n] - scale_byte(operands, n, k), w});
    });
    return found;
  };
  for (const int binades : {8, 14, kMostBinades}) {
    const std::size_t all = 14 * (binades + 1);
    CHECK(entries(binades, {8, 72, 640}).size() == all);
    CHECK(entries(binades, {65, 72, 64}).size() == all);
    CHECK(entries(binades, kUsualShape).rbegin()->first == binades);
    CHECK(entries(binades, {1, binades + 1, 64}).size() == binades + 1U);
  }
}

TEST_CASE("a declaration of binades is checked, and names its vectors") {
  const Pattern& spread = find_pattern("Spread14");
  CHECK(std::ranges::count(patterns_for(configuration_of(find_weight_format("mxfp4"), 14)),
                           &spread) == 1);
  const VectorRequest request = request_with_id("mxfp4-spread14-5x72x640").value();
  CHECK(describe(request).traits().tries_binades == 14);
  CHECK(traits_of_pattern("spread").tries_binades == 0);
  CHECK_FALSE(request_with_id("mxfp4-spread014-5x72x640"));
  CHECK_THROWS(find_pattern("spread33"));
  CHECK_THROWS(configuration_of(find_weight_format("mxfp4"), 7));
  CHECK_THROWS(configuration_of(find_weight_format("mxfp4"), 33));
  CHECK_THROWS(configuration_of(find_weight_format("mxfp4-folded"), 14));
}

TEST_CASE("each pattern of a configuration has something to show at the smallest shape") {
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : patterns_for(configuration_of(*format))) {
      if (!pattern->needs_own_weights) continue;
      const Vector vector =
          make(*format, *pattern, {2, format->row_multiple(), format->k_multiple()});
      INFO(vector.info.id);
      CHECK_FALSE(Judge(vector)(perfect_output(vector), {}).zeros_would_pass);
    }
  }
}

// Baselines name vectors by id, so the data behind an id must never change.
TEST_CASE("no built-in suite has a vector that needs a promise") {
  for (const char* suite : {"smoke", "nightly", "huge"}) {
    for (const VectorRequest& request : load_suite(suite)) {
      const VectorTraits traits = traits_of_pattern(request.pattern->name);
      CHECK((!traits.tries_special_codes && traits.tries_binades == 0));
    }
  }
}

TEST_CASE("the patterns beyond the default ones keep their data") {
  std::string hashes;
  for (const Format* format : first_formats()) {
    for (const Pattern* pattern : {&kCodesInRow, &kScales, &kNanRows, &kNanColumns, &kMinScale,
                                   &kMaxScale, &spread_over(14)}) {
      if (pattern->allows(problem_of(*format)))
        hashes += make(*format, *pattern, {9, 48, 384}).info.hash;
    }
  }
  CHECK(as_hex(hash_text(hashes)) == "a93a35b472cf6986");
}

}  // namespace
}  // namespace gemmgate::test
