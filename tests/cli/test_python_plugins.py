"""A Python file as a plug-in, under each command. These need only NumPy."""

import shlex
import subprocess
from pathlib import Path

import pytest
from processes import assert_ends, child_pid
from program import PROGRAM, ROOT, refused, results, run
from python_plugins import GOOD, MARKS, SMALL, cases, failures, write_plugin

pytestmark = MARKS
EXAMPLE = ROOT / "examples" / "python" / "numpy_plugin.py"

SHORT = """
    @gemmgate.kernel("short")
    def short(a, w, a_scale, w_scale):
        return correct(a[:, :128], w[:, :128], a_scale, w_scale)
"""


def gate(*arguments, status=0):
    return run("gate", "--kernels", "mine.py", "--report", "report", *arguments, status=status)


def test_the_example_is_listed_gated_and_audited():
    listed = run("list", EXAMPLE)
    assert "block128/split2" in listed and "16x128x128" in listed
    assert "2 configurations in numpy_plugin.py (numpy) on the CPU" in listed
    run("gate", "--kernels", EXAMPLE, "--report", "report")
    assert {case["kernel"] for case in cases()} == {"block128/whole", "block128/split2"}
    assert "numpy" in results("report")["subject"]["compiler"]
    pair = run("audit", EXAMPLE, "--pair", "block128/whole", "block128/split2", status=1)
    assert "CHANGED" in pair


@pytest.mark.parametrize(
    ("accident", "check", "reason"),
    [
        ("ctypes.string_at(8)", "crash", "Segmentation fault"),
        ("time.sleep(1000)", "timeout", "no result after 3 seconds"),
        ("while True: pass", "timeout", "no result after 3 seconds"),
        ("sys.exit(0)", "crash", "exit status 0"),
        ("raise KeyError('no tile')", "launcher", "KeyError: 'no tile' (mine.py:"),
    ],
)
def test_an_accident_costs_one_case(accident, check, reason):
    write_plugin(
        f"""
        @gemmgate.kernel("unlucky")
        def unlucky(a, w, a_scale, w_scale):
            if len(a) == 5:
                {accident}
            return correct(a, w, a_scale, w_scale)
        """,
        GOOD,
    )
    gate("--shape", "9x32x256", "--vector", "*-dense-*", "--m", "4..6", "--timeout", 3, status=1)
    (failed,) = failures()
    assert (failed["kernel"], failed["m"], failed["check"]) == ("unlucky", 5, check)
    assert reason in failed["reason"]
    assert [case["verdict"] for case in cases()].count("pass") == 5


def test_a_failure_is_diagnosed_repeated_and_shrunk():
    write_plugin(SHORT, GOOD)
    printed = gate(*SMALL, status=1)
    assert "k = 128..255 is missing from the sum" in printed
    assert {case["kernel"] for case in failures()} == {"short"}
    repeat = shlex.split(failures()[0]["repeat"])
    assert "FAIL  short" in run(*repeat[1:], status=1)

    run("generate", "--for", "mine.py", "--pattern", "normal", "-o", "v.h5")
    assert "PASS" in gate("v.h5", "--filter", "good", "--m", 9)
    run("generate", "--shape", "1x8x256", "--weights", "e4m3", "--pattern", "normal", "-o", "v.h5")
    assert "shrank 1x8x256 to" in run("shrink", "v.h5", "--kernels", "mine.py")
    run("gate", "repro.h5", "--kernels", "mine.py", "--filter", "short", status=1)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("out[:] = correct(a, w, a_scale, w_scale); w_scale[0] = 0", "input-written"),
        ("out[1:] = correct(a, w, a_scale, w_scale)[1:]", "never written"),
        (
            "out[:] = correct(a, kept.setdefault(w.ctypes.data, w.copy()), a_scale, w_scale)",
            "keeps",
        ),
        (
            "out[:] = correct(a, w, a_scale, w_scale) if np.isnan(out).all() else out",
            "dirty-output",
        ),
        (
            "out[:] = correct(a, w, a_scale, w_scale); ctypes.string_at(w.ctypes.data, 9000)",
            "read-past-end",
        ),
    ],
)
def test_the_conditions_of_a_plugin_apply(body, cause):
    write_plugin(f"""
        kept = {{}}
        @gemmgate.kernel("faulty")
        def faulty(a, w, a_scale, w_scale, out):
            {body}
    """)
    gate(*SMALL, status=1)
    assert cause in str(failures())


def test_configurations_of_many_kinds_share_a_file():
    write_plugin("""
        def declare(name, weights, activations, output, **more):
            @gemmgate.kernel(name, weights=weights, activations=activations, output=output, **more)
            def gemm(a, w, a_scale, w_scale, out, bias=0, w_zero=None):
                zeros = {} if w_zero is None else {"w_zero": w_zero}
                left = gemmgate.decode_activations(a, a_scale, activations)
                right = gemmgate.decode_weights(w, w_scale, weights, **zeros)
                out[:] = gemmgate.round_output(left @ right.T + np.float64(bias), output)

        for output in ("bf16", "f16", "f32"):
            declare(output, "e4m3", "e4m3", output)
        declare("strided", "e4m3", "e4m3", "bf16", stride_multiple=16, weight_strides=16)
        declare("zeros", "u4:scale=f16:block=1x128:zero=block", "f16", "f16", bias="f16")
    """)
    gate(*SMALL)
    passed = {case["kernel"] for case in cases() if case["verdict"] == "pass"}
    assert passed == {"bf16", "f16", "f32", "strided", "zeros"}


def test_advice_has_the_keywords_of_python_and_the_flags_of_the_command():
    write_plugin("""
        @gemmgate.kernel("mine")
        def gemm(a, w, a_scale, w_scale):
            if len(a) == 0:
                os.abort()
            return correct(a, w, a_scale, w_scale)
    """)
    assert "m_range=(0, ...) or --strict makes this a failure" in gate(*SMALL)
    gate(*SMALL, "--strict", status=1)


def test_shards_merge_and_known_failures_are_excused():
    write_plugin(SHORT, GOOD)
    Path("known.toml").write_text(
        '[[failure]]\nkernel = "short"\nreason = "it is short"\nexpires = 2999-01-01'
    )
    arguments = ["--kernels", "mine.py", *SMALL, "--known-failures", "known.toml"]
    run("gate", *arguments, "--report", "whole")
    for shard in (1, 2):
        run("gate", *arguments, "--shard", f"{shard}/2", "--report", shard)
    run("report", 1, 2, "--report", "merged")
    assert results("merged")["summary"]["known"] == results("whole")["summary"]["known"] == 2
    assert {case["id"] for case in cases("merged")} == {case["id"] for case in cases("whole")}


def test_bench_ranks_the_right_ones():
    slow = """
        @gemmgate.kernel("slow")
        def slow(a, w, a_scale, w_scale, out):
            out[:] = correct(a, w, a_scale, w_scale)
            if w.shape == (8, 200):
                time.sleep(0.1)
    """
    write_plugin(slow, SHORT, GOOD)
    arguments = ["--shape", "3x8x200", "--rounds", 3, "--report", "report"]
    assert "these are CPU times" in run("bench", "--kernels", "mine.py", *arguments, status=1)
    rows = results("report")["bench"]["rows"]
    assert [row["kernel"] for row in rows] == ["good", "slow", "short"]
    assert rows[1]["timing"]["microseconds"] >= 1e5 and rows[2]["rank"] == "failed"


def test_an_audit_compares_the_row_of_every_slot():
    write_plugin("""
        def routed(a, w, a_scale, w_scale, topk_ids):
            parts = np.stack([correct(a, w[e], a_scale, w_scale[e]) for e in range(len(w))])
            return parts[topk_ids, np.arange(len(a))[:, None]].reshape(-1, w.shape[1])

        def last_in_f32(a, w, a_scale, w_scale, topk_ids):
            out, expert = routed(a, w, a_scale, w_scale, topk_ids), topk_ids[-1, -1]
            sums = np.cumsum(a[-1].astype(np.float32) * w[expert].astype(np.float32), axis=1)
            out[-1] = sums[:, -1] * a_scale[-1] * w_scale[expert]
            return out

        sizes = {"m_range": (9, 9), "n_range": (32, 32), "k_range": (256, 256)}
        for gemm in (routed, last_in_f32):
            gemmgate.kernel(gemm.__name__, experts="topk", top_k_range=(2, 2), **sizes)(gemm)
    """)
    pair = run("audit", "mine.py", "--pair", "routed", "last_in_f32", status=1)
    assert "still correct" in pair and "row 17" in pair


def test_our_own_folders_are_not_packages():
    write_plugin("assert not any(entry.endswith('lib/gemmgate') for entry in sys.path)\n", GOOD)
    assert "good" in run("list", "mine.py")


def test_a_cpu_is_no_gpu():
    write_plugin(GOOD)
    assert "runs on the CPU, not on a GPU" in refused("gate", "--kernels=mine.py", "--require-gpu")
    gate(*SMALL)
    assert "not recorded on a GPU" in refused("audit", "report", "report", "--require-gpu")


def test_a_kernel_without_its_device_is_listed_and_not_gated():
    write_plugin("gemmgate.kernel('far', device='cuda:99')(correct)")
    assert "it cannot run here" in run("list", "mine.py")
    assert "mine.py cannot run here" in refused("gate", "--kernels", "mine.py")


def test_a_worker_ends_with_the_program():
    write_plugin("""
        @gemmgate.kernel("stuck")
        def stuck(a, w, a_scale, w_scale):
            with open("child.pid", "w") as file:
                print(os.getpid(), file=file)
            while True:
                pass
    """)
    with subprocess.Popen([PROGRAM, "gate", "--kernels", "mine.py", *SMALL]) as program:
        worker = child_pid()
        program.kill()
    assert_ends(worker)


# It stands in for a GPU's graphs. A replay repeats what the function gave to `enqueue`.
GRAPHS = """
    from gemmgate._arrays import NumpyArrays
    recording = None

    def enqueue(work):
        work() if recording is None else recording.append(work)

    def capture(self, call):
        global recording
        graph = recording = []
        call()
        recording = None
        return lambda: [work() for work in graph]

    NumpyArrays.has_graphs, NumpyArrays.capture = True, capture

    @gemmgate.kernel("captured")
    def captured(a, w, a_scale, w_scale):
        out = np.empty((len(a), len(w)), np.uint16)
        enqueue(lambda: np.copyto(out, correct(a, w, a_scale, w_scale).view(np.uint16)))
        return out

    @gemmgate.kernel("refuses")
    def refuses(a, w, a_scale, w_scale):
        if recording is not None:
            raise RuntimeError("it waits for the device")
        return correct(a, w, a_scale, w_scale)

    gemmgate.kernel("escapes")(correct)

    @gemmgate.kernel("escapes-into-out")
    def escapes(a, w, a_scale, w_scale, out):
        out[:] = correct(a, w, a_scale, w_scale)

    @gemmgate.kernel("reads-on-the-host")
    def reads_on_the_host(a, w, a_scale, w_scale, out):
        seen = a.copy()
        enqueue(lambda: np.copyto(out, correct(seen, w, a_scale, w_scale)))
"""


def test_a_replay_has_only_what_was_captured():
    write_plugin(GRAPHS)
    gate(*SMALL, status=1)
    causes = {(case["kernel"], case["cause"]) for case in failures()}
    faulty = ("escapes", "escapes-into-out", "reads-on-the-host")
    assert causes == {(name, "graph-replay") for name in faulty}
    notes = [case.get("note", "") for case in cases() if case["kernel"] == "refuses"]
    assert any("cannot be captured in a graph: it raised RuntimeError" in note for note in notes)
