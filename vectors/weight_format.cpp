#include "vectors/weight_format.hpp"

#include <array>

#include "base/error.hpp"

namespace gemmgate {

std::span<const WeightFormat* const> weight_formats() {
  static constexpr std::array kFormats{&kE4M3Weights,     &kMxfp4Weights,       &kInt4Weights,
                                       &kE4M3FnuzWeights, &kFoldedMxfp4Weights, &kTrellis2Weights,
                                       &kTrellis3Weights, &kF16Weights};
  return kFormats;
}

const WeightFormat& find_weight_format(std::string_view name) {
  return find_named(weight_formats(), name, "weight format");
}

std::int64_t ArraySpec::element_bytes() const {
  switch (type) {
    case ElementType::kUint8:
      return 1;
    case ElementType::kUint16:
    case ElementType::kHalf:
      return 2;
    case ElementType::kUint32:
    case ElementType::kFloat:
      return 4;
    case ElementType::kDouble:
      break;
  }
  return 8;
}

std::int64_t ArraySpec::bytes() const {
  std::int64_t total = present() ? element_bytes() : 0;
  for (const std::int64_t extent : dims) total *= extent;
  return total;
}

void check_shape(const WeightFormat& format, Shape shape) {
  check_limits(shape);
  if (shape.k % format.k_multiple != 0) {
    fail("{} needs K to be a multiple of {}, and shape {} has K = {}", format.name,
         format.k_multiple, to_string(shape), shape.k);
  }
  if (shape.n % format.n_multiple != 0) {
    fail("{} needs N to be a multiple of {}, and shape {} has N = {}", format.name,
         format.n_multiple, to_string(shape), shape.n);
  }
}

void check_activations(const WeightFormat& format, const NumberType& activations) {
  if (activations.bits != format.activations->bits) {
    fail("{} weights do not go with {} activations", format.name, activations.name);
  }
}

}  // namespace gemmgate
