// Weights that lie in rows of bytes, beside a tensor of scales: fp8, int8, the MX formats and
// NVFP4.
#include <algorithm>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "generators/importers/unpacking.hpp"

namespace gemmgate {
namespace {

constexpr Block kUsualBlock{128, 128};  // DeepSeek's

// Despite its name, weight_scale_inv multiplies like the others.
Tensor scales_of(const LayerSource& source) {
  for (const char* name : {"weight_scale", "weight_scale_inv", "scale"}) {
    const std::optional<Tensor> scales = source.find(name);
    if (!scales) continue;
    if (scales->elements() == 0) fail("{}, which is empty", scales->describe());
    return *scales;
  }
  fail("{}, and there is no {}weight_scale", source.codes.describe(), source.prefix);
}

bool holds_e8m0(const Tensor& scales) { return scales.dtype == "U8" || scales.dtype == "F8_E8M0"; }

// As [blocks along N][blocks along K].
Tensor as_grid(Tensor scales, const Tensor& codes) {
  const std::int64_t n = codes.dims[0];
  std::vector<std::int64_t>& dims = scales.dims;
  // Beside square weights, a row of scales could as well hold one for each k.
  const bool is_row = dims == std::vector<std::int64_t>{1, n} && !scales.name.ends_with("_inv");
  const bool is_doubtful = is_row && n == codes.dims[1] && n > 1;
  if (scales.elements() == 1) {
    dims = {1, 1};
  } else if (scales.elements() == n && !is_doubtful && (dims[0] == n || is_row)) {
    dims = {n, 1};
  } else if (dims.size() == 4 && dims[1] == 1 && dims[3] == 1) {  // ModelOpt's blocks
    dims = {dims[0], dims[2]};
  } else if (dims.size() != 2 || is_doubtful) {
    fail("{}; scales are one for the tensor, one for each channel as [N] or [N][1], or blocks",
         scales.describe());
  }
  return scales;
}

// Many sizes of block give a grid its dimensions, and a wrong one gives wrong weights without a
// sign. So a size is inferred only where no config states one.
std::string block_text(const LayerSource& source, const Tensor& grid) {
  const std::int64_t n = source.codes.dims[0];
  const std::int64_t k = source.codes.dims[1];
  const std::int64_t along_n = grid.dims[0];
  const std::int64_t along_k = grid.dims[1];
  const auto fits = [&](Block block) {
    return blocks_fit(n, along_n, block.rows) && blocks_fit(k, along_k, block.k);
  };
  const auto text = [](Block block) { return strfmt("{}x{}", block.rows, block.k); };
  const std::int64_t likely_rows = along_n == n ? 1 : likely_block_size(n, along_n);

  Block stated = source.config.block;
  if (stated.rows == 0) stated.rows = along_k > 1 ? likely_rows : 1;  // it has only a group size
  if (fits(stated)) return text(stated);
  if (fits(source.named_block)) return text(source.named_block);
  if (along_k == 1 && along_n == n) return "row";
  if (along_k == 1 && along_n == 1) return "tensor";
  if (stated.k > 0) {
    stated.rows = std::max<std::int64_t>(stated.rows, 1);
    const std::vector wanted{ceil_div(n, stated.rows), ceil_div(k, stated.k)};
    fail("{}, and should be {} for {}x{} weights in the config's blocks of {}; {}", grid.describe(),
         as_dims(wanted), n, k, text(stated),
         wanted == std::vector{along_k, along_n}
             ? "if it is transposed, save x.T"
             : "if this layer has other blocks, name its format with --weights");
  }

  if (grid.name.ends_with("_inv") && fits(kUsualBlock)) return text(kUsualBlock);
  if (along_k == 1) {
    fail(
        "{}, which may be one scale for each part of a fused layer, and nothing tells where the "
        "parts end; repeat them to [{}][1]",
        grid.describe(), n);
  }
  const Block likely{likely_rows, likely_block_size(k, along_k)};
  if (fits(likely)) return text(likely);
  fail(
      "{}, and no config.json beside it gives the size of its blocks in {}x{} weights; name the "
      "format with --weights",
      grid.describe(), n, k);
}

// Kernels take f32 scales, whatever the checkpoint has, unless they take E8M0.
std::string_view scale_type(const LayerSource& source, const Tensor& scales) {
  if (holds_e8m0(scales)) return kE8M0.name;
  if (!scales.holds_floats()) fail("{}, and should be F32, F16, BF16 or E8M0", scales.describe());
  const auto is_power_of_two = [](float scale) { return round_to(kE8M0, scale) == scale; };
  return source.config.has_power_of_two_scales &&
                 std::ranges::all_of(scales.read_floats(), is_power_of_two)
             ? kE8M0.name
             : kF32.name;
}

// Only integers have zero points, but some writers store zeros beside any codes.
std::optional<Tensor> zeros_of(const LayerSource& source, bool are_integers) {
  std::optional<Tensor> zeros = source.find("weight_zero_point");
  if (!zeros || std::ranges::all_of(zeros->read(), [](std::uint8_t byte) { return byte == 0; }))
    return std::nullopt;
  if (!are_integers || zeros->dtype != "I8")
    fail("{}, and asymmetric zero points are supported only as I8, for int8", zeros->describe());
  return as_grid(*zeros, source.codes);
}

// ModelOpt's factor multiplies, and that of compressed-tensors divides.
std::optional<float> global_of(const LayerSource& source) {
  const std::optional<Tensor> divisor = source.find("weight_global_scale");
  const std::optional<Tensor> factor = divisor ? divisor : source.find("weight_scale_2");
  if (!factor) return std::nullopt;
  if (factor->elements() != 1) fail("{}, and should be one number", factor->describe());
  const float value = factor->read_floats()[0];
  return divisor ? 1 / value : value;
}

}  // namespace

Layer byte_layer(const LayerSource& source) {
  const Tensor& codes = source.codes;
  const NumberType& element = codes.dtype == "I8" ? kI8 : *codes.float_type();
  const Tensor scales = as_grid(scales_of(source), codes);
  if (element.is_integer() && holds_e8m0(scales))
    return fp4_layer(source);  // as DeepSeek stores it
  if (global_of(source)) fail("{}, and only NVFP4 may have a second scale", codes.describe());
  const std::optional<Tensor> zeros = zeros_of(source, element.is_integer());
  if (zeros) require_dims(*zeros, scales.dims, scales);
  Layer layer{.n = codes.dims[0], .k = codes.dims[1]};
  layer.format = &find_weight_format(strfmt("{}:scale={}:block={}:zero={}", element.name,
                                            scale_type(source, scales), block_text(source, scales),
                                            zeros ? "block" : "0"));
  if (const std::optional<Tensor> order = source.find("weight_g_idx"))
    require_plain_order(*order, *layer.format, layer.k);
  const bool scales_rows =
      scales.elements() == 1 || scales.dims == std::vector<std::int64_t>{layer.n, 1};
  if ((&element == &kE4M3 || &element == &kE4M3Fnuz) && scales_rows && scales.holds_floats() &&
      scales.name.ends_with("weight_scale"))
    layer.first_format = &find_weight_format(element.name);
  layer.read = [=](Operands& operands, Range n, Range k) {
    const Format& format = *operands.weights;
    operands[Operand::kW] = codes.read(n, k);
    read_scales(scales, Order::kNFirst, operands, n, k);
    if (zeros)
      set_zeros(operands, zeros->read(blocks_along_n(format, n), blocks_along_k(format, k)));
  };
  return layer;
}

Layer fp4_layer(const LayerSource& source) {
  const Tensor codes = source.codes.as_bytes();
  const Tensor scales = scales_of(source);
  const std::optional<float> global = global_of(source);
  zeros_of(source, false);
  const bool is_nvfp4 = scales.dtype == "F8_E4M3" || (global && scales.dtype == "U8");
  if (!is_nvfp4 && (global || !holds_e8m0(scales))) {
    fail("{}, and the scales of 4-bit floats are E8M0 bytes for MXFP4, or F8_E4M3 for NVFP4",
         scales.describe());
  }
  if (is_nvfp4 && !global)
    fail("NVFP4 needs {0}weight_global_scale or {0}weight_scale_2", source.prefix);
  Layer layer{.n = codes.dims[0], .k = 2 * codes.dims[1]};
  layer.format = &find_weight_format(is_nvfp4 ? "nvfp4" : "e2m1:scale=e8m0:block=1x32");
  const std::int64_t group = layer.format->block.k;
  if (scales.dims != std::vector{layer.n, layer.k / group} || layer.k % group != 0) {
    fail("{} and {}, which is not {} with its groups of {}; MXFP6 is not supported",
         source.codes.describe(), scales.describe(), is_nvfp4 ? "NVFP4" : "MXFP4", group);
  }
  layer.read = [=](Operands& operands, Range n, Range k) {
    operands[Operand::kW] = codes.read(n, k.in_runs_of(2));
    read_scales(scales, Order::kNFirst, operands, n, k);
    if (global) operands.set_number(Operand::kWGlobal, 0, *global);
  };
  if (is_nvfp4) return layer;
  layer = restated(layer, find_weight_format("mxfp4"), codes.name);
  if (scales.name.ends_with("weight_scale") && source.codes.dtype != "I8")
    layer.first_format = layer.format;
  return layer;
}

}  // namespace gemmgate
