#include "vectors/operand_file.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gemmgate {
namespace {

// What the formats want of one operand's dataset.
struct Wanted {
  SavedType type;  ///< an integer for packed codes and for E8M0 scales
  std::vector<std::int64_t> dims;
  bool is_scale = false;
};

// Absent, with no dimensions, where the formats have no such operand.
Wanted wanted_of(const hdf5::Group& group, const Problem& problem, Operand operand) {
  const bool own_reference =
      operand == Operand::kWRef && problem.weights->packing->offers_reference && group.has("w_ref");
  const ArraySpec spec =
      own_reference ? ArraySpec{ElementType::kUint8, {problem.shape.n}} : problem.spec(operand);
  const Side side = side_of(operand);
  Wanted wanted{.type = SavedType::integer(spec.element_bytes()),
                .dims = spec.dims,
                .is_scale = operand != operands_of(side).codes};
  const NumberType* type = problem.type_of(operand);
  const bool is_packed = !wanted.is_scale && !problem.format(side).has_plain_codes();
  if (type != nullptr && type->is_float() && !is_packed)
    wanted.type = type->bytes() == 4 ? SavedType::wide_float(4) : SavedType::of(*type);
  return wanted;
}

// Whether the saved bits are the wanted ones. Integers are never taken for the bits of an f32.
bool has_wanted_bits(const SavedType& saved, const SavedType& wanted) {
  if (saved.bytes != wanted.bytes) return false;
  if (saved.is_raw()) return !wanted.is_wide_float();
  return saved.has_values() && wanted.has_values() && saved.narrow_float == wanted.narrow_float;
}

bool has_wanted_type(const SavedType& saved, const Wanted& wanted) {
  const bool convertible =
      wanted.is_scale && wanted.type.has_values() && wanted.type.bytes > 1 && saved.has_values();
  return convertible || has_wanted_bits(saved, wanted.type);
}

// Scales may come as a row or as a column, since dimensions of 1 do not change their order.
bool has_wanted_dims(std::vector<std::int64_t> saved, Wanted wanted) {
  if (wanted.is_scale) {
    std::erase(saved, 1);
    std::erase(wanted.dims, 1);
  }
  return saved == wanted.dims;
}

std::string python_name(const SavedType& type) {
  if (type.narrow_float != nullptr) return std::string(numpy_name(*type.narrow_float));
  return strfmt("np.{}{}", type.has_values() ? "float" : "uint", 8 * type.bytes);
}

std::string conversion_to(const SavedType& type) {
  return strfmt("save the values that the kernel gets, x.astype({})", python_name(type));
}

// How to turn a saved array x into the wanted one. It mends one fault at a time.
std::string advice_for(const SavedArray& saved, const Wanted& wanted, const Format& format) {
  const std::vector<std::int64_t>& dims = saved.dims;
  const std::int64_t wanted_row_bytes = wanted.dims.back() * wanted.type.bytes;
  if (!wanted.is_scale && !wanted.type.has_values() && dims.size() == 2 && saved.type.is_raw()) {
    if (dims[1] * saved.type.bytes == wanted_row_bytes)
      return strfmt("save x.view({})", python_name(wanted.type));
    if (dims[1] == 2 * wanted_row_bytes) {
      return strfmt(
          "with a code from 0 to 15 in each np.uint8, pack them as "
          "(x[:, ::2] | x[:, 1::2] << 4).view({})",
          python_name(wanted.type));
    }
  }
  if (has_wanted_dims(dims, wanted)) {
    if (wanted.type.has_values()) return conversion_to(wanted.type);
    if (wanted.is_scale) return "save the E8M0 bytes, x.astype(ml_dtypes.float8_e8m0fnu)";
  } else if (saved.elements() == 1 && wanted.dims.size() == 1) {
    return strfmt("repeat the one scale with np.full({}, x)", wanted.dims[0]);
  } else if (dims.size() == 2 && wanted.dims.size() == 2 && dims[0] == wanted.dims[1]) {
    return "if it is transposed, save x.T";
  }
  return strfmt("docs/formats.md has the layout of {}", format.name);
}

SavedArray checked_array(const hdf5::Group& group, Operand operand, const Wanted& wanted,
                         const Format& format) {
  SavedArray saved = group.array(std::string(name_of(operand)));
  if (!has_wanted_type(saved.type, wanted) || !has_wanted_dims(saved.dims, wanted)) {
    fail("{}, and should be {} {}; {}", saved.describe(), wanted.type.name, as_dims(wanted.dims),
         advice_for(saved, wanted, format));
  }
  return saved;
}

}  // namespace

Problem read_problem(const hdf5::Group& group, const Problem& formats) {
  const Format& weights = *formats.weights;
  const SavedArray a = group.array("a");
  const SavedArray w = group.array("w");
  const std::size_t w_rank = formats.spec(Operand::kW).dims.size();
  if (a.dims.size() != 2)
    fail("{}, and should have 2 dimensions; save x.reshape(-1, x.shape[-1])", a.describe());
  if (w.dims.size() != w_rank) {
    fail("{}, and should have {} dimensions for {}; docs/formats.md has the layout", w.describe(),
         w_rank, weights.name);
  }
  const std::int64_t n = w_rank == 2 ? w.dims[0] : w.dims[1] * weights.row_multiple();
  const std::int64_t step = formats.activations->k_multiple();
  const std::int64_t step_width = formats.with_shape({1, 1, step}).spec(Operand::kA).dims[1];
  const Problem problem = formats.with_shape({a.dims[0], n, a.dims[1] * step / step_width});
  try {
    check_shape(problem);
  } catch (const Error& error) {
    fail("{}: {}", group.place(), error.what());
  }
  for (const Operand operand : kOperands) {
    const std::string name(name_of(operand));
    const Wanted wanted = wanted_of(group, problem, operand);
    if (!wanted.dims.empty()) {
      checked_array(group, operand, wanted, weights);
    } else if (group.has(name)) {
      fail("{} would be ignored: {} has no such operand", group.place(name), weights.name);
    }
  }
  return problem;
}

Operands read_operands(const hdf5::Group& group, const Problem& problem) {
  Operands operands = allocate_operands(problem);
  for (const Operand operand : kOperands) {
    const Wanted wanted = wanted_of(group, problem, operand);
    if (wanted.dims.empty()) continue;
    const SavedArray saved = checked_array(group, operand, wanted, *problem.weights);
    Bytes& bytes = operands[operand];
    bytes.resize(saved.elements() * wanted.type.bytes);
    const std::string advice = conversion_to(wanted.type);
    if (has_wanted_bits(saved.type, wanted.type)) {
      saved.read(bytes.data());
    } else if (wanted.type.is_wide_float()) {
      std::memcpy(bytes.data(), read_floats(saved, advice).data(), bytes.size());
    } else {
      std::memcpy(bytes.data(), read_words(saved, *wanted.type.narrow_float, advice).data(),
                  bytes.size());
    }
  }
  return operands;
}

}  // namespace gemmgate
