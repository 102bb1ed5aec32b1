#include "generators/generate.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/handoff.hpp"
#include "base/hash.hpp"
#include "generators/draw.hpp"
#include "generators/reference.hpp"
#include "vectors/checksums.hpp"
#include "vectors/exactness.hpp"

namespace gemmgate {
namespace {

// Past 14 bits with products of one unit, or with trellis weights of several hundred.
bool needs_companion(const VectorRequest& request) {
  const Problem& problem = request.problem;
  return request.pattern == &kDense && exact_bits_of(kDense, problem) == kNarrowBits &&
         (problem.shape.k >= 1 << kNarrowBits || !problem.weights->codes_can_be_chosen());
}

constexpr std::string_view kBiasPrefix = "bias=";

Drawing draw(const VectorRequest& request, const VectorInfo& info) {
  return draw_operands(request.problem, *request.pattern, request.seed, info.exact_bits);
}

}  // namespace

std::string id_of(const VectorRequest& request) {
  const Problem& problem = request.problem;
  std::string id = request.label.empty() ? "" : request.label + "-";
  id += problem.weights->name;
  if (problem.activations != &usual_activations(*problem.weights))
    id += strfmt("+{}", problem.activations->name);
  if (problem.bias != nullptr) id += strfmt("+{}{}", kBiasPrefix, problem.bias->name);
  id +=
      strfmt("-{}{}-{}", request.pattern->name, request.full ? "24" : "", to_string(problem.shape));
  if (request.repeat_to > 0) id += strfmt("-to{}", request.repeat_to);
  if (request.seed != 0) id += strfmt("-seed{}", request.seed);
  return id;
}

std::optional<VectorRequest> request_with_id(const std::string& id) {
  std::vector<std::string> parts = split(id, '-');
  const auto take_number = [&](std::string_view prefix) -> std::uint64_t {
    if (parts.size() < 4 || !parts.back().starts_with(prefix)) return 0;
    const std::int64_t number = parse_integer(parts.back().substr(prefix.size())).value_or(0);
    parts.pop_back();
    return number;
  };
  VectorRequest request;
  request.seed = take_number("seed");
  request.repeat_to = take_number("to");
  if (parts.size() < 3) return std::nullopt;
  const std::string& pattern = parts[parts.size() - 2];
  std::vector<std::string> formats = split(join({parts.begin(), parts.end() - 2}, "-"), '+');
  std::string bias;
  if (formats.size() > 1 && formats.back().starts_with(kBiasPrefix)) {
    bias = formats.back().substr(kBiasPrefix.size());
    formats.pop_back();
  }
  formats.resize(2);
  try {
    request.problem = make_problem(parse_shape(parts.back()), formats[0], formats[1], bias);
    request.full = pattern == "dense24";
    request.pattern = request.full ? &kDense : &find_pattern(pattern);
  } catch (const Error&) {
    return std::nullopt;
  }
  return id_of(request) == id ? std::optional(request) : std::nullopt;
}

VectorInfo describe(const VectorRequest& request) {
  return {.id = id_of(request),
          .problem = request.problem,
          .pattern = std::string(request.pattern->name),
          .purpose = std::string(request.pattern->purpose),
          .exact_bits = request.full ? kF32Bits : exact_bits_of(*request.pattern, request.problem),
          .seed = request.seed,
          .repeat_to = request.repeat_to};
}

std::vector<VectorRequest> complete_requests(const std::vector<VectorRequest>& requests) {
  std::vector<VectorRequest> complete;
  std::set<std::string> ids;
  for (VectorRequest request : requests) {
    const Problem& problem = request.problem;
    check_shape(problem);
    check_repeats(problem, request.repeat_to);
    check_allowed(*request.pattern, problem);
    if (ids.insert(id_of(request)).second) complete.push_back(request);
    request.full = needs_companion(request);
    if (ids.insert(id_of(request)).second) complete.push_back(request);
  }
  return complete;
}

Vector generate_vector(const VectorRequest& request) {
  const VectorInfo info = describe(request);
  return vector_of(info, draw(request, info).operands);
}

void write_vector(VectorWriter& writer, const VectorRequest& request,
                  const std::function<void(double)>& advance) {
  const VectorInfo info = describe(request);
  const Drawing drawing = draw(request, info);
  const double outputs = info.problem.shape.m * info.problem.shape.n;
  // A second thread writes the operands, and then each panel while this one computes the next.
  PanelBuffers buffers;
  Handoff<std::span<const double>> panels(
      [&](const auto& take_each) { writer.add(info, drawing.operands, take_each); });
  compute_reference(drawing.operands, drawing.columns, buffers, [&](std::span<const double> rows) {
    panels.give(rows);
    advance(rows.size() / outputs);
  });
  panels.finish();
}

VectorInfo describe_operands(const Operands& operands, std::string id, std::string pattern,
                             std::string purpose) {
  check_values(operands);
  return {std::move(id), operands, std::move(pattern), std::move(purpose),
          prove_exact_bits(operands)};
}

Vector vector_of(VectorInfo info, Operands operands) {
  Vector vector{std::move(info), std::move(operands), {}};
  std::vector<double> expected = compute_reference(vector.operands);
  if (vector.info.exact_bits > 0) {  // as a file would hold it, so that the hashes agree
    vector.expected.floats.assign(expected.begin(), expected.end());
  } else {
    vector.expected.doubles = std::move(expected);
  }
  vector.info.hash = as_hex(hash_text(vector_checksums(vector)));
  return vector;
}

void verify_by_recomputing(const Vector& vector) {
  check_values(vector.operands);
  const VectorInfo& info = vector.info;
  if (info.exact_bits > 0 && !is_exact_in(vector.operands, {.bits = info.exact_bits})) {
    fail("vector {} has no checksums, and its exact_bits = {} cannot be proved", info.id,
         info.exact_bits);
  }
  std::int64_t index = 0;
  compute_reference(vector.operands, [&](std::span<const double> rows) {
    for (const double value : rows) {
      const double stored = vector.expected[index];
      const double bias = vector.operands.bias_at(index % info.problem.shape.n);
      // Two ulps for each side, of the sum before it meets the bias.
      const double slack = info.exact_bits > 0 ? 0 : (std::abs(value) + std::abs(bias)) * 0x1p-50;
      if (std::isnan(value) ? !std::isnan(stored) : !(std::abs(stored - value) <= slack)) {
        fail("vector {} is damaged: expected[{}][{}] is {}, and its operands give {}", info.id,
             index / info.problem.shape.n, index % info.problem.shape.n, stored, value);
      }
      ++index;
    }
  });
}

}  // namespace gemmgate
