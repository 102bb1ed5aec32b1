#include "vectors/checksums.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"

namespace gemmgate {

std::string attribute_checksum(const VectorInfo& info) {
  const Problem& problem = info.problem;
  return "attributes=" +
         as_hex(hash_text(strfmt("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}{}{}", info.id,
                                 to_string(problem.shape), problem.activations->name,
                                 problem.weights->name, info.pattern, info.purpose, info.exact_bits,
                                 info.seed, info.repeat_to,
                                 problem.bias != nullptr ? strfmt("\n{}", problem.bias->name) : "",
                                 problem.experts.any() ? "\n" + problem.experts.text() : "")));
}

std::string vector_checksums(const VectorInfo& info, const Operands& operands,
                             std::uint64_t expected_hash) {
  std::string text = attribute_checksum(info);
  for (const Operand operand : kOperands) {
    const Bytes& bytes = operands[operand];
    if (!bytes.empty())
      text += strfmt(",{}={}", name_of(operand), as_hex(hash_bytes(bytes.data(), bytes.size())));
  }
  return text + ",expected=" + as_hex(expected_hash);
}

std::string vector_checksums(const Vector& vector) {
  const auto& [floats, doubles] = vector.expected;
  return vector_checksums(vector.info, vector.operands,
                          doubles.empty()
                              ? hash_bytes(floats.data(), floats.size() * sizeof(float))
                              : hash_bytes(doubles.data(), doubles.size() * sizeof(double)));
}

}  // namespace gemmgate
