#include "generators/importers/own_operands.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "vectors/operand_file.hpp"
#include "vectors/saved_operand.hpp"

namespace gemmgate {
namespace {

[[noreturn]] void refuse_to_guess(const hdf5::Group& root, std::string_view candidates) {
  fail("{} may hold {}; say which with --weights", root.place(), candidates);
}

// One byte for each weight, or for two.
const Format& guess_from_bytes(const hdf5::Group& root, const SavedArray& w) {
  if (root.has("w_ref")) refuse_to_guess(root, "mxfp4 or mxfp4-folded");
  if (!root.has("w_scale")) refuse_to_guess(root, "GGUF's blocks, or codes without their w_scale");
  const SavedArray scales = root.array("w_scale");
  if (scales.type.bytes > 1)
    return find_weight_format(w.type.has_values() ? w.type.narrow_float->name : "e4m3");
  // Only the order of the scales' dimensions sets mxfp4 apart from the other MX formats. Square
  // ones are taken for mxfp4's.
  const bool has_rows_of_w = scales.dims.size() == 2 && w.dims.size() == 2 &&
                             scales.dims[0] == w.dims[0] && scales.dims[1] != w.dims[0];
  if (has_rows_of_w) refuse_to_guess(root, "any of the MX formats, or nvfp4");
  return find_weight_format("mxfp4");
}

// Formats whose layout no other has are guessed. So are e4m3 for raw bytes with a scale for each
// row, and f16 for raw words, which existing scripts rely on.
const Format& guess_weights(const hdf5::Group& root) {
  const SavedArray w = root.array("w");
  if (w.type.bytes == 1) return guess_from_bytes(root, w);
  if (w.type.is_raw() && w.type.bytes == 4) {
    const bool has_tiles = w.dims.size() == 3 && !root.has("w_scale");
    return find_weight_format(!has_tiles ? "int4" : w.dims[2] == 16 ? "trellis2" : "trellis3");
  }
  if (w.type.bytes != 2) refuse_to_guess(root, "the values of any format");
  const NumberType* type =
      w.type.has_values() ? w.type.narrow_float : root.array("a").type.narrow_float;
  if (type != nullptr && type->bytes() != 2) refuse_to_guess(root, "the words of bf16 or of f16");
  return find_weight_format((type != nullptr ? type : &kF16)->name);
}

const Format& guess_activations(const hdf5::Group& root, const Format& weights) {
  const Format& usual = usual_activations(weights);
  const SavedType saved = root.array("a").type;
  if (saved.narrow_float == usual.element || weights.element->bytes() == 2) return usual;
  if (saved.narrow_float != nullptr) return find_activation_format(saved.narrow_float->name);
  // Nothing else says that 16-bit words are f16, unless the weights' scales or rounding are.
  const bool says_f16 = (weights.round != nullptr ? weights.round : weights.scale) == &kF16;
  const bool is_clear = usual.element == &kBf16 || (usual.element == &kF16 && says_f16);
  if (saved.bytes == 2 && !is_clear)
    fail("{} may hold the words of bf16 or of f16; name both --weights and --activations",
         root.place("a"));
  return usual;
}

bool all_below(const Bytes& bytes, int limit) { return std::ranges::max(bytes) < limit; }

// Two sides of equally narrow codes, one to a byte, have the dimensions of packed ones with a
// larger K, unless their scales say otherwise.
void refuse_if_maybe_unpacked(const hdf5::Group& root, const Operands& operands) {
  const int bits = operands.weights->element->bits;
  const std::int64_t k = operands.shape.k;
  const auto may_be_unpacked = [&](Side side) {
    const Format& format = operands.format(side);
    const Operand codes = operands_of(side).codes;
    const SavedArray saved = root.array(std::string(name_of(codes)));
    return may_be_saved_unpacked(format) && format.element->bits == bits &&
           saved.elements() == std::ssize(operands[codes]) &&
           format.group_count(k) == format.group_count(k * bits / 8) &&
           all_below(operands[codes], 1 << bits);
  };
  if (may_be_unpacked(Side::kA) && may_be_unpacked(Side::kW) && !root.has_attribute("packed")) {
    fail(
        "{}: a and w may be packed, or have one code in each byte; pack them, low bits first, or "
        "set file.attrs[\"packed\"] = 1 if they are",
        root.place());
  }
}

// What the types could not tell, the data may.
void check_guess(const hdf5::Group& root, const Operands& operands) {
  const Bytes& w = operands[Operand::kW];
  const SavedArray saved = root.array("w");
  const bool was_unpacked = saved.elements() * saved.type.bytes != std::ssize(w);
  const bool are_nibbles = operands.weights->has_plain_codes() && saved.type.is_raw() &&
                           saved.type.bytes == 1 && all_below(w, 16) && !all_below(w, 1);
  if (was_unpacked || are_nibbles) refuse_to_guess(root, "4-bit codes of any format");
  // i8's -1 is a NaN of e4m3.
  if (saved.type.is_signed && saved.type.bytes == 1 && operands.weights->has_plain_codes() &&
      !all_below(w, 0xFF))
    refuse_to_guess(root, "i8, or the bytes of another format");
}

std::vector<std::string> unread_names(const hdf5::Group& root) {
  std::vector<std::string> names = root.children();
  for (const Operand operand : kOperands) std::erase(names, name_of(operand));
  return names;
}

}  // namespace

OwnOperands read_own_operands(const CheckpointRequest& request) {
  const hdf5::Group root = hdf5::Group::open_file(request.file);
  if (!root.has("a") && root.has("vectors")) fail("{} is a vector file already", root.place());
  const auto named = [&](const Format* given, const char* attribute, Side side) {
    return given == nullptr && root.has_attribute(attribute)
               ? &find_format(root.text(attribute), side)
               : given;
  };
  const Format* const weights = named(request.weights, "weights", Side::kW);
  const Format* const activations = named(request.activation_type, "activations", Side::kA);
  Problem formats{.weights = weights != nullptr ? weights : &guess_weights(root)};
  formats.activations =
      activations != nullptr ? activations : &guess_activations(root, *formats.weights);
  formats.bias = request.bias == nullptr && root.has_attribute("bias")
                     ? find_bias_type(root.text("bias"))
                     : request.bias;
  set_slot_flags(formats.experts, request.form.slots);
  const bool has_typed_weights = root.array("w").type.has_values();
  if (weights == nullptr && !has_typed_weights &&
      !fits_first_file_version(*formats.weights, *formats.activations) &&
      formats.weights->element->bytes() == 1)
    refuse_to_guess(root, strfmt("many formats beside {} activations", formats.activations->name));

  OwnOperands own;
  try {
    own.operands = read_operands(root, read_problem(root, formats));
  } catch (const Error& error) {
    if (weights != nullptr) throw;
    fail("{} (that is for {}, a guess; name the formats with --weights and --activations)",
         error.what(), formats.weights->name);
  }
  if (weights == nullptr) check_guess(root, own.operands);
  refuse_if_maybe_unpacked(root, own.operands);

  const auto is_assumed = [&](const Format* given, const char* name) {
    const SavedType type = root.array(name).type;
    return type.kind == SavedType::Kind::kOpaque || (given == nullptr && type.is_raw());
  };
  if (is_assumed(activations, "a") || is_assumed(weights, "w")) {
    own.notes.push_back(strfmt(
        "raw words and ml_dtypes arrays have no type in HDF5, so check that you have {}; --weights "
        "and --activations name others",
        formats.describe_formats()));
  }
  const std::vector<std::int64_t> scale_dims =
      own.operands.of_one_expert(0).spec(Operand::kWScale).dims;
  if (formats.weights->packing->scales_by_group && scale_dims.size() == 2 &&
      scale_dims[0] == scale_dims[1] && scale_dims[0] > 1)
    own.notes.emplace_back("w_scale is square, and was read with a row for each group of k");
  if (const std::vector<std::string> names = unread_names(root); !names.empty())
    own.notes.push_back("not read, since no operand has such a name: " + printable(join(names)));
  return own;
}

}  // namespace gemmgate
