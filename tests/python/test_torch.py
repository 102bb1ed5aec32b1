"""PyTorch tensors, on each device that this machine has."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from gemms import SMALL, causes, failure_of, reference

import gemmgate

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def on(request):
    return {"arrays": "torch", "device": request.param}


def gemm(a, w, a_scale, w_scale):
    total = a.double() @ w.double().T * a_scale.double()[:, None] * w_scale.double()
    return total.to(torch.bfloat16)


def test_correct_functions_pass(on):
    def into(a, w, a_scale, w_scale, out):
        assert a.device.type == out.device.type == on["device"]
        return out.copy_(gemm(a, w, a_scale, w_scale))

    def int4(a, w, a_scale, w_scale):
        codes = (w[:, :, None] >> torch.arange(0, 32, 4, device=w.device) & 15).flatten(1) - 8
        weights = codes * w_scale.double().T.repeat_interleave(128, dim=1)
        return gemm(a, weights, a_scale, torch.ones_like(w[:, 0]))

    gemmgate.check(gemm, **on, **SMALL)
    gemmgate.check(gemm, weights="e4m3fnuz", **on, **SMALL)
    gemmgate.check(int4, weights="int4", **on, **SMALL)
    gemmgate.check(lambda a, w: (a.double() @ w.double().T).half(), weights="f16", **on, **SMALL)
    gemmgate.check(into, stride_multiple=16, shapes="9x32x256", m=[1, 9], **on)
    gemmgate.check(lambda *each: gemm(*each).T.contiguous().T.requires_grad_(), **on, **SMALL)


def test_faults_fail(on):
    def writing(a, w, a_scale, w_scale):
        return gemm(a, w, a_scale, w_scale.mul_(2) / 2)

    def spilling(a, w, a_scale, w_scale, out):
        out.copy_(gemm(a, w, a_scale, w_scale))
        out.as_strided((len(out) + 1, 1), out.stride())[-1] = 0

    def short(a, w, a_scale, w_scale):
        return gemm(a[:, :128], w[:, :128], a_scale, w_scale)

    assert causes(failure_of(writing, **on)) == {"input-written"}
    assert causes(failure_of(spilling, **on)) == {"write-out-of-bounds"}
    assert causes(failure_of(short, patterns="dense", **on)) == {"missing-k"}
    assert "returned torch.float32" in str(failure_of(lambda *each: gemm(*each).float(), **on))


@needs_gpu
def test_work_on_another_stream_fails():
    def on_default_stream(a, w, a_scale, w_scale):
        with torch.cuda.stream(torch.cuda.default_stream()):
            return gemm(a, w, a_scale, w_scale)

    assert "wrong-stream" in causes(failure_of(on_default_stream, device="cuda"))


def test_unknown_device():
    with pytest.raises(gemmgate.Error, match="cannot use the device"):
        gemmgate.check(gemm, device="cuda:99")


@pytest.mark.parametrize(
    "weights, activations, types",
    [
        ("e5m2", "e5m2fnuz", {"a": torch.float8_e5m2fnuz, "w": torch.float8_e5m2}),
        ("i8", "i8:zero=block", {"a": torch.int8, "a_zero": torch.int32, "bias": torch.bfloat16}),
        ("nvfp4", "nvfp4", {"w_scale": torch.float8_e4m3fn, "w_global": torch.float32}),
    ],
)
def test_types_of_further_formats(on, weights, activations, types):
    def as_bytes(tensor):
        return tensor.cpu().contiguous().view(torch.uint8).numpy().view(f"u{tensor.element_size()}")

    def function(a, w, a_scale, w_scale, bias, **further):
        given = {"a": a, "w": w, "a_scale": a_scale, "w_scale": w_scale} | further
        assert {name: (given | {"bias": bias})[name].dtype for name in types} == types
        arrays = {name: as_bytes(tensor) for name, tensor in given.items()}
        output = reference(weights, activations, "f32")(**arrays, bias=bias.float().cpu().numpy())
        return torch.from_numpy(output).to(a.device)

    formats = {"weights": weights, "activations": activations, "bias": "bf16", "output": "f32"}
    gemmgate.check(function, **formats, **on, **SMALL)


def example(name):
    script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "python" / f"{name}.py"))
    return script["gemm"], script["DECLARED"]


@pytest.mark.parametrize("name", ["int_mm", "scaled_mm_tensor"])
def test_examples_whose_operations_the_cpu_has(name):
    function, declared = example(name)
    gemmgate.check(function, **declared, arrays="torch", shapes="17x32x256", m=17)


def test_other_examples_hand_over_what_the_gpu_operations_expect(monkeypatch):
    """The CPU lacks these operations, so each stands in with the checks of PyTorch's source."""

    def scaled_mm(a, b, scale_a, scale_b, out_dtype):
        (m, k), n = a.shape, b.shape[1]
        assert all(each.is_contiguous() for each in (a, b.t(), scale_a.t(), scale_b.t()))
        assert scale_a.shape == (m, k // 128) and scale_b.shape == (k // 128, n // 128)
        left = a.double() * scale_a.repeat_interleave(128, 1)
        right = b.double() * scale_b.repeat_interleave(128, 0).repeat_interleave(128, 1)
        return (left @ right).to(out_dtype)

    def pack(pairs, inner_tiles):
        assert pairs.dtype == torch.uint8 and 2 * pairs.shape[1] % (16 * inner_tiles) == 0
        return torch.stack([pairs >> 4, pairs & 15], dim=2).flatten(1)

    def int4pack_mm(a, codes, group, scales_and_offsets):
        assert scales_and_offsets.shape == (a.shape[1] // group, len(codes), 2)
        scales, offsets = scales_and_offsets.double().repeat_interleave(group, 0).unbind(2)
        weights = ((codes.T.double() - 8) * scales + offsets).bfloat16()
        return (a.double() @ weights.double()).bfloat16()

    monkeypatch.setattr(torch, "_scaled_mm", scaled_mm)
    monkeypatch.setattr(torch, "_convert_weight_to_int4pack", pack)
    monkeypatch.setattr(torch, "_weight_int4pack_mm", int4pack_mm)
    for name in ("scaled_mm_block", "int4pack_mm"):
        function, declared = example(name)
        gemmgate.check(function, **declared, arrays="torch", shapes="8x256x512", m=8)


@pytest.mark.parametrize(("given", "name"), [("gfx90a:sramecc+", "gfx90a"), ("NVIDIA H100", "")])
def test_the_architecture_is_read_from_the_device(monkeypatch, given, name):
    from gemmgate._torch import gfx_name

    properties = SimpleNamespace(gcnArchName=given)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
    assert gfx_name("cuda") == name
