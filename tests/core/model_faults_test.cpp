// The same faults in every kind of format, in a model of a kernel. The planted faults have few
// formats, and this shows that no cause depends on them.
#include <cstdlib>
#include <numeric>

#include "base/text.hpp"
#include "harness/diagnosis/diagnosis.hpp"
#include "tests/core/helpers.hpp"

namespace gemmgate::test {
namespace {

using Index = std::int64_t;

// One side, as the model has read it. The values of its lines are the codes.
struct Matrix {
  Matrix(const Operands& operands, Side side)
      : global(operands.global(side)), round(operands.format(side).round) {
    for (Index row = 0; row < operands.rows(side); ++row) {
      Line& line = lines.emplace_back(operands.load(side, row));
      operands.format(side).packing->decode(operands, side, row, 0, line.values);
    }
  }

  std::vector<double> values(Index row) const {
    const Line& line = lines[row];
    std::vector<double> result;
    for (Index k = 0; k < std::ssize(line.values); ++k) {
      const Index group = k / line.group_size;
      const double value =
          (line.values[k] - line.zeros[group]) * line.scales[group] + line.offsets[group];
      result.push_back((round != nullptr ? round_to(*round, value) : value) * global);
    }
    return result;
  }

  std::vector<Line> lines;
  double global;
  const NumberType* round;
};

using Values = const std::vector<double>&;

struct Model {
  std::function<void(const Format&, Matrix&)> misread;
  Side side = Side::kW;
  std::function<double(Values a, Values w)> sum = [](Values a, Values w) {
    return std::inner_product(a.begin(), a.end(), w.begin(), 0.0);
  };
  std::function<double(const Operands&, Index m, Index n, double sum)> finish =
      [](const Operands& operands, Index, Index n, double total) {
        return total + operands.bias_at(n);
      };

  // `call` has the activations and the bias.
  OutputWords run(const Operands& call, const Operands& weights, const NumberType& output) const {
    Matrix a(call, Side::kA);
    Matrix w(weights, Side::kW);
    if (misread) misread(call.format(side), side == Side::kA ? a : w);
    std::vector<double> results(call.shape.m * call.shape.n);
    std::vector<std::vector<double>> columns(call.shape.n);
    for (Index n = 0; n < call.shape.n; ++n) columns[n] = w.values(n);
    for (Index m = 0; m < call.shape.m; ++m) {
      const std::vector<double> row = a.values(m);
      for (Index n = 0; n < call.shape.n; ++n)
        results[m * call.shape.n + n] = finish(call, m, n, sum(row, columns[n]));
    }
    return round_to_words(output, results);
  }
};

// Absent if the output passes.
std::optional<Cause> cause_of(const Model& model, const Vector& vector, bool with_probes) {
  const Operands& operands = vector.operands;
  const Configuration kernel;
  const Claim claim{.output = &usual_output(*operands.activations)};
  const Judge judge(vector);
  const OutputWords words = model.run(operands, operands, *claim.output);
  const Judgement judgement = judge(words, claim);
  if (judgement.passed()) return std::nullopt;
  WrongOutput output{judge, kernel, claim, words, judgement};
  OutputWords probed;
  if (with_probes) {
    output.launch_probe = [&](const Operands& probe) -> OutputView {
      probed = model.run(probe, probe[Operand::kW].empty() ? operands : probe, *claim.output);
      return probed;
    };
  }
  return find_cause(output);
}

struct Fault {
  std::string name;
  CauseId cause;
  Model model;
};

using Numbers = std::vector<double> Line::*;

template <class Change>
auto changing(Numbers numbers, Change change) {
  return [=](const Format&, Matrix& matrix) {
    for (Line& line : matrix.lines) {
      for (double& number : line.*numbers) number = change(number);
    }
  };
}

auto from_next_group(Numbers numbers) {
  return [=](const Format&, Matrix& matrix) {
    for (Line& line : matrix.lines) std::ranges::rotate(line.*numbers, (line.*numbers).begin() + 1);
  };
}

auto from_next_row(Numbers numbers) {
  return [=](const Format& format, Matrix& matrix) {
    const Index step = format.block.rows;
    for (Index row = 0; row + step < std::ssize(matrix.lines); ++row)
      matrix.lines[row].*numbers = matrix.lines[row + step].*numbers;
  };
}

void read_scales_transposed(const Format& format, Matrix& matrix) {
  const std::vector<Line> right = matrix.lines;
  const Index step = format.block.rows;
  const Index height = ceil_div(std::ssize(right), step);
  const Index width = std::ssize(right[0].scales);
  for (Index row = 0; row < std::ssize(right); ++row) {
    for (Index group = 0; group < width; ++group) {
      const Index at = group * height + row / step;
      matrix.lines[row].scales[group] = right[at / width * step].scales[at % width];
    }
  }
}

void read_in_gguf_order(const Format& /*format*/, Matrix& matrix) {
  for (Line& line : matrix.lines) {
    const std::vector<float> right = line.values;
    for (std::size_t k = 0; k < right.size(); ++k)
      line.values[k] = right[k - k % 32 + k % 16 * 2 + k % 32 / 16];
  }
}

auto read_as(const NumberType& other) {
  return [&other](const Format& format, Matrix& matrix) {
    for (Line& line : matrix.lines) {
      for (float& code : line.values) code = decode(other, encode(*format.element, code));
    }
  };
}

void add_faults_of_side(const Problem& problem, Side side, std::vector<Fault>& faults) {
  using enum CauseId;
  const Format& format = problem.format(side);
  const auto add = [&](bool applies, std::string_view name, CauseId cause, auto misread) {
    if (applies)
      faults.push_back(
          {strfmt("{}: {}", name_of(operands_of(side).codes), name), cause, {misread, side}});
  };
  const bool scaled = format.scale != nullptr;
  const bool has_rows = format.block.rows > 0 && format.block.rows < problem.rows(side);
  const bool has_groups = format.group_count(problem.shape.k) > 1;
  add(scaled, "no scale", kScaleMissing, changing(&Line::scales, [](double) { return 1; }));
  add(scaled && has_groups, "next group's scale", kScaleGroup, from_next_group(&Line::scales));
  add(scaled && has_rows, "next row's scale", side == Side::kA ? kScaleRow : kScaleColumn,
      from_next_row(&Line::scales));
  add(scaled && has_rows && has_groups && !format.packing->scales_by_group, "transposed scales",
      kScaleTransposed, read_scales_transposed);
  add(scaled && has_rows && has_groups, "one scale", kScalePerTensor,
      [](const Format&, Matrix& matrix) {
        const double first = matrix.lines[0].scales[0];
        for (Line& line : matrix.lines) std::ranges::fill(line.scales, first);
      });
  add(format.has_global, "no global", kScaleMissing,
      [](const Format&, Matrix& matrix) { matrix.global = 1; });
  add(format.has_global, "inverted global", kScaleInverted,
      [](const Format&, Matrix& matrix) { matrix.global = 1 / matrix.global; });
  add(format.has_zero_point(), "no zero point", kZeroPoint,
      changing(&Line::zeros, [](double) { return 0; }));
  add(format.has_zero_point(), "zero point plus one", kZeroPoint,
      changing(&Line::zeros, [](double zero) { return zero + 1; }));
  add(format.has_zeros && has_rows, "next row's zero point", kZeroPoint,
      from_next_row(&Line::zeros));
  add(format.offset != nullptr, "no offset", kOffset,
      changing(&Line::offsets, [](double) { return 0; }));
  add(format.offset != nullptr, "next group's offset", kOffset, from_next_group(&Line::offsets));
  add(format.element->bits == 4, "GGUF's order", kSwappedNibbles, read_in_gguf_order);
  add(format.element == &kI8, "as u8", kCodeType, read_as(kU8));
  add(format.element == &kE5M2, "as e4m3", kCodeType, read_as(kE4M3));
  add(format.element == &kE2M3, "as e3m2", kCodeType, read_as(kE3M2));
}

std::vector<Fault> faults_of(const Problem& problem) {
  std::vector<Fault> faults;
  for (const Side side : {Side::kA, Side::kW}) add_faults_of_side(problem, side, faults);
  faults.push_back({"short K", CauseId::kMissingK, {.sum = [](Values a, Values w) {
                      return std::inner_product(a.begin(), a.end() - 32, w.begin(), 0.0);
                    }}});
  if (problem.bias == nullptr) return faults;
  const auto add = [&](std::string name, CauseId cause, double times, Index flipped) {
    faults.push_back({std::move(name),
                      cause,
                      {.finish = [=](const Operands& operands, Index, Index n, double sum) {
                        return sum + times * operands.bias_at(n ^ flipped);
                      }}});
  };
  add("no bias", CauseId::kBiasMissing, 0, 0);
  add("bias three times", CauseId::kBiasRepeated, 3, 0);
  add("another column's bias", CauseId::kBiasColumn, 1, 2);
  return faults;
}

TEST_CASE("a fault gets its cause in every format, and never another") {
  const bool in_full = std::getenv("GEMMGATE_ALL_PATTERNS") != nullptr;
  for (const Problem& formats : varied_formats()) {
    std::vector<Vector> vectors;
    for (const Pattern* pattern :
         in_full ? default_patterns(formats) : std::vector{&kWide, &kDense, &kNormal})
      vectors.push_back(make(formats, *pattern, {9, 40, 256}));
    for (const Fault& fault : faults_of(vectors[0].operands)) {
      bool is_named = false;
      for (const Vector& vector : vectors) {
        if (is_named && !in_full) break;
        for (const bool with_probes : {false, true}) {
          const Cause cause = cause_of(fault.model, vector, with_probes).value_or(Cause{});
          INFO(formats.describe_formats() << "; " << fault.name << "; " << vector.info.pattern
                                          << (with_probes ? ", probed: " : ": ") << cause.text);
          CHECK((!cause.is_named() || cause.id == fault.cause));
          is_named = is_named || cause.id == fault.cause;
        }
      }
      INFO(formats.describe_formats() << "; " << fault.name);
      CHECK(is_named);
    }
  }
}

// Without probes, as in `judge`.
std::string advice_for(const Model& model, const Problem& formats, const Pattern& pattern) {
  const std::optional<Cause> cause = cause_of(model, make(formats, pattern, {32, 64, 512}), false);
  return cause.value_or(Cause{.text = "it passes"}).text;
}

TEST_CASE("a rounding that is not declared gets the declaration that fits") {
  const std::string plain = "u4:scale=bf16:block=1x32:zero=8";
  const auto rounding_to = [](const NumberType* type) {
    return [=](const Format&, Matrix& matrix) { matrix.round = type; };
  };
  CHECK_THAT(advice_for({rounding_to(&kBf16)}, make_problem({}, plain), kNormal),
             ContainsSubstring("declare it with weights(\"" + plain + ":round=bf16\")"));
  CHECK_THAT(advice_for({rounding_to(nullptr)}, make_problem({}, plain + ":round=bf16"), kNormal),
             ContainsSubstring("declare it with weights(\"" + plain + "\")"));

  const Problem biased = make_problem({}, plain, "", "bf16");
  Model late_bias{.finish = [](const Operands& operands, Index, Index n, double sum) {
    return round_to(kBf16, sum) + operands.bias_at(n);
  }};
  CHECK_THAT(advice_for(late_bias, biased, kNormal),
             ContainsSubstring("declare it with rounds_before_bias()"));
  late_bias.misread = rounding_to(&kBf16);
  CHECK_THAT(advice_for(late_bias, biased, kNormal),
             ContainsSubstring(":round=bf16\") and rounds_before_bias()"));

  // Four slices fit a hypothesis. Seven are known only by the bits that they lose.
  for (const std::size_t slice : {128, 80}) {
    const Model atomics{.sum = [=](Values a, Values w) {
      double total = 0;
      for (std::size_t k = 0; k < a.size(); k += slice) {
        const double part =
            std::inner_product(&a[k], a.data() + std::min(k + slice, a.size()), &w[k], 0.0);
        total = round_to(kBf16, total + round_to(kBf16, part));
      }
      return total;
    }};
    CHECK_THAT(advice_for(atomics, make_problem({}, plain), kNormal),
               ContainsSubstring("declare it with accumulator(\"bf16\")"));
  }
}

// Sums a * (1024 + code) in f32, one group at a time.
double sum_with_offset(const Line& a, const Line& w) {
  float total = 0;
  for (Index group = 0; group < std::ssize(w.scales); ++group) {
    const float offset = 1024 + static_cast<float>(w.zeros[group]);
    float products = 0;
    float activations = 0;
    for (Index k = group * w.group_size; k < (group + 1) * w.group_size; ++k) {
      products += a.values[k] * (offset + w.values[k]);
      activations += a.values[k];
    }
    total += (products - offset * activations) * static_cast<float>(w.scales[group]);
  }
  return total;
}

TEST_CASE("an offset that is taken off after the sum gets its declaration") {
  const Problem formats = make_problem({}, "u4:scale=f16:block=1x128:zero=8");
  int declared = 0;
  for (const Pattern* pattern : default_patterns(formats)) {
    const Vector vector = make(formats, *pattern, {16, 64, 512});
    const Operands& operands = vector.operands;
    const OutputWords words = output_of(
        vector,
        [&](Index m, Index n) {
          return sum_with_offset(operands.load(Side::kA, m), operands.load(Side::kW, n));
        },
        kF16);
    const Judge judge(vector);
    const Claim claim{.output = &kF16};
    const Judgement judgement = judge(words, claim);
    if (judgement.passed()) continue;
    const Cause cause = find_cause({judge, {}, claim, words, judgement});
    INFO(pattern->name << ": " << cause.text);
    if (!cause.is_named()) {
      WARN(pattern->name << cause.text);
      continue;
    }
    CHECK_THAT(cause.text, ContainsSubstring("declare it with code_offset(1024)"));
    ++declared;
  }
  CHECK(declared > 0);
}

}  // namespace
}  // namespace gemmgate::test
