"""judge and import, on the outputs of real GEMMs on an H200, and under each GPU's rules."""

import h5py
import numpy as np
import pytest
from program import DATA, SAMPLE, refused, results, run

ACCUMULATORS = {
    "f16_inputs_f32_accum": "f32",
    "f32_simt": "f32",
    "triton_bm16": "f32",
    "scaled_mm": "promoted",
    "triton_bm64_promote32": "promoted",
    "scaled_mm_fast_accum": "narrow",
    "triton_bm64": "narrow",
}


def imported(inputs):
    """Makes v.h5 from a set of measured inputs, and returns its id and the measured outputs."""
    with h5py.File(DATA / "h200_outputs.h5") as measured, h5py.File("in.h5", "w") as operands:
        group = measured[inputs]
        for name in ("a", "a_scale", "w"):
            operands[name] = group[name][:]
        operands["w_scale"] = np.ones(len(group["w"]), np.float32)
        outputs = {name: words[:] for name, words in group["c"].items()}
        exact = group["exact_sum"][:] * group["a_scale"][:].astype(np.float64)[:, None]
    run("import", "in.h5", "--weights", "e4m3", "-o", "v.h5")
    with h5py.File("v.h5") as vectors:
        ((name, vector),) = vectors["vectors"].items()
        assert np.array_equal(vector["expected"], exact)
    return name, outputs


def write_outputs(**by_vector):
    with h5py.File("o.h5", "w") as file:
        for name, words in by_vector.items():
            file[f"outputs/{name}"] = words


@pytest.mark.parametrize("inputs", ["int1", "normal", "outliers", "positive"])
def test_real_outputs_pass_under_their_true_accumulator(inputs):
    name, outputs = imported(inputs)
    assert outputs.keys() == ACCUMULATORS.keys()
    for gemm, words in outputs.items():
        write_outputs(**{name: words})
        # At this K, the bound of a narrow accumulator would let zeros through as well.
        no_evidence = ACCUMULATORS[gemm] == "narrow" and inputs != "int1"
        options = ["--accumulator", ACCUMULATORS[gemm], "--report", "r"]
        run("judge", "v.h5", "o.h5", *options, status=2 if no_evidence else 0)
        (case,) = results("r")["results"]
        assert (case["verdict"], case["rule"]) == ("pass", "exact" if inputs == "int1" else "bound")


@pytest.mark.parametrize("inputs", ["normal", "positive"])
@pytest.mark.parametrize("gemm", ["scaled_mm_fast_accum", "triton_bm64"])
def test_narrow_outputs_fail_when_they_claim_f32(inputs, gemm):
    name, outputs = imported(inputs)
    write_outputs(**{name: outputs[gemm]})
    assert "look like a narrower accumulator" in run("judge", "v.h5", "o.h5", status=1)


def test_fewer_rows_are_judged_and_other_mismatches_refused():
    name, outputs = imported("int1")
    words = outputs["f32_simt"]
    write_outputs(**{name: words[:3]})
    text = run("judge", "v.h5", "o.h5")
    assert "1 passed" in text and "the other rows are untested" in text
    write_outputs(**{name: words.view(np.float16)})
    assert "add --output bf16" in refused("judge", "v.h5", "o.h5")
    write_outputs(**{name: words})
    assert "bf16, not f16" in run("judge", "v.h5", "o.h5", "--output", "f16", status=1)
    for wrong, cause in [
        ({"other": words}, "is missing"),
        ({name: words, "other": words}, "belongs to no vector"),
        ({name: words[:0]}, "1 to 32 rows"),
        ({name: words[:, 1:]}, "32 columns"),
        ({name: words.astype(np.float32)}, "bf16 cannot hold its value"),
    ]:
        write_outputs(**wrong)
        assert cause in refused("judge", "v.h5", "o.h5")


def test_the_architecture_chooses_the_rules():
    with h5py.File("in.h5", "w") as operands:
        operands["a"] = np.float16([[3, -3], [1, 2]])
        operands["w"] = np.float16([[1, 1]])
    run("import", "in.h5", "--weights", "f16:scale=none", "-o", "v.h5")
    with h5py.File("v.h5") as vectors:
        (name,) = vectors["vectors"]
    judge = ["judge", "v.h5", "o.h5", "--output", "f32"]
    write_outputs(**{name: np.float32([[-(2.0**-23)], [3]])})  # RDNA3's 3 - 3
    assert "rules of RDNA3" in run(*judge, "--arch", "gfx1100", "--report", "r")
    assert results("r")["subject"]["architecture"] == "gfx1100"
    run(*judge, status=1)
    assert "--arch gfx942" in run(*judge, "--arch", "gfx942:xnack-", status=1)
    write_outputs(**{name: np.float32([[-(2.0**-10)], [3]])})
    run(*judge, "--arch", "gfx1100", status=1)
    assert "unknown architecture 'gfx11' (known: " in refused(*judge, "--arch", "gfx11")


@pytest.mark.parametrize("modelled", [False, True])
def test_a_gate_records_the_architecture_of_its_device(monkeypatch, modelled):
    monkeypatch.delenv("HIPEMU_ARITHMETIC", raising=False)
    if modelled:
        monkeypatch.setenv("HIPEMU_ARITHMETIC", "modelled")
    run("gate", "--kernels", SAMPLE, "--filter", "good/declines", "--report", "r")
    subject = results("r")["subject"]
    assert (subject["architecture"], subject["hardware_arithmetic"]) == ("gfx1201", modelled)
