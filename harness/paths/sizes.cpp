#include "harness/paths/sizes.hpp"

#include <algorithm>
#include <set>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace gemmgate {
namespace {

// A long prefill, a vocabulary, and the widest feed-forward layer, each with room to spare.
constexpr Shape kLargestTried{.m = 1 << 16, .n = 1 << 18, .k = 1 << 17};
constexpr int kRandomShapes = 600;

constexpr double kCostOfWeight = 50;  // to draw it, and to copy it
constexpr double kCostOfActivationOrOutput = 20;
constexpr std::int64_t kMatrixInstruction = 16;  // rows and columns that cost as much as one
constexpr double kMostWeights = 1 << 30, kMostActivationsOrOutputs = 1 << 28;
constexpr double kMostWeightsOfExperts = 1 << 28;

// Each magnitude is as likely as any other, and so is each alignment.
std::int64_t random_size(Random& random, std::int64_t largest) {
  const int bits = random.between(1, std::bit_width(static_cast<std::uint64_t>(largest)) - 1);
  const int zeros = random.between(0, bits - 1);
  return static_cast<std::int64_t>(random.between(1 << (bits - 1), (1 << bits) - 1)) >>
         zeros << zeros;
}

}  // namespace

Shape nearest_shape(const Configuration& kernel, Shape shape) {
  return {kernel.m.nearest(shape.m), kernel.n.nearest(shape.n), kernel.k.nearest(shape.k)};
}

std::vector<std::int64_t> size_ladder(const Configuration& kernel, Axis axis) {
  const Extent& extent = extent_of(kernel, axis);
  const std::int64_t smallest = extent.at_least(1);
  const std::int64_t largest = extent.at_most(std::max(kLargestTried.*axis, 4 * smallest));
  std::set<std::int64_t> sizes{largest};
  const auto add = [&](std::int64_t size) {
    if (size <= largest) sizes.insert({extent.at_most(size), extent.at_least(size)});
  };
  for (std::int64_t i = 0; i <= (axis == &Shape::m ? 128 : 32); ++i)
    add(smallest + i * extent.multiple);
  for (const std::int64_t step : {16, 128, 1024}) {
    for (std::int64_t i = 1; i <= 32; ++i) add(i * step);
  }
  for (std::int64_t power = 16; power <= largest; power *= 2) {
    for (const std::int64_t size : {power, power / 2 * 3}) {
      for (const std::int64_t offset : {-1, 0, 1}) add(size + offset);
    }
  }
  sizes.erase(0);
  return {sizes.begin(), sizes.end()};
}

std::vector<Shape> scattered_shapes(const Configuration& kernel) {
  std::set<Shape> shapes;
  for (const std::int64_t m : {1, 3, 16, 33, 128, 257, 1024, 4099, 16384}) {
    for (const std::int64_t n : {1, 72, 256, 1001, 1024, 4096, 10007, 32768, 131072}) {
      for (const std::int64_t k : {1, 96, 256, 641, 1024, 4096, 7169, 16384, 65536})
        shapes.insert(nearest_shape(kernel, {m, n, k}));
    }
  }
  Random random(0);
  for (int i = 0; i < kRandomShapes; ++i) {
    shapes.insert(nearest_shape(
        kernel, {random_size(random, kLargestTried.m), random_size(random, kLargestTried.n),
                 random_size(random, kLargestTried.k)}));
  }
  std::vector<Shape> sorted(shapes.begin(), shapes.end());
  std::ranges::stable_sort(sorted, {}, &Shape::products);
  return sorted;
}

bool fits_default_vector(const Configuration& kernel, const Problem& problem,
                         std::int64_t repeat_to) {
  const auto [stored, n, k] = problem.shape;
  const std::int64_t m = std::max(stored, repeat_to);
  const std::int64_t columns = problem.experts.count * round_up(n, problem.block_multiples().n);
  const Experts laid_out = kernel.call_problem(problem, m).experts;
  const double padding = laid_out.input_rows(m) - problem.experts.input_rows(m);
  return std::max(columns, stored * laid_out.slots_per_token()) <= kLargestExtent &&
         std::max(static_cast<double>(columns) * k, padding * (n + k)) <= kMostWeightsOfExperts;
}

CostModel::CostModel(const Configuration& kernel, bool on_gpu)
    : kernel_(kernel),
      product_(on_gpu ? 1.0 / 256 : 1),
      limit_(on_gpu ? 8e10 : 2e10),
      least_((*this)(nearest_shape(kernel, {1, 1, 1}))) {}

double CostModel::operator()(Shape shape) const {
  const Shape padded{std::max(shape.m, kMatrixInstruction), std::max(shape.n, kMatrixInstruction),
                     shape.k};
  return product_ * padded.products() + kCostOfWeight * shape.n * shape.k +
         kCostOfActivationOrOutput * shape.m * (shape.n + shape.k);
}

// A vector with many rows stores only a few.
bool CostModel::fits_experts(Shape shape) const {
  Problem problem = kernel_.problem({1, shape.n, shape.k});
  problem.experts = kernel_.experts_near(kFewestExperts, 1);
  return fits_default_vector(kernel_, problem, shape.m);
}

bool CostModel::can_afford(Shape shape) const {
  // If not even the least shape fits, the run is refused with advice when its vectors are made.
  if (!kernel_.routing.empty() && !fits_experts(shape) &&
      fits_experts(nearest_shape(kernel_, {1, 1, 1})))
    return false;
  const double cost = (*this)(shape);
  const bool fits_memory =
      static_cast<double>(shape.n) * shape.k <= kMostWeights &&
      static_cast<double>(shape.m) * std::max(shape.n, shape.k) <= kMostActivationsOrOutputs;
  return std::max({shape.m, shape.n, shape.k}) <= kLargestExtent &&
         (cost <= 2 * least_ || (cost <= limit_ && fits_memory));
}

}  // namespace gemmgate
