"""Has the makers' libraries quantize random weights, and dequantize them again.

Each folder gets a config.json and a model.safetensors, in which LAYER.dequantized holds what the
library makes of its own tensors. The tests read only those files. To write them again, install
torch 2.10, compressed-tensors 0.21.0, transformers 5.27.1, auto-gptq 0.7.1, gptqmodel 7.7.0,
autoawq 0.2.9 and nvidia-modelopt 0.49.0, and run this file. It needs no GPU.
"""

import importlib.util
import json
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import torch
from safetensors.torch import save_file

HERE = Path(__file__).parent


def submodule(name):
    """Imports a module without its packages' __init__, which want older releases of others."""
    top, *inner = name.split(".")
    [root] = (sys.modules.get(top) and sys.modules[top].__path__) or (
        importlib.util.find_spec(top).submodule_search_locations
    )
    for depth in range(len(inner)):
        package = ModuleType(".".join([top, *inner[:depth]]))
        package.__path__ = [str(Path(root, *inner[:depth]))]
        sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(name)


def save(folder, layers, settings, dtype):
    (HERE / folder).mkdir(exist_ok=True)
    tensors = {
        f"{layer}.{key}": value.detach().contiguous().clone()
        for layer, own in layers.items()
        for key, value in own.items()
    }
    save_file(tensors, HERE / folder / "model.safetensors")
    config = {"dtype": dtype, "quantization_config": settings}
    (HERE / folder / "config.json").write_text(json.dumps(config) + "\n")


def linear(n, k, dtype, bias=False):
    layer = torch.nn.Linear(k, n, bias=bias)
    layer.weight.data = torch.randn(n, k) * (0.01 + 0.03 * torch.rand(n, 1))
    return layer.to(dtype).requires_grad_(False)


def on_a_grid(n, k, group, bits, symmetric):
    """Half-precision weights with their scales and zero points, as a calibration leaves them."""
    layer = linear(n, k, torch.half, bias=True)
    scales = ((1 + torch.rand(n, k // group)) / 2 ** (bits + 3)).half()
    zeros = torch.randint(1, 2**bits, scales.shape)
    if symmetric:
        zeros[:] = 2 ** (bits - 1)
    codes = torch.randint(0, 2**bits, (n, k)) - zeros.repeat_interleave(group, 1)
    layer.weight.data = (codes * scales.repeat_interleave(group, 1)).half()
    return layer, scales, zeros


def gptq():
    from transformers import GPTQConfig

    library = submodule("auto_gptq.nn_modules.qlinear.qlinear_cuda_old")
    layers = {}
    for name, bits, symmetric in [("sym", 4, True), ("asym", 4, False), ("asym8", 8, False)]:
        layer, scales, zeros = on_a_grid(32, 32, 16, bits, symmetric)
        packed = library.QuantLinear(bits, 16, 32, 32, bias=True)
        packed.pack(layer, scales.float(), zeros.float(), None)
        layers[name] = packed.state_dict()
        packed.bias = None
        layers[name]["dequantized"] = packed(torch.eye(32).half()).T
    save("auto-gptq", layers, GPTQConfig(4, group_size=16, sym=False).to_dict(), "float16")


def gptq_v2():
    library = importlib.import_module("gptqmodel.nn_modules.qlinear.torch")
    config = importlib.import_module("gptqmodel.quantization.config")
    layer, scales, zeros = on_a_grid(32, 64, 32, 4, False)
    packed = library.TorchLinear(4, 32, False, False, 64, 32, bias=True, register_buffers=True)
    packed.pack_original(layer, scales, zeros, torch.arange(64, dtype=torch.int32) // 32)
    own = dict(packed.state_dict())
    packed.post_init()
    own["dequantized"] = packed.dequantize_weight().T
    settings = config.QuantizeConfig(bits=4, group_size=32, sym=False, format=config.FORMAT.GPTQ_V2)
    stated = {key: value for key, value in settings.to_dict().items() if key != "meta"}
    save("gptqmodel", {"v2": own}, stated, "float16")


def awq():
    library = submodule("awq.modules.linear.gemm")
    layer, scales, zeros = on_a_grid(32, 64, 32, 4, False)
    packed = library.WQLinear_GEMM.from_linear(layer, 4, 32, scales=scales.T, zeros=zeros.T)
    values = library.dequantize_gemm(packed.qweight, packed.qzeros, packed.scales, 4, 32).T
    settings = submodule("awq.models._config").AwqConfig(q_group_size=32).to_transformers_dict()
    save("autoawq", {"gemm": packed.state_dict() | {"dequantized": values}}, settings, "float16")


def fp8():
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    for scales in ["float", "ue8m0"]:
        config = FineGrainedFP8Config(weight_block_size=(4, 32), scale_fmt=scales)
        owner = SimpleNamespace(quantization_config=config)
        made = Fp8Quantize(owner).convert({"x.weight": linear(8, 64, torch.float).weight})
        own = {key.removeprefix("x."): value for key, value in made.items()}
        own["dequantized"] = Fp8Dequantize(owner)._dequantize_one(*own.values(), torch.float)
        save(f"transformers-{scales}", {"block": own}, config.to_dict(), "bfloat16")


def modelopt():
    from modelopt.torch.export.convert_hf_config import convert_hf_quant_config_format as convert
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    packed, scales, factor = NVFP4QTensor.quantize(linear(8, 64, torch.float).weight, 16)
    values = packed.dequantize(scale=scales, double_scale=factor, block_sizes={-1: 16})
    own = {"weight": packed._quantized_data, "weight_scale": scales, "weight_scale_2": factor}
    settings = convert({"quantization": {"quant_algo": "NVFP4", "group_size": 16}})
    save("modelopt", {"nvfp4": own | {"dequantized": values}}, settings, "bfloat16")


def calibrate(layer):
    """Any scales will do that use most of the codes."""
    from compressed_tensors.quantization.utils import calculate_range

    arguments = layer.quantization_scheme.weights
    least, most = calculate_range(arguments, "cpu")
    scales = (1 + torch.rand(layer.weight_scale.shape)) * 0.05 / most
    if arguments.scale_dtype == torch.uint8:
        scales = 2 ** (scales.log2().round() + torch.randint(-1, 2, scales.shape))
    if hasattr(layer, "weight_global_scale"):
        layer.weight_global_scale.data.fill_(9876.5)
        scales = (scales * 9876.5).to(torch.float8_e4m3fn)
    layer.weight_scale.data = scales.to(layer.weight_scale.dtype)
    for name, value in layer.named_parameters():
        if name.endswith("zero_point") or name.startswith("input_"):
            value.data = torch.full(value.shape, "scale" in name).to(value.dtype)
    if not arguments.symmetric:
        zeros = torch.randint(int(least), int(most), scales.shape)
        layer.weight_zero_point.data = zeros.to(torch.int8)


def compressed_tensors():
    from compressed_tensors import ModelCompressor
    from compressed_tensors import quantization as q

    def scheme(preset, weights=None, inputs=None):
        made = q.preset_name_to_scheme(preset, []).model_dump()
        made["weights"] |= weights or {}
        if inputs:
            made["input_activations"] |= inputs
        return made

    channel = {"strategy": "channel", "group_size": None}
    static = {"strategy": "tensor", "dynamic": False, "symmetric": False}
    schemes = {
        "w4a16": scheme("W4A16", {"group_size": 32}),
        "w4a16_asym": scheme("W4A16_ASYM", {"group_size": 32}),
        "w4a16_channel": scheme("W4A16", channel),
        "w8a16_asym": scheme("W8A16", {"group_size": 32, "symmetric": False}),
        "w8a8": scheme("W8A8"),
        "w8a8_static": scheme("W8A8", {"strategy": "tensor"}, static),
        "fp8": scheme("FP8"),
        "fp8_dynamic": scheme("FP8_DYNAMIC"),
        "fp8_block": scheme("FP8_BLOCK", {"block_structure": [4, 48]}, {"group_size": 48}),
        "nvfp4": scheme("NVFP4"),
        "nvfp4a16": scheme("NVFP4A16"),
        "mxfp4": scheme("MXFP4"),
        "mxfp8": scheme("MXFP8"),
    }
    for index, (name, each) in enumerate(schemes.items()):
        each["targets"] = ["Linear" if index == 0 else f"re:.*{name}$" if index % 2 else name]
    widths = dict.fromkeys(schemes, 64) | {"w4a16_channel": 60}  # its last word is padded
    model = torch.nn.ModuleDict({name: linear(10, k, torch.bfloat16) for name, k in widths.items()})
    q.apply_quantization_config(model, q.QuantizationConfig(config_groups=schemes))
    for layer in model.values():
        calibrate(layer)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    layers = {name: dict(layer.state_dict()) for name, layer in model.items()}
    settings = compressor.quantization_config.model_dump(mode="json", exclude_none=True)
    compressor.decompress_model(model)
    for name, layer in model.items():
        layers[name]["dequantized"] = layer.weight
    save("compressed-tensors", layers, settings, "bfloat16")


if __name__ == "__main__":
    for write in [gptq, gptq_v2, awq, fp8, modelopt, compressed_tensors]:
        torch.manual_seed(0)
        write()
