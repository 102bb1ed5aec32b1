#include "vectors/output_file.hpp"

#include <set>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace gemmgate {
namespace {

constexpr std::string_view kPrefix = "outputs/";

hdf5::Group outputs_group(const Path& path) {
  const hdf5::Group root = hdf5::Group::open_file(path);
  if (!root.has("outputs"))
    fail("{} is missing; save each output as outputs/<vector id>", root.place("outputs"));
  return root.group("outputs");
}

std::map<std::string, Tensor> tensors_by_id(const Path& path) {
  Checkpoint file(path);
  std::map<std::string, Tensor> tensors;
  for (const std::string& name : file.names()) {
    const std::string id = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
    if (!tensors.emplace(id, file.find(name).value()).second)
      fail("{} has two outputs for {}, with and without {}", path.string(), id, kPrefix);
  }
  return tensors;
}

void check_dims(const SavedArray& output, const VectorInfo& vector) {
  const std::vector<std::int64_t>& dims = output.dims;
  const std::int64_t n = vector.problem.shape.n;
  const auto is_row_count = [&](std::int64_t m) { return m >= 1 && m <= vector.output_rows(); };
  const std::int64_t slots = vector.problem.experts.outputs_per_token();
  if (dims.size() == 3 && dims[1] == slots && slots > 1 && is_row_count(dims[0] * slots) &&
      dims[2] == n)
    return;
  if (dims.size() == 2 && is_row_count(dims[0]) && dims[1] == n) {
    if (slots == 1 || (dims[0] % slots == 0 && dims[0] != vector.rows())) return;
    fail(
        "{}, and should have a row for each of the {} slots of a token; a kernel that adds them up "
        "needs vectors made with --slots summed",
        output.describe(), slots);
  }
  std::string advice;
  if (dims.size() == 2 && dims[0] == n && is_row_count(dims[1])) {
    advice = "; if it is transposed, save x.T";
  } else if (dims.size() == 2 && is_row_count(dims[0]) && dims[1] > n) {
    advice = strfmt("; if its rows are padded, save x[:, :{}]", n);
  } else if (output.elements() % n == 0 && is_row_count(output.elements() / n)) {
    advice = strfmt("; save x.reshape(-1, {})", n);
  }
  fail("{}, and should have 1 to {} rows of {} columns{}", output.describe(), vector.output_rows(),
       n, advice);
}

void check_type(const SavedArray& output, const NumberType& wanted) {
  const SavedType& type = output.type;
  if (type.is_wide_float() ||
      (type.bytes == wanted.bytes() && type.kind != SavedType::Kind::kUnsupported))
    return;
  if (!is_narrower_than_sum(wanted)) {
    fail(
        "{}, and an f32 output is f32, f64 or raw 32-bit words; drop --output, or save values as "
        "x.astype(np.float32)",
        output.describe());
  }
  fail(
      "{}, and an output is bf16, f16, their raw 16-bit words, f32 or f64; save words as "
      "x.astype(np.uint16), bytes as x.view(np.uint16), and values as x.astype(np.float32)",
      output.describe());
}

OutputWords copy_of(const NumberType& type, const auto& elements) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(elements.data());
  return OutputWords(OutputView(type, {bytes, elements.size() * sizeof elements[0]}));
}

// Nothing is rounded. Words of the type's own size keep their bits, and wider values must fit.
OutputWords words_of(const SavedArray& saved, const NumberType& type) {
  if (saved.type.bytes == type.bytes()) {
    require_memory(static_cast<double>(type.bytes()) * saved.elements(), saved.place);
    OutputWords words(type, saved.elements());
    saved.read(words.view().bytes().data());
    return words;
  }
  if (!is_narrower_than_sum(type))
    return copy_of(type,
                   read_floats(saved, "round as the kernel would, with x.astype(np.float32)"));
  const std::string advice = strfmt(
      "add --output {} or --output f32 if that is the kernel's type, or else round as the kernel "
      "would, with x.astype({})",
      has_range_of_bf16(type) ? kF16.name : kBf16.name, numpy_name(type));
  return copy_of(type, read_words(saved, type, advice));
}

}  // namespace

OutputReader::OutputReader(const Path& path, const std::vector<VectorInfo>& vectors,
                           const NumberType* stated)
    : path_(path), stated_(stated) {
  if (require_readable(path) == 0 || hdf5::is_hdf5_file(path)) {
    group_ = outputs_group(path);
  } else if (is_safetensors_file(path)) {
    tensors_ = tensors_by_id(path);
  } else {
    fail(
        "{} is not an HDF5 or safetensors file; load its arrays into a dict by vector id, and "
        "call safetensors.numpy.save_file(outputs, \"outputs.safetensors\")",
        path.string());
  }
  std::set<std::string> ids;
  for (const VectorInfo& vector : vectors) {
    ids.insert(vector.id);
    const SavedArray output = array_of(vector.id);
    check_type(output, stated != nullptr ? *stated : usual_output(*vector.problem.activations));
    check_dims(output, vector);
    type_of(output, vector);
    if (output.type.is_wide_float()) load(vector);  // to refuse an inexact one before any verdict
  }
  for (const std::string& name : group_ ? group_->children() : std::vector<std::string>()) {
    if (!ids.contains(name))
      fail("{} belongs to no vector in the vector file", group_->place(name));
  }
  for (const auto& [id, tensor] : tensors_) {
    if (!ids.contains(id))
      fail("{}: {} belongs to no vector in the vector file", path.string(), tensor.name);
  }
}

SavedArray OutputReader::array_of(const std::string& id) const {
  if (group_) return group_->array(id);
  if (!tensors_.contains(id)) fail("{}: the tensor {} is missing", path_.string(), id);
  return tensors_.at(id).array();
}

const NumberType& OutputReader::type_of(const SavedArray& output, const VectorInfo& vector) const {
  const NumberType* own = output.type.narrow_float;
  if (stated_ == nullptr) return own != nullptr ? *own : usual_output(*vector.problem.activations);
  // NumPy has no bf16, so in HDF5 its opaque and f16 types may be containers for either type.
  const bool container = group_ && (own == &kF16 || output.type.kind == SavedType::Kind::kOpaque);
  if (own != nullptr && own != stated_ && !container) {
    fail("{}, and --output says {}; drop --output, or save raw words as x.view(np.uint16)",
         output.describe(), stated_->name);
  }
  return *stated_;
}

SavedOutput OutputReader::load(const VectorInfo& vector) const {
  const SavedArray saved = array_of(vector.id);
  return {.words = words_of(saved, type_of(saved, vector)),
          .may_be_other_type = group_ && saved.type.narrow_float == &kF16 && stated_ != &kF16};
}

}  // namespace gemmgate
