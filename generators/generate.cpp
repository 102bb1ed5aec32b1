#include "generators/generate.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/handoff.hpp"
#include "base/hash.hpp"
#include "generators/draw.hpp"
#include "generators/draw_experts.hpp"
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

constexpr std::string_view kBiasPrefix = "bias=", kExpertsPrefix = "experts=";

Drawing draw(const VectorRequest& request, const VectorInfo& info) {
  check_allowed(*request.pattern, request.problem);
  return draw_operands(request.problem, *request.pattern, request.seed, info.exact_bits);
}

Vector generate_experts(const VectorRequest& request) {
  check_allowed(*request.pattern, request.problem);
  VectorInfo info = describe(request);
  auto [operands, is_exact] =
      draw_experts(info.problem, *request.pattern, *request.routing, request.seed, info.exact_bits);
  if (!is_exact) info.exact_bits = 0;
  return vector_of(std::move(info), std::move(operands));
}

void check_expert_request(const VectorRequest& request) {
  const Problem& problem = request.problem;
  const Experts& experts = problem.experts;
  check_enough_experts(experts.count, experts.top_k);
  if (const Shape wide = side_by_side(problem).shape; wide.n * wide.k > kMostElements) {
    fail("{} of {}x{} are more than one vector can hold; use fewer experts, or a shard of each",
         counted(experts.count, "expert"), problem.shape.n, problem.shape.k);
  }
}

}  // namespace

std::string id_of(const VectorRequest& request) {
  const Problem& problem = request.problem;
  std::string id = request.label.empty() ? "" : request.label + "-";
  id += problem.weights->name;
  if (problem.activations != &usual_activations(*problem.weights))
    id += strfmt("+{}", problem.activations->name);
  if (problem.bias != nullptr) id += strfmt("+{}{}", kBiasPrefix, problem.bias->name);
  if (problem.experts.any()) id += experts_in_id(problem.experts, *request.routing);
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
  const auto take_part = [&](std::string_view prefix) {
    if (formats.size() < 2 || !formats.back().starts_with(prefix)) return std::string(prefix);
    std::string part = formats.back();
    formats.pop_back();
    return part;
  };
  const std::string experts = take_part(kExpertsPrefix);
  const std::string bias = take_part(kBiasPrefix).substr(kBiasPrefix.size());
  formats.resize(2);
  try {
    request.problem = make_problem(parse_shape(parts.back()), formats[0], formats[1], bias);
    if (const std::size_t colon = experts.rfind(':'); colon != std::string::npos) {
      request.problem.experts = parse_experts(experts.substr(0, colon));
      request.routing = &find_routing(experts.substr(colon + 1));
    }
    request.full = pattern == "dense24";
    request.pattern = request.full ? &kDense : &find_pattern(pattern);
  } catch (const Error&) {
    return std::nullopt;
  }
  return id_of(request) == id ? std::optional(request) : std::nullopt;
}

VectorInfo describe(const VectorRequest& request) {
  Problem problem = request.problem;
  problem.experts.other_ranks = problem.experts.any() && request.routing->has_other_ranks;
  return {.id = id_of(request),
          .problem = problem,
          .pattern = std::string(request.pattern->name),
          .purpose = std::string(request.pattern->purpose),
          .exact_bits = request.full ? kF32Bits : exact_bits_of(*request.pattern, request.problem),
          .seed = request.seed,
          .repeat_to = request.repeat_to};
}

void add_with_routings(VectorRequest request, std::vector<const Routing*> routings,
                       std::vector<VectorRequest>& requests) {
  if (routings.empty()) {
    for (const Routing* routing : all_routings()) {
      const bool is_hostile = request.problem.experts.any() && request.pattern == &kDense &&
                              !routing->has_other_ranks &&
                              routing->tile < request.problem.shape.m &&
                              (request.problem.experts.weighted || !routing->has_tiny_weights);
      if (routing == &kEvenRouting || is_hostile) routings.push_back(routing);
    }
  }
  for (const Routing* routing : routings) {
    request.routing = routing;
    requests.push_back(request);
  }
}

std::vector<VectorRequest> complete_requests(const std::vector<VectorRequest>& requests) {
  std::vector<VectorRequest> complete;
  std::set<std::string> ids;
  for (VectorRequest request : requests) {
    const Problem& problem = request.problem;
    check_shape(problem);
    if (problem.experts.any()) check_expert_request(request);
    check_repeats(problem, request.repeat_to);
    check_allowed(*request.pattern, problem);
    if (ids.insert(id_of(request)).second) complete.push_back(request);
    request.full = needs_companion(request);
    if (ids.insert(id_of(request)).second) complete.push_back(request);
  }
  return complete;
}

Vector generate_vector(const VectorRequest& request) {
  if (request.problem.experts.any()) return generate_experts(request);
  const VectorInfo info = describe(request);
  return vector_of(info, draw(request, info).operands);
}

void write_vector(VectorWriter& writer, const VectorRequest& request,
                  const std::function<void(double)>& advance) {
  if (request.problem.experts.any()) {
    writer.add(generate_experts(request));
    return advance(1);
  }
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
    const std::int64_t columns = info.problem.shape.n;
    double addend = 0;  // what may have cancelled against the sum
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double value = rows[i];
      const double stored = vector.expected[index];
      if (!info.problem.experts.any()) {
        addend = std::abs(vector.operands.bias_at(index % columns));
      } else if (i % columns == 0) {
        addend = 0;
        for (const double other : rows.subspan(i, columns))
          addend = std::fmax(addend, 0x1p10 * std::abs(other));
      }
      // Two ulps for each side, of the sum before it meets that.
      const double slack = info.exact_bits > 0 ? 0 : (std::abs(value) + addend) * 0x1p-50;
      if (std::isnan(value) ? !std::isnan(stored) : !(std::abs(stored - value) <= slack)) {
        fail("vector {} is damaged: expected[{}][{}] is {}, and its operands give {}", info.id,
             index / info.problem.shape.n, index % info.problem.shape.n, stored, value);
      }
      ++index;
    }
  });
}

}  // namespace gemmgate
