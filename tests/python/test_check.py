"""Correct functions pass, options reach the core, and a check that tested nothing does not pass."""

import ast
import functools
import json
import pickle
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from gemms import SMALL, command, correct, failure_of, product

import gemmgate

FORMATS = ["e4m3", "e4m3fnuz", "mxfp4", "mxfp4-folded", "int4", "trellis2", "trellis3", "f16"]


@pytest.mark.parametrize("weights", FORMATS)
def test_reference_from_the_helpers_passes(weights):
    def reference(a, w, a_scale, w_scale, w_ref):
        assert (w_ref is not None) == weights.startswith("mxfp4")
        exact = product(a, w, a_scale, w_scale, weights, w_ref)
        return gemmgate.round_output(exact, "f16" if weights == "f16" else "bf16")

    result = gemmgate.check(reference, weights=weights, **SMALL)
    assert result.passed >= 7 and result.failed == result.skipped == 0
    assert str(result).splitlines()[-1].startswith("PASS")


def test_f32_output():
    def returned(a, w, a_scale, w_scale):
        return gemmgate.round_output(product(a, w, a_scale, w_scale), "f32")

    def written(a, w, a_scale, w_scale, out):
        out[:] = returned(a, w, a_scale, w_scale)

    def narrowed(a, w, a_scale, w_scale):
        return correct(a, w, a_scale, w_scale).astype(np.float32)

    for gemm in (returned, written):
        assert gemmgate.check(gemm, output="f32", **SMALL).passed >= 7
    assert "rounded to bf16 on its way to f32" in str(failure_of(narrowed, output="f32"))
    assert "declared as float32" in str(failure_of(correct, output="f32"))


def test_fragment_layout():
    def gemm(a, w, a_scale, w_scale):
        rows = w.reshape(len(w) // 16, -1, 16, 4).transpose(0, 2, 1, 3).reshape(w.shape)
        return gemmgate.round_output(product(a, rows, a_scale, w_scale, "mxfp4"))

    gemmgate.check(gemm, weights="mxfp4", layout="fragment", **SMALL)
    failure_of(gemm, weights="mxfp4")


class Module:
    def __call__(self, *operands, **keywords):
        return self.forward(*operands, **keywords)

    def forward(self, a, a_scale, w, w_scale):
        return correct(a, w, a_scale, w_scale)


def into(a, w, a_scale, w_scale, unused=None, *, out=None):
    assert unused is None
    out[:] = correct(a, w, a_scale, w_scale)
    return "a handle"


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, sx, sy: correct(x, y, sx, sy),
        lambda x, a_scale, y, sy: correct(x, y, a_scale, sy),
        lambda *, w_scale, a_scale, w, a: correct(a, w, a_scale, w_scale),
        lambda *operands: np.asfortranarray(correct(*operands)),
        lambda out, *operands: np.copyto(out, correct(*operands)),
        functools.partial(lambda a, w, sa, sw, gemm: gemm(a, w, sa, sw), gemm=correct),
        lambda a, w, sa, sw, gemm=correct, *rest: gemm(a, w, sa, sw, *rest),
        lambda *operands, out: np.copyto(out, correct(*operands)),
        Module(),
        into,
    ],
)
def test_signatures(function):
    assert gemmgate.check(function, patterns="wide", **SMALL).passed == 1


def test_declarations_shape_the_cases():
    seen = set()

    def gemm(a, w, a_scale, w_scale):
        seen.add((len(a), *w.shape))
        return correct(a, w, a_scale, w_scale)

    declared = {"m_range": (2, 40), "m_switches": [20], "n_multiple": 8, "k_multiple": 32}
    declared |= {"k_range": (64, 256), "tile": (8, 16, 32), "patterns": "wide"}
    result = gemmgate.check(gemm, **declared)
    assert all(2 <= m <= 40 and n % 8 == k % 32 == 0 and 64 <= k <= 256 for m, n, k in seen)
    assert {2, 7, 8, 9, 19, 20, 21, 40} <= {m for m, _, _ in seen}
    listed = [(case.vector, case.m) for case in gemmgate.cases(**declared)]
    assert listed == [(case.vector, case.m) for case in result.cases]


def test_opt_in_pattern_needs_no_shape():
    result = gemmgate.check(correct, patterns="nan", m=9)
    assert result.passed == 1 and "-nan-" in result.cases[0].vector


@pytest.mark.parametrize("case", gemmgate.cases(shapes=[(4, 8, 32)], patterns="ties", m=[1, 4]))
def test_one_case(case, request):
    assert request.node.name == f"test_one_case[e4m3-ties-4x8x32-m{case.m}]"
    assert [each.m for each in gemmgate.check(correct, case).cases] == [case.m]
    with pytest.raises(gemmgate.GateFailure):
        gemmgate.check(lambda *operands: -correct(*operands), case)
    with pytest.raises(TypeError, match="give accumulator to cases"):
        gemmgate.check(correct, case, accumulator="narrow")


def declining(a, w, a_scale, w_scale):
    if len(a) > 4:
        raise gemmgate.Decline("decode only")
    return correct(a, w, a_scale, w_scale)


def test_declined_cases_are_counted_and_never_pass_alone():
    result = gemmgate.check(declining, shapes="9x32x256", patterns="dense", m=[4, 9])
    assert (result.passed, result.skipped) == (1, 1)
    assert "declined: decode only" in str(result)
    with pytest.raises(gemmgate.NotTested, match="no case ran: declined: decode only") as caught:
        gemmgate.check(declining, **SMALL)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_rows_that_no_vector_has():
    with pytest.raises(gemmgate.NotTested, match="only 9 rows"):
        gemmgate.check(correct, shapes="9x32x256", m=10)
    with pytest.raises(gemmgate.Error, match="only 9 rows"):
        gemmgate.cases(shapes="9x32x256", m=10)


def test_files_are_shared_with_the_command(tmp_path):
    file, report = tmp_path / "vectors.h5", tmp_path / "report"
    made = command("generate", "--shape", "9x32x256", "--weights", "e4m3", "-o", file)
    assert made.returncode == 0, made.stderr
    result = gemmgate.check(correct, vectors=file, m=9, report=report, name="mine")
    assert result.cases == gemmgate.check(correct, **SMALL).cases
    assert result.data == json.loads((report / "results.json").read_text())
    assert (report / "junit.xml").exists() and (report / "index.html").exists()
    merged = command("report", report)
    assert merged.returncode == 0 and "mine" in merged.stdout

    with pytest.raises(gemmgate.NotTested):
        gemmgate.check(correct, vectors=file, weights="int4")
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(gemmgate.Error, match="vectors.h5"):
        gemmgate.check(correct, vectors=file)
    assert command("gate", file).returncode == 2


def test_a_report_folder_never_keeps_an_older_verdict(tmp_path):
    gemmgate.check(correct, report=tmp_path, **SMALL)
    with pytest.raises(gemmgate.Error):
        gemmgate.check(correct, report=tmp_path, vectors="absent.h5")
    assert "cannot read absent.h5" in (tmp_path / "junit.xml").read_text()


def test_each_case_has_a_report_folder_of_its_own(tmp_path):
    cases = gemmgate.cases(**SMALL)[:2]
    for case in cases:
        gemmgate.check(correct, case, report=tmp_path)
    assert {file.parent.name for file in tmp_path.glob("*/junit.xml")} == {c.id for c in cases}


@pytest.mark.parametrize("after", [0, 15])
def test_ctrl_c_stops_at_once_and_keeps_the_results(after, tmp_path):
    calls = []

    def interrupted(*operands):
        calls.append(None)
        if len(calls) > after:
            signal.raise_signal(signal.SIGINT)
        return correct(*operands)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            gemmgate.check(interrupted, report=tmp_path, **SMALL)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(calls) == after + 1
    if after:
        assert re.search("interrupted after [1-8] of 9", (tmp_path / "junit.xml").read_text())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "int5"}, "unknown weight format 'int5'"),
        ({"accumulator": "f64"}, "known: f32"),
        ({"shapes": "9x32"}, "9x32"),
        ({"shapes": (9, 32, 256)}, r"shapes: 9 is not \(M, N, K\)"),
        ({"shapes": "9x32x100", "k_multiple": 64}, "K = 100 is not a multiple of 64"),
        ({"patterns": []}, "patterns: it is empty"),
        ({"patterns": "sparse"}, "unknown pattern"),
        ({"m": 0}, "m = 0"),
        ({"m": 1.5}, "m: 1.5 is not a whole number"),
        ({"seed": -1}, "seed: -1"),
        ({"m_range": (9, 3)}, "accepts no M"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"repeatable": "no"}, "repeatable: 'no' is not True or False"),
        ({"select": "none*"}, "no vector matches"),
        ({"vectors": "absent.h5"}, "absent.h5"),
        ({"arrays": "jax"}, "unknown arrays"),
        ({"arrays": "numpy", "device": "cuda"}, "NumPy has no device"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gemmgate.Error, match=message):
        gemmgate.check(correct, **options)


def test_bad_calls():
    with pytest.raises(TypeError, match="unknown keyword 'weight'"):
        gemmgate.check(correct, weight="int4")
    with pytest.raises(gemmgate.Error, match="parameter 'alpha'"):
        gemmgate.check(lambda a, w, a_scale, w_scale, alpha: None)
    with pytest.raises(gemmgate.Error, match="cannot be called"):
        gemmgate.check("gemm")


def test_helpers():
    w, scales = np.full((1, 16), 0x76543210, np.uint32), np.float16([[-0.5]])
    assert gemmgate.decode_weights(w, scales, "int4")[0, :3].tolist() == [4, 3.5, 3]
    with pytest.raises(gemmgate.Error, match="w_scale does not fit int4"):
        gemmgate.decode_weights(w, scales.astype(np.float32), "int4")
    with pytest.raises(gemmgate.Error, match="w does not fit e4m3"):
        gemmgate.decode_weights(w, np.float32([1]), "e4m3")
    # Through float32, the second would become a tie and round down.
    rounded = gemmgate.round_output([1 + 2**-8, 1 + 2**-8 + 2**-40])
    assert rounded.view(np.uint16).tolist() == [0x3F80, 0x3F81]


def test_stub_has_the_names_of_the_module():
    def names(body):
        for node in body:
            target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", 0)
            yield getattr(target, "id", getattr(node, "name", "_"))

    def public(all_names):
        return {name for name in all_names if not name.startswith("_")}

    stub = ast.parse(Path(gemmgate.__file__).with_name("_core.pyi").read_text()).body
    assert public(names(stub)) == public(vars(gemmgate._core))
    for node in stub:
        if isinstance(node, ast.ClassDef):
            assert public(names(node.body)) == public(vars(getattr(gemmgate._core, node.name)))


def test_cases_that_zeros_would_pass_are_green_only_beside_others():
    def zeros(a, w, a_scale, w_scale):
        return gemmgate.round_output(0 * product(a, w, a_scale, w_scale))

    with pytest.raises(gemmgate.NotTested, match="tests its values"):
        gemmgate.check(zeros, patterns="order", **SMALL)
    (alone,) = gemmgate.cases(patterns="order", **SMALL)
    with pytest.raises(gemmgate.NotTested):
        gemmgate.check(zeros, alone)
    for case in gemmgate.cases(patterns=["order", "dense"], **SMALL):
        assert gemmgate.check(correct, case).passed == 1

    def zeros_at_long_k(a, w, a_scale, w_scale):
        if a.shape[1] < 1024:
            raise gemmgate.Decline("short")
        return zeros(a, w, a_scale, w_scale)

    shapes = ["4x8x64", "4x8x4096"]
    for case in gemmgate.cases(shapes=shapes, patterns="normal", m=4, accumulator="narrow"):
        with pytest.raises(gemmgate.NotTested):
            gemmgate.check(zeros_at_long_k, case)


def test_the_architecture_chooses_the_rules():
    def flushing(a, w, a_scale, w_scale):
        weights = gemmgate.decode_weights(w, w_scale, "f16")
        weights[np.abs(w) < 2.0**-14] = 0
        return gemmgate.round_output(gemmgate.decode_activations(a, a_scale) @ weights.T, "f16")

    result = gemmgate.check(flushing, weights="f16", arch="gfx90a:xnack-", **SMALL)
    assert "gfx90a is judged by the rules of CDNA2" in str(result)
    assert "exact vector" in str(failure_of(flushing, weights="f16", arch="gfx942"))
    with pytest.raises(gemmgate.Error, match="unknown architecture 'mi300'"):
        gemmgate.check(correct, arch="mi300", **SMALL)
