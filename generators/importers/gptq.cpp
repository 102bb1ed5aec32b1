// GPTQ and AutoRound: qweight [K/8][N], scales [K/128][N], and zero points that must all be 8.
#include "base/error.hpp"
#include "generators/importers/config_file.hpp"
#include "generators/importers/layer.hpp"

namespace gemmgate {
namespace {

using nlohmann::json;

json quantization_settings(const Checkpoint& checkpoint) {
  const Path folder = checkpoint.path().parent_path();
  for (const char* name : kConfigNames) {
    if (!std::filesystem::is_regular_file(folder / name)) continue;
    const json root = read_config(folder / name);
    const json& settings =
        root.contains("quantization_config") ? root["quantization_config"] : root;
    if (settings.is_object() && (settings.contains("bits") || settings.contains("quant_method")))
      return settings;
  }
  return json::object();
}

Tensor required(Checkpoint& checkpoint, const std::string& name) {
  const std::optional<Tensor> tensor = checkpoint.find(name);
  if (!tensor) fail("{} has no tensor {}", checkpoint.path().string(), name);
  if (tensor->dims.size() != 2 || tensor->elements() == 0)
    fail("{}, and should have two dimensions", tensor->describe());
  return *tensor;
}

void require_words(const Tensor& tensor) {
  if (tensor.dtype != "I32" && tensor.dtype != "U32")
    fail("{}, and should be I32", tensor.describe());
}

// The original format stores each zero point less one, and its second version the value itself.
void require_symmetric(const Tensor& zeros, const json& settings) {
  const bool second_version =
      settings.value("checkpoint_format", settings.value("format", json())) == "gptq_v2";
  const std::uint32_t symmetric = second_version ? 0x88888888 : 0x77777777;
  const Bytes words = zeros.read();
  for (std::size_t i = 0; i < words.size() / 4; ++i) {
    if (const auto word = element<std::uint32_t>(words, i); word != symmetric) {
      fail("asymmetric zero points are not supported: word {} of {} is 0x{:08x}, not 0x{:08x}", i,
           zeros.name, word, symmetric);
    }
  }
}

void require_plain_order(const Tensor& groups, std::int64_t k) {
  require_words(groups);
  if (groups.elements() != k) fail("{}, and K is {}", groups.describe(), k);
  const Bytes indices = groups.read();
  for (std::int64_t i = 0; i < k; ++i) {
    if (element<std::int32_t>(indices, i) != i / find_weight_format("int4").block.k)
      fail("act-order is not supported: {} puts k = {} in another group", groups.name, i);
  }
}

void read_part(const Tensor& packed, const Tensor& scales, Operands& operands, Range n, Range k) {
  const Bytes words = packed.read(k / 8, n);
  const std::int64_t words_per_column = k.size() / 8;
  for (std::int64_t column = 0; column < n.size(); ++column) {
    for (std::int64_t word = 0; word < words_per_column; ++word) {
      set_element(operands[Operand::kW], column * words_per_column + word,
                  element<std::uint32_t>(words, word * n.size() + column));
    }
  }
  if (scales.dtype == "F16") {
    operands[Operand::kWScale] = scales.read(k / find_weight_format("int4").block.k, n);
    return;
  }
  const std::vector<float> values = scales.read_floats(k / find_weight_format("int4").block.k, n);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (round_to(kF16, values[i]) != values[i])
      fail("{}, and its value {} is not an fp16 number, as int4 scales are", scales.describe(),
           values[i]);
    set_element<std::uint16_t>(operands[Operand::kWScale], i, encode(kF16, values[i]));
  }
}

}  // namespace

Layer gptq_layer(Checkpoint& checkpoint, const std::string& prefix) {
  const Tensor packed = required(checkpoint, prefix + "qweight");
  const Tensor scales = required(checkpoint, prefix + "scales");
  const json settings = quantization_settings(checkpoint);
  require_words(packed);
  const std::int64_t n = scales.dims[1];
  const std::int64_t k = packed.dims[0] * 8;
  if (packed.dims[1] == n / 8 && n % 8 == 0)
    fail("AWQ packing is not supported: {}, packed along N", packed.describe());
  if (packed.dims[1] != n)
    fail("{}, which does not go with its scales: {}", packed.describe(), scales.describe());

  if (checkpoint.find(prefix + "qzeros")) {
    const Tensor zeros = required(checkpoint, prefix + "qzeros");
    require_words(zeros);
    if (zeros.dims[1] != (n + 7) / 8)
      fail("only 4-bit weights are supported: {}, which means {} bits", zeros.describe(),
           zeros.dims[1] * 32 / n);
    require_symmetric(zeros, settings);
  } else if (settings.value("sym", json()) == false) {
    fail("asymmetric zero points are not supported, and the checkpoint's config has sym = false");
  }
  if (const json bits = settings.value("bits", json(4));
      bits != 4 && !checkpoint.find(prefix + "qzeros")) {
    fail("only 4-bit weights are supported, and the checkpoint's config has bits = {}",
         bits.dump());
  }
  if (k != scales.dims[0] * find_weight_format("int4").block.k) {
    fail("group size {} is not supported, only {}: K is {}, and {}",
         (k + scales.dims[0] - 1) / scales.dims[0], find_weight_format("int4").block.k, k,
         scales.describe());
  }
  if (const std::optional<Tensor> groups = checkpoint.find(prefix + "g_idx")) {
    require_plain_order(*groups, k);
  } else if (settings.value("desc_act", json()) == true) {
    fail("act-order is not supported, and the checkpoint's config has desc_act = true");
  }
  return {n, k, &find_weight_format("int4"), [=](Operands& operands, Range columns, Range depth) {
            read_part(packed, scales, operands, columns, depth);
          }};
}

}  // namespace gemmgate
