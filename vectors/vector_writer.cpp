#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "vectors/checksums.hpp"
#include "vectors/layouts.hpp"
#include "vectors/vector_file.hpp"

namespace gemmgate {
namespace {

// Rows are converted, hashed and written in pieces of about this many values, which stay in cache.
constexpr std::int64_t kPiece = 1 << 17;
constexpr std::int64_t kFlushedAtOnce = 8;  // pieces

// Returns how many values it changed.
GEMMGATE_VECTORIZED std::int64_t narrow(std::span<const double> values, float* floats) {
  std::int64_t changed = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double wide = values.data()[i];
    floats[i] = wide;
    changed += __builtin_islessgreater(static_cast<float>(wide), wide) ? 1 : 0;
  }
  return changed;
}

// Streams `expected` to its dataset, and returns the hash of the stored bytes.
std::uint64_t write_expected(hdf5::Group& group, const VectorInfo& info, PendingFile& file,
                             const std::function<void(const RowSink&)>& produce) {
  const Shape shape{.m = info.problem.output_rows(), .n = info.problem.shape.n};
  const bool as_floats = info.exact_bits > 0;  // the result of an exact vector is exact in f32
  const ArraySpec spec{as_floats ? ElementType::kFloat : ElementType::kDouble, {shape.m, shape.n}};
  hdf5::Dataset dataset = group.create_dataset("expected", spec);
  Hasher hasher;
  std::int64_t written = 0;
  std::vector<float> floats;
  const auto write = [&](std::span<const double> values) {
    const void* data = values.data();
    if (as_floats) {
      floats.resize(values.size());
      if (narrow(values, floats.data()) > 0)
        fail("vector {} claims to be exact, and is not", info.id);
      data = floats.data();
    }
    const std::int64_t rows = values.size() / shape.n;
    hasher.add(data, values.size() * spec.element_bytes());
    dataset.write_rows(written, rows, data);
    written += rows;
  };
  produce([&](std::span<const double> values) {
    const std::size_t piece = round_up(kPiece, shape.n);
    for (std::int64_t pieces = 1; !values.empty(); ++pieces) {
      const std::size_t count = std::min(piece, values.size());
      write(values.first(count));
      values = values.subspan(count);
      if (values.empty() || pieces % kFlushedAtOnce == 0) file.start_flush();
    }
  });
  if (written != shape.m) fail("vector {} got {} of its {} rows", info.id, written, shape.m);
  dataset.close();
  return hasher.value();
}

}  // namespace

VectorWriter::VectorWriter(const Path& path)
    : pending_(path), root_(hdf5::Group::create_file(pending_.temporary(), path)) {
  root_.create_group("vectors");
}

void VectorWriter::add(const VectorInfo& info, const Operands& operands,
                       const std::function<void(const RowSink&)>& produce) {
  hdf5::Group vectors = root_.group("vectors");
  if (info.id.empty() || info.id.find('/') != std::string::npos)
    fail("'{}' cannot be a vector's id", info.id);
  if (vectors.has(info.id)) fail("two vectors have the id {}", info.id);
  hdf5::Group group = vectors.create_group(info.id);
  for (const Operand operand : kOperands) {
    if (operands[operand].empty()) continue;
    const ArraySpec spec = Layout("").spec(operands, operand);  // which has any w_ref too
    hdf5::Dataset dataset = group.create_dataset(std::string(name_of(operand)), spec);
    dataset.write_rows(0, spec.dims[0], operands[operand].data());
    dataset.close();
  }
  pending_.start_flush();
  const std::uint64_t expected_hash = write_expected(group, info, pending_, produce);

  group.set("activations", operands.activations->name);
  group.set("weights", operands.weights->name);
  if (operands.bias != nullptr) group.set("bias", std::string(operands.bias->name));
  if (operands.experts.is_routed()) group.set("slots", operands.experts.slot_flags());
  if (operands.bias != nullptr || operands.experts.any() ||
      !fits_first_file_version(*operands.weights, *operands.activations))
    version_ = kVectorFileVersion;
  group.set("pattern", info.pattern);
  group.set("purpose", info.purpose);
  group.set("exact_bits", info.exact_bits);
  group.set("seed", static_cast<std::int64_t>(info.seed));
  if (info.repeat_to > 0) group.set("repeat_to", info.repeat_to);
  group.set("checksums", vector_checksums(info, operands, expected_hash));
  ++count_;
}

void VectorWriter::add(const Vector& vector) {
  add(vector.info, vector.operands, [&](const RowSink& sink) {
    const auto& [floats, doubles] = vector.expected;
    if (doubles.empty()) {
      sink(std::vector<double>(floats.begin(), floats.end()));
    } else {
      sink(doubles);
    }
  });
}

void VectorWriter::commit() {
  throw_if_interrupted();
  // Last of all, so that what a killed process leaves behind is not a vector file.
  root_.set("count", count_);
  root_.set("version", version_);
  root_.set("format", std::string(kVectorFileFormat));
  root_.close_file();
  pending_.commit();
}

}  // namespace gemmgate
