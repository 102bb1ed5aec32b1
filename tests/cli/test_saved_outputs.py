"""`judge` on outputs as people save them: typed, widened, or in safetensors."""

import shlex
import shutil

import h5py
import ml_dtypes
import numpy as np
import pytest
from decoder import read_vectors
from program import refused, results, run
from safetensors.numpy import save_file

BF16 = np.dtype(ml_dtypes.bfloat16)
F16 = np.dtype(np.float16)


def right_outputs(dtype, weights=("int4",), shape="3x8x128", patterns=("dense",)):
    """Makes v.h5, and returns the correctly rounded output of each vector."""
    options = [f"--weights={name}" for name in weights] + [f"--pattern={name}" for name in patterns]
    run("generate", "--shape", shape, *options, "-o", "v.h5")
    return {name: vector["expected"].astype(dtype) for name, vector in read_vectors("v.h5").items()}


def in_hdf5(outputs, convert=np.asarray):
    with h5py.File("o.h5", "w") as file:
        for name, output in outputs.items():
            file[f"outputs/{name}"] = convert(output)
    return "o.h5"


def in_safetensors(outputs, convert=np.asarray, prefix=""):
    save_file({prefix + name: convert(x).copy() for name, x in outputs.items()}, "o.safetensors")
    return "o.safetensors"


def with_prefix(outputs, convert=np.asarray):
    return in_safetensors(outputs, convert, "outputs/")


def cases(file, *options, status=0):
    shutil.rmtree("r", ignore_errors=True)
    run("judge", "v.h5", file, *options, "--report", "r", status=status)
    return [case | {"repeat": None} for case in results("r")["results"]]


def raw(output):
    return output.view("u2")


def with_hdf5_float_type(outputs):
    """As HDF5 2.0's own bfloat16 type, which programs in C use."""
    stored = h5py.h5t.IEEE_F32LE.copy()
    stored.set_fields(15, 7, 8, 0, 7)
    stored.set_size(2)
    with h5py.File("o.h5", "w") as file:
        group = file.create_group("outputs")
        for name, output in outputs.items():
            space = h5py.h5s.create_simple(output.shape)
            dataset = h5py.h5d.create(group.id, name.encode(), stored, space)
            dataset.write(space, space, raw(output), stored)
    return "o.h5"


FORMS = {
    "typed": np.asarray,
    "signed words": lambda x: x.view("i2"),
    "f32": lambda x: x.astype("f4"),
    "f64": lambda x: x.astype("f8"),
}
HDF5_FORMS = {
    "opaque_dtype": lambda x: x.astype(h5py.opaque_dtype(x.dtype)),
    "void": lambda x: x.view("V2"),
    "big-endian f32": lambda x: x.astype("f4").astype(">f4"),
}


@pytest.mark.parametrize("dtype, name", [(BF16, "bf16"), (F16, "f16")])
@pytest.mark.parametrize(
    "save, form",
    [(save, form) for save in (in_hdf5, in_safetensors, with_prefix) for form in FORMS]
    + [(in_hdf5, form) for form in HDF5_FORMS],
)
def test_same_result_as_raw_words(dtype, name, save, form):
    outputs = right_outputs(dtype, patterns=["dense", "normal", "ties"])
    _, wrong, poisoned = outputs.values()
    wrong[1, 2] += 64
    raw(poisoned)[0, :4] = 0xFFFF
    poisoned[2, :2] = [np.inf, -np.inf]
    clean = cases(in_hdf5(outputs, raw), "--output", name, status=1)
    assert [case["verdict"] for case in clean] == ["pass", "fail", "fail"]
    file = save(outputs, (FORMS | HDF5_FORMS)[form])
    assert cases(file, "--output", name, status=1) == clean


@pytest.mark.parametrize("dtype, name", [(BF16, "bf16"), (F16, "f16")])
def test_every_word_survives_f32(dtype, name):
    [vector] = right_outputs(dtype, ["e4m3"], "256x256x16")
    words = np.arange(1 << 16, dtype="u2").reshape(256, 256)
    clean = cases(in_hdf5({vector: words}), "--output", name, status=1)
    widened = in_hdf5({vector: words.view(dtype).astype("f4")})
    assert cases(widened, "--output", name, status=1) == clean


@pytest.mark.parametrize("save", [in_hdf5, in_safetensors])
@pytest.mark.parametrize("dtype, name", [(BF16, "bf16"), (F16, "f16")])
def test_typed_outputs_need_no_option(save, dtype, name):
    outputs = right_outputs(dtype, ["int4", "f16"])  # their defaults differ
    assert cases(save(outputs)) == cases(in_hdf5(outputs, raw), "--output", name)


def test_hdf5s_own_bf16():
    outputs = right_outputs(BF16, ["f16"])
    assert cases(in_hdf5(outputs, raw), "--output", "bf16") == cases(with_hdf5_float_type(outputs))
    assert "is bf16 [3][8], and --output says f16" in refused(
        "judge", "v.h5", "o.h5", "--output", "f16"
    )


@pytest.mark.parametrize(
    "save, dtype, stated",
    [(in_safetensors, BF16, "f16"), (in_safetensors, F16, "bf16"), (in_hdf5, F16, "bf16")],
)
def test_type_that_contradicts_the_option(save, dtype, stated):
    line = refused("judge", "v.h5", save(right_outputs(dtype)), "--output", stated)
    assert f"--output says {stated}; drop --output" in line


def test_f16_dataset_as_a_container_of_bf16_words():
    outputs = right_outputs(BF16, patterns=["dense", "normal"])
    next(iter(outputs.values()))[0, 0] += 64
    clean = cases(in_hdf5(outputs, raw), status=1)
    assert cases(in_hdf5(outputs, lambda x: x.view("f2")), "--output", "bf16", status=1) == clean


def test_one_format_with_both_types():
    in_bf16 = right_outputs(BF16, patterns=["dense", "ties"])
    in_f16 = right_outputs(F16, patterns=["dense", "ties"])
    cases(in_safetensors(in_bf16 | dict([in_f16.popitem()])))
    listed = results("r")["subject"]["configurations"]
    assert [(kernel["name"], kernel["output"]) for kernel in listed] == [
        ("outputs/int4", "bf16"),
        ("outputs/int4/f16", "f16"),
    ]


@pytest.mark.parametrize("convert", [np.asarray, raw])
def test_repeat_command_gives_the_same_cases(convert):
    outputs = right_outputs(BF16, ["int4", "f16"])
    in_f16 = next(name for name in outputs if name.startswith("f16"))
    outputs[in_f16] = read_vectors("v.h5")[in_f16]["expected"].astype(F16)
    outputs[in_f16][0, 0] += 64
    first = cases(in_hdf5(outputs, convert), status=1)
    [command] = [case["repeat"] for case in results("r")["results"] if case["verdict"] == "fail"]
    assert cases(*shlex.split(command)[3:], status=1) == first


@pytest.mark.parametrize("save", [in_hdf5, in_safetensors])
@pytest.mark.parametrize("wide", ["f4", "f8"])
@pytest.mark.parametrize("spoil", [lambda x: np.nextafter(x, np.inf), lambda _: 1e-44])
def test_wide_output_is_never_rounded(save, wide, spoil):
    [(name, output)] = right_outputs(BF16).items()
    output = output.astype(wide)
    output[2, 5] = spoil(output[2, 5])
    line = refused("judge", "v.h5", save({name: output}))
    assert "bf16 cannot hold" in line and "at [2][5]" in line
    assert "x.astype(ml_dtypes.bfloat16)" in line


def test_wide_output_past_the_largest_f16():
    [(name, output)] = right_outputs(F16).items()
    output = output.astype("f4")
    output[0, 1] = 65536
    line = refused("judge", "v.h5", in_hdf5({name: output}), "--output", "f16")
    assert "f16 cannot hold its value 65536 at [0][1]" in line


@pytest.mark.parametrize("save", [in_hdf5, in_safetensors])
@pytest.mark.parametrize(
    "convert, advice",
    [
        (lambda x: x.T.copy(), "x.T"),
        (lambda x: x.ravel(), "x.reshape(-1, 8)"),
        (lambda x: x[None], "x.reshape(-1, 8)"),
        (lambda x: np.hstack([x, x]), "x[:, :8]"),
        (lambda x: raw(x).astype("i8"), "x.astype(np.uint16)"),
        (lambda x: x.view("u1"), "x.view(np.uint16)"),
    ],
)
def test_advice_converts_other_forms(save, convert, advice):
    outputs = right_outputs(BF16)
    assert advice in refused("judge", "v.h5", save(outputs, convert))
    mended = cases(save(outputs, lambda x: eval(advice, {"np": np, "x": convert(x)})))
    assert mended == cases(in_hdf5(outputs, raw))


def test_names_and_kinds_of_file():
    [(name, output)] = right_outputs(BF16).items()
    for tensors, cause in [
        ({"other": output}, f"{name} is missing"),
        ({name: output, "other": output}, "other belongs to no vector"),
        ({name: output, f"outputs/{name}": output}, "two outputs"),
    ]:
        assert cause in refused("judge", "v.h5", in_safetensors(tensors))
    np.savez("o.npz", **{name: raw(output)})
    assert "safetensors.numpy.save_file" in refused("judge", "v.h5", "o.npz")
    with h5py.File("o.h5", "w") as file:
        file[name] = output
    assert "as outputs/<vector id>" in refused("judge", "v.h5", "o.h5")
