#include "harness/replay/trial.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

std::int64_t padded_stride(std::int64_t width, std::int64_t multiple) {
  return round_up(width + 1, multiple);
}

GEMMGATE_VECTORIZED void negate_codes(const FloatType& type, std::uint8_t* codes,
                                      std::int64_t count) {
  if (type.bits == 16) {
    for (std::int64_t i = 0; i < count; ++i) codes[2 * i + 1] ^= 0x80;
    return;
  }
  const int keep = type.specials == Specials::kNegativeZeroIsNan ? 0 : -1;  // fnuz has no -0
  for (std::int64_t i = 0; i < count; ++i) codes[i] ^= (codes[i] & 0x7F) == keep ? 0 : 0x80;
}

// A and its scales for a launch that does not take the stored rows as they are.
std::pair<Bytes, Bytes> arrange_activations(const Operands& operands, const Launch& launch,
                                            bool mirrored) {
  const FloatType& type = *operands.activations;
  const std::int64_t width = operands.shape.k * type.bytes();
  const std::int64_t pitch = launch.lda * type.bytes();
  Bytes a(launch.m * pitch, static_cast<std::uint8_t>(guard_word(&type)));
  Bytes scales(operands[Operand::kAScale].empty() ? 0 : launch.m * sizeof(float));
  parallel_for(launch.m, width / 4, [&](std::int64_t row) {
    const std::int64_t source = (mirrored ? launch.m - 1 - row : row) % operands.shape.m;
    std::copy_n(&operands[Operand::kA][source * width], width, &a[row * pitch]);
    if (mirrored) negate_codes(type, &a[row * pitch], operands.shape.k);
    if (!scales.empty()) set_element<float>(scales, row, operands.token_scale(source));
  });
  return {std::move(a), std::move(scales)};
}

// Closes the gaps between rows, which the kernel must have left as they were.
void remove_padding(std::span<std::uint16_t> output, const Launch& launch, std::int64_t columns,
                    std::uint16_t filler, LaunchReport& report) {
  bool reported = false;
  for (std::int64_t row = 0; row < launch.m; ++row) {
    const std::span<const std::uint16_t> words = output.subspan(row * launch.ldc, launch.ldc);
    const auto touched = std::find_if(words.begin() + columns, words.end(),
                                      [&](std::uint16_t word) { return word != filler; });
    if (touched != words.end() && !std::exchange(reported, true)) {
      report.damage.push_back({"the padding between the rows of c", Damage::Place::kInside,
                               2 * static_cast<std::uint64_t>(&*touched - output.data())});
    }
    std::memmove(&output[row * columns], words.data(), 2 * columns);
  }
}

GEMMGATE_VECTORIZED void swap_negated(std::uint16_t* left, std::uint16_t* right, std::int64_t count,
                                      std::uint16_t poison) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint16_t from_left = left[i];
    const std::uint16_t from_right = right[i];
    left[i] = from_right == poison ? poison : from_right ^ 0x8000;
    right[i] = from_left == poison ? poison : from_left ^ 0x8000;
  }
}

// Reverses the rows and negates them. Doing it twice changes nothing.
void mirror_output(std::span<std::uint16_t> output, std::int64_t rows, std::uint16_t poison) {
  const std::int64_t columns = output.size() / rows;
  parallel_for((rows + 1) / 2, columns / 4, [&](std::int64_t row) {
    swap_negated(&output[row * columns], &output[(rows - 1 - row) * columns], columns, poison);
  });
}

}  // namespace

Launch CaseContext::plain_launch() const {
  const Operands& operands = judge.vector().operands;
  const auto first_rows = [&](Operand operand) {
    const std::span<const std::uint8_t> all = operands[operand];
    return all.first(all.size() / operands.shape.m * std::min(m, operands.shape.m));
  };
  return {.kernel = &kernel,
          .m = m,
          .lda = operands.shape.k,
          .ldc = operands.shape.n,
          .a = first_rows(Operand::kA),
          .a_scale = first_rows(Operand::kAScale)};
}

Trial CaseContext::run(const Variation& variation, int slot) const {
  const Operands& operands = judge.vector().operands;
  const std::int64_t columns = operands.shape.n;
  Launch launch = plain_launch();
  launch.conditions = variation.conditions;
  launch.slot = slot;
  if (variation.padded) {
    // A kernel that repacks A chooses its own layout for it.
    if (!kernel.repacks(Operand::kA))
      launch.lda = padded_stride(operands.shape.k, kernel.stride_multiple);
    launch.ldc = padded_stride(columns, kernel.stride_multiple);
  }
  std::pair<Bytes, Bytes> arranged;
  if (variation.mirrored || variation.padded || m > operands.shape.m) {
    arranged = arrange_activations(operands, launch, variation.mirrored);
    launch.a = arranged.first;
    launch.a_scale = arranged.second;
  }

  Observation observation = subject.launch(launch);
  if (observation.outcome != Outcome::kRan) return {variation, observation};
  const std::uint16_t poison = poison_word(*claim.output);
  if (variation.padded)
    remove_padding(observation.output, launch, columns,
                   launch.conditions.poisoned_output ? poison : 0, observation);
  const std::span<std::uint16_t> output = observation.output.first(m * columns);
  if (variation.mirrored) mirror_output(output, m, poison);
  return {variation, observation, output};
}

MirroredLaunch CaseContext::as_launched(const Trial& mirrored) const {
  const Vector& stored = judge.vector();
  MirroredLaunch launched{{stored.info, stored.operands},
                          {mirrored.output.begin(), mirrored.output.end()}};
  Operands& operands = launched.vector.operands;
  operands.shape.m = m;
  launched.vector.info.problem.shape.m = m;
  std::tie(operands[Operand::kA], operands[Operand::kAScale]) =
      arrange_activations(stored.operands, plain_launch(), true);
  for (std::int64_t row = m - 1; row >= 0; --row) {
    for (std::int64_t n = 0; n < operands.shape.n; ++n)
      launched.vector.expected.doubles.push_back(-stored.expected_at(row, n));
  }
  mirror_output(launched.output, m, poison_word(*claim.output));
  return launched;
}

bool CaseContext::passes(const Variation& variation) const {
  const Trial trial = run(variation);
  return trial.ran() && judged(trial).passed();
}

}  // namespace gemmgate
