"""Each config of an autotuner as a configuration. The last test needs PyTorch and Triton."""

from importlib.util import find_spec

import pytest
from program import results, run
from python_plugins import MARKS, SMALL, cases, failures, write_plugin

pytestmark = MARKS

# As much of Triton's tuner as gemmgate uses. Left alone, it always takes its first config.
TUNER = """
    class OutOfResources(Exception): ...

    class Config:
        pre_hook = None
        def __init__(self, **kwargs):
            self.kwargs = kwargs
        def all_kwargs(self):
            return self.kwargs | {"num_warps": 4, "num_ctas": 1}

    class Tuner:
        arg_names = ["a", "w", "a_scale", "w_scale"]
        early_config_prune = None
        configs = [Config(BK=64), Config(BK=96), Config(BK=64), Config(BK=512)]
        def run(self, a, w, a_scale, w_scale):
            step = self.configs[0].kwargs["BK"]
            if step == 512:
                raise OutOfResources
            end = a.shape[1] // step * step
            return correct(a[:, :end], w[:, :end], a_scale, w_scale)

    tuner = Tuner()

    def gemm(a, w, a_scale, w_scale):
        return tuner.run(a, w, a_scale, w_scale)
"""


def verdicts(*parts, status):
    write_plugin(TUNER, *parts)
    run("gate", "--kernels", "mine.py", *SMALL, "--report", "report", status=status)
    return {(case["kernel"], case["verdict"]) for case in cases()}


def test_a_wrong_config_fails_although_the_tuner_does_not_pick_it():
    assert verdicts(
        "gemmgate.kernel('each', autotuner=tuner, tile=(16, 16, 'BK'))(gemm)\n",
        "gemmgate.kernel('tuned')(gemm)",
        status=2,  # The config that does not fit is NOT TESTED.
    ) == {
        ("each/BK=64,warps=4", "pass"),
        ("each/BK=96,warps=4", "fail"),
        ("each/BK=512,warps=4", "skip"),
        ("tuned", "pass"),
    }
    declared = results("report")["subject"]["configurations"]
    assert [each["k"]["tile"] for each in declared] == [64, 96, 512, 0]


def test_a_config_that_is_pruned_is_not_tested():
    assert ("each/BK=96,warps=4", "skip") in verdicts(
        """
        tuner.early_config_prune = lambda configs, named: [
            each for each in configs if named["a"].shape[1] % each.kwargs["BK"] == 0
        ]
        gemmgate.kernel("each", autotuner=tuner)(gemm)
        """,
        status=2,
    )
    assert "each/BK=96,warps=4" in results("report")["summary"]["tested_too_little"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("gemm = correct", "it did not launch its autotuner"),
        ("tuner.early_config_prune = lambda *_: [Config(BK=8)]", "the tuner does not list"),
    ],
)
def test_no_config_passes_for_code_that_did_not_run(source, reason):
    found = verdicts(source, "\ngemmgate.kernel('each', autotuner=tuner)(gemm)", status=1)
    assert {verdict for _, verdict in found} == {"fail"}
    assert all(reason in case["reason"] for case in failures())


def test_a_size_must_be_in_the_config():
    write_plugin(TUNER, "gemmgate.kernel('each', autotuner=tuner, splits='SPLIT')(gemm)")
    assert "splits: a config has no 'SPLIT', only BK" in run("list", "mine.py", status=2)


# It forgets K's remainder, which only the second config has.
TRITON = """
    import torch, triton, triton.language as tl

    @triton.heuristics({"BM": lambda arguments: 16})
    @triton.autotune([triton.Config({"BN": 32, "BK": each}) for each in (64, 512)], key=["n", "k"])
    @triton.jit
    def gemm_kernel(a, w, out, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
        rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
        columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
        total = tl.zeros((BM, BN), tl.float32)
        for first in range(0, k - BK + 1, BK):
            along = first + tl.arange(0, BK)
            left = tl.load(a + rows * k + along[None, :], mask=rows < m, other=0.0)
            right = tl.load(w + columns * k + along[:, None], mask=columns < n, other=0.0)
            total = tl.dot(left, right, total)
        tl.store(out + rows * n + columns, total.to(tl.float16), mask=(rows < m) & (columns < n))

    @gemmgate.kernel(
        "f16", arrays="torch", weights="f16", autotuner=gemm_kernel, tile=(16, "BN", "BK")
    )
    def gemm(a, w, out):
        (m, k), n = a.shape, len(w)
        grid = lambda meta: (triton.cdiv(m, 16), triton.cdiv(n, meta["BN"]))
        gemm_kernel[grid](a, w, out, m, n, k)
"""


@pytest.mark.skipif(not (find_spec("torch") and find_spec("triton")), reason="it needs Triton")
def test_tritons_own_tuner_in_its_interpreter(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    run("gate", "--kernels", write_plugin(TRITON), *SMALL, "--report", "report", status=1)
    assert {(case["kernel"], case["verdict"]) for case in cases()} == {
        ("f16/BN=32,BK=64,warps=4,stages=3", "pass"),
        ("f16/BN=32,BK=512,warps=4,stages=3", "fail"),
    }
    assert results("report")["subject"]["libraries"] == []
    assert "Triton's interpreter" in results("report")["subject"]["device"]
    assert not any(case.get("hazards") for case in cases())
