#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/memory.hpp"
#include "vectors/checksums.hpp"
#include "vectors/operand_file.hpp"
#include "vectors/vector_file.hpp"

namespace gemmgate {
namespace {

// Puts the place in front of errors that come from code that knows nothing of files.
template <class Step>
decltype(auto) at(const hdf5::Group& group, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    fail("{}: {}", group.place(), error.what());
  }
}

SavedArray expected_array(const hdf5::Group& group, const Problem& problem) {
  const Shape shape{.m = problem.output_rows(), .n = problem.shape.n};
  SavedArray expected = group.array("expected");
  if (!expected.type.is_wide_float() || expected.dims != std::vector{shape.m, shape.n})
    fail("{}, and should be f64 or f32 [{}][{}]", expected.describe(), shape.m, shape.n);
  return expected;
}

VectorInfo read_info(const hdf5::Group& group, const std::string& id) {
  const std::string weights = group.text("weights");
  const std::string activations = group.text("activations");
  VectorInfo info{.id = id, .pattern = group.text("pattern"), .purpose = group.text("purpose")};
  const std::string bias = group.has_attribute("bias") ? group.text("bias") : "";
  info.problem =
      read_problem(group, at(group, [&] { return make_problem({}, weights, activations, bias); }));
  const Shape shape = info.problem.shape;
  expected_array(group, info.problem);

  const std::int64_t exact_bits = group.integer("exact_bits");
  if (exact_bits < 0 || exact_bits > 24)
    fail("{}: exact_bits is {}, and must be 0 to 24", group.place(), exact_bits);
  info.exact_bits = exact_bits;
  if (group.has_attribute("seed")) info.seed = group.integer("seed");
  if (group.has_attribute("repeat_to")) {
    info.repeat_to = group.integer("repeat_to");
    if (info.repeat_to < shape.m || info.repeat_to > kMostRepeatedElements /
                                                         std::max(shape.n, shape.k) /
                                                         info.problem.experts.slots_per_token()) {
      fail("{}: repeat_to is {}, which is below M or past the limit of {} elements", group.place(),
           info.repeat_to, kMostRepeatedElements);
    }
    at(group, [&] { check_repeats(info.problem, info.repeat_to); });
  }
  if (group.has_attribute("checksums")) {
    const std::string checksums = group.text("checksums");
    if (!checksums.starts_with(attribute_checksum(info))) {
      fail("{} is damaged: its attributes do not match their checksum", group.place());
    }
    info.hash = as_hex(hash_text(checksums));
  }
  return info;
}

// A file may hold either type. Checksums are of floats for an exact vector, and else of doubles.
void to_usual_type(Expected& expected, bool exact) {
  auto& [floats, doubles] = expected;
  const auto fits = [](double value) {
    return static_cast<float>(value) == value || value != value;
  };
  if (!exact && doubles.empty()) {
    expected = {.doubles = {floats.begin(), floats.end()}};
  } else if (exact && floats.empty() && std::ranges::all_of(doubles, fits)) {
    expected = {.floats = {doubles.begin(), doubles.end()}};
  }
}

void verify_checksums(const hdf5::Group& group, const Vector& vector) {
  const std::vector<std::string> stored = split(group.text("checksums"), ',');
  const std::vector<std::string> found = split(vector_checksums(vector), ',');
  if (stored == found) return;
  const auto differing = std::ranges::mismatch(found, stored).in1;
  const std::string part = differing == found.end() ? "" : split(*differing, '=')[0];
  fail("{} is damaged: the data does not match its checksum", group.place(part));
}

}  // namespace

VectorReader::VectorReader(const Path& path) : root_(hdf5::Group::open_file(path)) {
  if (!root_.has_attribute("format") || root_.text("format") != kVectorFileFormat) {
    fail("{} is not a vector file: its format attribute is not \"{}\"", path.string(),
         kVectorFileFormat);
  }
  const std::int64_t version = root_.integer("version");
  if (version < 1 || version > kVectorFileVersion) {
    fail("{} has format version {}, and this gemmgate reads up to version {}", path.string(),
         version, kVectorFileVersion);
  }
  const hdf5::Group vectors = root_.group("vectors");
  const std::vector<std::string> ids = vectors.children();
  if (const std::int64_t count = root_.integer("count"); count != std::ssize(ids)) {
    fail("{} is damaged: its count says {}, and it holds {}", path.string(),
         counted(count, "vector"), ids.size());
  }
  if (ids.empty()) fail("{} holds no vectors", path.string());
  for (const std::string& id : ids) infos_.push_back(read_info(vectors.group(id), id));
}

Vector VectorReader::load(const VectorInfo& info) const {
  const hdf5::Group group = root_.group("vectors").group(info.id);
  const SavedArray expected = expected_array(group, info.problem);
  require_memory(info.problem.operand_bytes() + expected.elements() * expected.type.bytes,
                 group.place());
  Vector vector{info, read_operands(group, info.problem), {}};
  if (expected.type.bytes == sizeof(float)) {
    resize_on_all_cores(vector.expected.floats, expected.elements());
    expected.read(vector.expected.floats.data());
  } else {
    resize_on_all_cores(vector.expected.doubles, expected.elements());
    expected.read(vector.expected.doubles.data());
  }
  to_usual_type(vector.expected, info.exact_bits > 0);
  if (!info.hash.empty()) verify_checksums(group, vector);
  return vector;
}

}  // namespace gemmgate
