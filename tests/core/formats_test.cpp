#include <numeric>
#include <set>

#include "generators/reference.hpp"
#include "harness/replay/rearrangements.hpp"
#include "tests/core/helpers.hpp"
#include "workflows/patterns_for.hpp"

namespace gemmgate::test {
namespace {

std::vector<Problem> all_formats() {
  std::vector<Problem> problems = varied_formats();
  for (const Format* format : first_formats()) problems.push_back(problem_of(*format));
  return problems;
}

OutputWords product_in_f32(const Operands& operands) {
  return round_to_words(kF32, compute_reference(operands));
}

// +0 and -0 count as equal.
bool same_values(OutputView left, OutputView right) {
  for (std::int64_t i = 0; i < left.size(); ++i) {
    if (left.value(i) != right.value(i)) return false;
  }
  return left.size() == right.size();
}

TEST_CASE("texts that mean the same format give the same object") {
  const auto name = [](std::string_view text) { return find_weight_format(text).name; };
  CHECK(&find_weight_format(" E4M3 : block=row : scale=f32") == &find_weight_format("e4m3"));
  CHECK(name("u4:round=bf16:zero=8:block=1X32:scale=bf16") ==
        "u4:scale=bf16:block=1x32:zero=8:round=bf16");
  CHECK(name("e2m1:global:block=1x16:scale=e4m3") == "nvfp4");
  CHECK(name("nvfp4:round=f16") == "e2m1:scale=e4m3:block=1x16:round=f16:global");
  CHECK(name("fp8-block") == "e4m3:block=128x128");
  // The preset's scales lie in another order.
  CHECK(name("e2m1:scale=e8m0:block=1x32") != "mxfp4");
  CHECK(with_rounding(find_weight_format("q4_0"), Side::kW, &kF16).name == "q4_0:round=f16");
  for (const Problem& formats : all_formats()) {
    CHECK(&find_weight_format(formats.weights->name) == formats.weights);
    const VectorRequest request{formats.with_shape({2, 16, 256})};
    CHECK(
        request_with_id(id_of(request)).value_or(VectorRequest{}).problem.has_formats_of(formats));
  }
}

TEST_CASE("a format that makes no sense is refused with its reason") {
  const std::pair<const char*, const char*> cases[] = {
      {"", "neither an element"},
      {"e4m4", "neither an element"},
      {"i4", "write u4:zero=8"},
      {"e4m3:", "unknown key ''"},
      {"e4m3:group=32", "unknown key 'group'"},
      {"e4m3:block=128", "such as 1x128"},
      {"e4m3:block=0x32", "such as 1x128"},
      {"e4m3:block=row:block=tensor", "twice"},
      {"e4m3:scale=i8", "scale= takes f32"},
      {"e4m3:zero=block", "for integer codes"},
      {"u4:zero=16", "from 0 to 15"},
      {"u4:zero", "a whole number or block"},
      {"u4:round=f32", "round= takes f16, bf16"},
      {"bf16:block=1x32", "add scale=f32"},
      {"nvfp4:global=2", "takes no value"},
      {"int4:block=1x64", "as in u4:scale=f16:block=1x128:zero=8"},
      {"q8_1", "for activations only"}};
  for (const auto& [text, reason] : cases)
    CHECK_THROWS_WITH(find_weight_format(text), ContainsSubstring(reason));
  CHECK_THROWS_WITH(find_activation_format("trellis2"), ContainsSubstring("for weights only"));
  CHECK_THROWS_WITH(check_shape(make_problem({1, 1, 6}, "mxfp6")),
                    ContainsSubstring("multiple of 4"));
}

// What a kernel might do in f32, in a way that shares nothing with the proof: it multiplies codes
// as they are stored, takes the zero points off afterwards, and adds the bias first.
float product_in_floats(const Operands& operands, std::int64_t m, std::int64_t n) {
  const Line a = operands.load(Side::kA, m);
  const Line w = operands.load(Side::kW, n);
  std::vector<double> rounded(operands.shape.k);
  operands.terms(Side::kW, n, 0, rounded);
  const float globals = operands.global(Side::kA) * operands.global(Side::kW);
  float sum = operands.bias_at(n);
  float excess = 0;
  for (std::int64_t k = 0; k < operands.shape.k; ++k) {
    const auto value = [&](const Line& line, float code) {
      return code * static_cast<float>(line.scales[k / line.group_size]) +
             static_cast<float>(line.offsets[k / line.group_size]);
    };
    const float activation = value(a, a.values[k]) * globals;
    if (operands.weights->round != nullptr) {
      sum += activation * static_cast<float>(rounded[k]);
      continue;
    }
    const float zero = w.zeros[k / w.group_size];
    sum += activation * value(w, w.values[k] + zero);
    excess += activation * zero * static_cast<float>(w.scales[k / w.group_size]);
  }
  return sum - excess;
}

TEST_CASE("every pattern keeps its promises in every description") {
  for (const Problem& formats : varied_formats()) {
    for (const Pattern* pattern : all_patterns()) {
      if (!pattern->allows(formats) || traits_of_pattern(pattern->name).tries_special_codes ||
          pattern == &kNan)
        continue;
      for (const std::int64_t k : {200, 4200}) {
        const Vector vector = make(formats, *pattern, {k > 1000 ? 2 : 9, k > 1000 ? 8 : 40, k});
        INFO(vector.info.id);
        const Operands& operands = vector.operands;
        CHECK_NOTHROW(check_values(operands));
        int inexact = 0;
        int telling = 0;
        double largest = 0;
        const std::int64_t columns = operands.shape.n;
        const std::int64_t outputs = operands.shape.m * columns;
        for (std::int64_t i = 0; i < outputs; ++i) {
          if (vector.info.exact_bits > 0 && i % 3 == 0)
            inexact +=
                product_in_floats(operands, i / columns, i % columns) == vector.expected[i] ? 0 : 1;
          telling += vector.expected[i] != operands.bias_at(i % columns) ? 1 : 0;
          largest = std::max(largest, std::abs(vector.expected[i]));
        }
        CHECK(inexact == 0);
        CHECK(3 * telling > outputs);  // thinning must leave something to test
        const bool can_scale =
            formats.activations->scale != nullptr || formats.weights->scale != nullptr;
        if (can_scale && !pattern->may_overflow_f16) CHECK(largest < kF16.largest);
        if (vector.info.exact_bits > 0) CHECK(is_exact_in(operands, pattern->also_exact_in));
      }
    }
  }
}

TEST_CASE("dense gives every k, bias, zero point and block something to do") {
  for (const Problem& formats : varied_formats()) {
    const Vector vector = make(formats, kDense, {9, 300, 1000});
    INFO(vector.info.id);
    CHECK(record_of(vector).rows_to_cover_k == 1);
    for (const Operand operand :
         {Operand::kBias, Operand::kWZero, Operand::kWOffset, Operand::kWScale, Operand::kAScale}) {
      const ArraySpec spec = vector.operands.spec(operand);
      std::set<double> numbers;
      const std::int64_t count = spec.bytes() / spec.element_bytes();
      for (std::int64_t i = 0; i < count; ++i) numbers.insert(vector.operands.number(operand, i));
      if (count > 1) CHECK(numbers.size() > 1);
      if (count == 1) CHECK(!numbers.contains(1));
    }
  }
}

TEST_CASE("readback stores every finite code of the weights") {
  for (const char* text : {"u4:zero=block", "u8:zero=128", "i8", "e5m2", "mxfp6", "q4_0", "q4_k"}) {
    const Operands operands = make(make_problem({}, text), kReadback, {1, 8, 4096}).operands;
    std::set<float> wanted;
    for (const float value : code_values(*operands.weights->element)) {
      if (std::isfinite(value)) wanted.insert(value);
    }
    std::set<float> stored;
    std::vector<float> codes(operands.shape.k);
    for (std::int64_t n = 0; n < operands.shape.n; ++n) {
      operands.weights->packing->decode(operands, Side::kW, n, 0, codes);
      stored.insert(codes.begin(), codes.end());
    }
    INFO(text);
    CHECK(stored == wanted);
  }
}

// The numbers that an operand has in all the vectors of a kernel with these formats.
std::set<double> numbers_tried(Configuration kernel, Operand operand) {
  kernel.name = "kernel";
  complete(kernel);
  std::set<double> numbers;
  for (const Pattern* pattern : patterns_for(kernel)) {
    const Vector vector = make(kernel.problem({}), *pattern, {9, 24, 256});
    const ArraySpec spec = vector.operands.spec(operand);
    for (std::int64_t i = 0; vector.info.exact_bits > 0 && i < spec.bytes() / spec.element_bytes();
         ++i) {
      const double number = std::abs(vector.operands.number(operand, i));
      numbers.insert(std::isnan(number) ? INFINITY : number);
    }
  }
  return numbers;
}

TEST_CASE("exact vectors take scales, globals and the bias to where f16 cannot follow") {
  const auto has = [](const std::set<double>& numbers, double low, double high) {
    return numbers.lower_bound(low) != numbers.lower_bound(high);
  };
  const Configuration nvfp4{.weights = "nvfp4", .output = "f16"};
  for (const Side side : {Side::kA, Side::kW}) {
    CHECK(
        has(numbers_tried(nvfp4, operands_of(side).scale), kE4M3.step(), kE4M3.smallest_normal()));
    CHECK(std::ranges::any_of(numbers_tried(nvfp4, operands_of(side).global),
                              [](double global) { return round_to_bits(global, 11) != global; }));
  }
  CHECK(numbers_tried({.weights = "mxfp8"}, Operand::kAScale).contains(0x1p-127));
  for (const char* weights : {"e4m3", "bf16", "u4:scale=bf16:block=1x32:zero=8"}) {
    const std::set<double> biases =
        numbers_tried({.weights = weights, .bias = "bf16"}, Operand::kBias);
    CHECK(has(biases, 0x1p16, INFINITY));
    CHECK(has(biases, 0x1p-100, 0x1p-25));
    CHECK(biases.contains(INFINITY));  // which stands for NaN here
  }
}

TEST_CASE(
    "fullsums passes 24 bits at a short K, in the result and in what the zero point takes off") {
  const Operands operands =
      make(make_problem({}, "i8", "u8:zero=block"), kFullSums, {2, 2, 640}).operands;
  const auto sum = [](const auto& numbers) {
    return std::abs(std::accumulate(numbers.begin(), numbers.end(), 0.0));
  };
  const double weights = sum(operands.load(Side::kW, 0).values);
  CHECK(weights > 0x1p16);
  CHECK(sum(products_of(operands, 0, 0)) > 0x1p24);
  CHECK(operands.scaling(Side::kA, 1, 0).zero * weights > 0x1p24);
  CHECK(sum(products_of(operands, 1, 0)) < 0x1p16);
}

TEST_CASE("longproducts shows products that are rounded to the output's own type") {
  for (const char* weights : {"f16", "bf16", "u4:scale=f16:block=1x128:zero=block:round=f16"}) {
    const Vector vector = make(make_problem({}, weights), kLongProducts, {4, 32, 256});
    const NumberType& type = *vector.operands.activations->element;
    const auto narrowed = [&](std::int64_t m, std::int64_t n) {
      double sum = 0;
      for (const double product : products_of(vector.operands, m, n))
        sum += round_to(type, product);
      return sum;
    };
    CHECK(vector.info.exact_bits == kF32Bits);
    CHECK(output_of(vector, narrowed, type) != perfect_output(vector, type));
  }
}

TEST_CASE("one row of a 16-bit sum meets every k, in a few columns") {
  for (const char* weights :
       {"u4:scale=f16:block=1x128:zero=block", "q4_k", "e4m3:block=128x128"}) {
    for (const Pattern* pattern : {&kBf16Sums, &kF16Sums}) {
      const Operands operands = make(make_problem({}, weights), *pattern, {1, 64, 4096}).operands;
      std::set<std::size_t> met;
      for (std::int64_t n = 0; n < operands.shape.n; ++n) {
        const std::vector<double> products = products_of(operands, 0, n);
        for (std::size_t k = 0; k < products.size(); ++k) {
          if (products[k] != 0) met.insert(k);
        }
      }
      INFO(weights << " " << pattern->name);
      CHECK(met.size() == 4096);
    }
  }
}

TEST_CASE("activations that would not be stored as they are do not get negated") {
  Operands operands = make(make_problem({}, "q8_0"), kNormal, {2, 4, 64}).operands;
  set_element<std::uint16_t>(operands[Operand::kA], 0, encode(kF16, 0x1.FFCp-5));
  operands[Operand::kA][4] ^= 1;  // the sum is now odd, and f16 cannot hold it times that scale
  const CallOperands call = arrange_call(operands, 2, /*mirrored=*/true);
  CHECK_FALSE(call.negated);
  CHECK(call.operands.load(Side::kA, 1).values == operands.load(Side::kA, 0).values);
}

TEST_CASE("the proof counts zero points, the bias and a kernel's own roundings") {
  // 4096 products of 1 * (code - zero), with code = zero + 1.
  const auto ones = [](int zero, double bias) {
    Operands operands =
        allocate_operands(make_problem({1, 1, 4096}, "i8:zero=block", "f16", "f32"));
    for (const Side side : {Side::kA, Side::kW}) {
      Line line(operands.format(side), 4096);
      std::ranges::fill(line.values, 1.0F);
      if (side == Side::kW) line.zeros[0] = zero;
      operands.store(side, 0, line);
    }
    operands.set_number(Operand::kBias, 0, bias);
    return operands;
  };
  CHECK(prove_exact_bits(ones(1, 0)) == 14);
  CHECK(prove_exact_bits(ones(2, 0)) == 24);
  CHECK(prove_exact_bits(ones(0, 0x1p-11)) == 14);
  CHECK(prove_exact_bits(ones(0, 0x1p-12)) == 0);
  CHECK(is_exact_in(ones(0, 0), {.code_offset = 1024}));
  CHECK_FALSE(is_exact_in(ones(0, 0.5), {.code_offset = 1024}));
  CHECK_FALSE(is_exact_in(ones(0, 0), {.partials = &kF16}));
}

TEST_CASE("rearranged operands give the rearranged product, in every description") {
  for (const Problem& formats : all_formats()) {
    // `readback` has the codes that lack an opposite.
    for (const Pattern* pattern : {&kNormal, &kReadback}) {
      const Operands operands =
          make(formats, *pattern, {pattern == &kNormal ? 11 : 258, 144, 256}).operands;
      INFO(formats.describe_formats() << " " << pattern->name);
      const OutputWords usual = product_in_f32(operands);

      OutputWords reversed = product_in_f32(with_reversed_columns(operands));
      CHECK_FALSE(same_values(reversed, usual));
      reverse_columns(reversed.view(), operands);
      CHECK(same_values(reversed, usual));

      const CallOperands call = arrange_call(operands, operands.shape.m, /*mirrored=*/true);
      Operands mirrored = operands;
      for (const Operand operand : kOperands) {
        if (comes_with_call(operand)) mirrored[operand] = call.operands[operand];
      }
      if (pattern == &kNormal && formats.activations->scale != nullptr) CHECK(call.negated);
      CHECK_NOTHROW(check_values(mirrored));
      OutputWords output = product_in_f32(mirrored);
      mirror_output(output.view(), call);
      CHECK(same_values(output, usual));
    }
  }
}

TEST_CASE("a slice that starts on a block is that part of the product") {
  for (const Problem& formats : all_formats()) {
    const Shape step = formats.block_multiples();
    const Shape least = formats.multiples();
    const Shape size{3, round_up(5, least.n), round_up(40, least.k)};
    const Operands whole =
        make(formats, kNormal, {step.m + size.m, step.n + size.n, step.k + size.k}).operands;
    const Operands part = slice(whole, step, size);
    INFO(formats.describe_formats());
    for (const auto& [side, first] : {std::pair(Side::kA, step.m), std::pair(Side::kW, step.n)}) {
      std::vector<double> got(size.k);
      std::vector<double> wanted(size.k);
      part.terms(side, 2, 0, got);
      whole.terms(side, first + 2, step.k, wanted);
      CHECK(got == wanted);
      CHECK(part.factor(side, 2) == whole.factor(side, first + 2));
    }
    CHECK(part.bias_at(2) == whole.bias_at(step.n + 2));
  }
}

}  // namespace
}  // namespace gemmgate::test
