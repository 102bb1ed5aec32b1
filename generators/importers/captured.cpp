#include "generators/importers/captured.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "vectors/hdf5.hpp"

namespace gemmgate {
namespace {

std::string only_name(const std::vector<std::string>& names, const CheckpointRequest& request) {
  if (!request.activations_tensor.empty()) return request.activations_tensor;
  if (names.size() != 1)
    fail("{} holds {} tensors; name one with --captured-tensor", request.activations.string(),
         names.size());
  return names[0];
}

Captured rows_of(SavedArray array, const NumberType& activation_type, std::vector<Path> files) {
  if (array.dims.empty() || array.elements() == 0) fail("{}, which has no rows", array.describe());
  if (array.type.kind == SavedType::Kind::kOpaque && array.type.bytes == 1 &&
      activation_type.bytes() == 1) {
    array.type = SavedType::of(activation_type);
  }
  constexpr std::string_view kAdvice = "save x.astype(np.float32)";
  if (!array.type.has_values()) {
    fail("{}, and activations are floating-point values; {}, after x.view(TYPE) if x is raw words",
         array.describe(), kAdvice);
  }
  const std::int64_t width = array.dims.back();
  check_limits({array.elements() / width, 1, width});
  return {.values = read_floats(array, kAdvice), .width = width, .files = std::move(files)};
}

}  // namespace

Captured read_captured(const CheckpointRequest& request, const NumberType& activation_type) {
  const Path& path = request.activations;
  if (hdf5::is_hdf5_file(path)) {
    const hdf5::Group root = hdf5::Group::open_file(path);
    return rows_of(root.array(only_name(root.children(), request)), activation_type, {path});
  }
  if (!is_safetensors_file(path) && path.extension() != ".json") {
    fail(
        "{} is not an HDF5 or safetensors file; load its array, and call "
        "safetensors.numpy.save_file({{\"x\": x}}, \"x.safetensors\")",
        path.string());
  }
  Checkpoint file(path);
  const std::string name = only_name(file.names(), request);
  std::optional<Tensor> tensor = file.find(name);
  if (!tensor) fail("{} has no tensor {}", path.string(), name);
  if (request.m > 0 && !tensor->dims.empty() && tensor->elements() > 0) {
    const std::int64_t width = tensor->dims.back();
    tensor->dims = {std::min(request.m, tensor->elements() / width), width};  // read no more
  }
  return rows_of(tensor->array(), activation_type, file.files());
}

}  // namespace gemmgate
