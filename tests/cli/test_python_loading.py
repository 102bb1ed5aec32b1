"""How a Python plug-in is found and imported, and which modules count as its code."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from program import BUILD, PROGRAM, refused, results, run
from python_plugins import GOOD, MARKS, PACKAGE, SMALL, write_plugin

pytestmark = MARKS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import missing", "ModuleNotFoundError: No module named 'missing'"),
        ("def broken(:", "SyntaxError"),
        (GOOD + "sys.exit(0)", "SystemExit"),
        ("gemmgate.kernel(correct)", "a kernel needs a name"),
        ("gemmgate.kernel('x', wieghts='int4')", "unknown keyword 'wieghts'"),
        ("gemmgate.kernel('x', strict=True)", "for a plug-in, use --strict"),
        ("gemmgate.kernel('x', weights='int5')(correct)", "int5"),
        ("gemmgate.kernel('x', bias='f16')(correct)", "does not take bias"),
        (
            "gemmgate.kernel('x', experts='masked')(lambda a, w, a_scale, w_scale, topk_ids: 0)",
            "takes topk_ids, and the layout masked has only group_ends, row_counts",
        ),
        ("gemmgate.kernel('x', arrays='jax')", "unknown arrays 'jax'"),
        ("gemmgate.kernel('x', autotuner=correct)(correct)", "not a kernel under @triton.autotune"),
    ],
)
def test_a_file_that_fails_to_import_shows_its_traceback(source, message):
    write_plugin(source)
    *traceback, last = run("gate", "--kernels", "mine.py", status=2).splitlines()
    assert last.startswith("gemmgate: mine.py cannot be imported: ") and message in last
    frames = [line for line in traceback if line.startswith("  File ")]
    assert f'mine.py", line {len(Path("mine.py").read_text().splitlines())}' in frames[0]
    assert len(frames) == 1  # none of gemmgate's own


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "mine.py registers no kernel"),
        ("if __name__ == '__main__': " + GOOD, "mine.py registers no kernel"),
        (GOOD + GOOD, "two configurations named good"),
        (GOOD + "gemmgate.kernel('x', device='cuda')(correct)", "put them in two files"),
        ("os._exit(0)", "ends the process while it loads"),
        ("ctypes.string_at(8)", "crashes while it loads (Segmentation fault)"),
    ],
)
def test_a_file_that_is_no_plugin_is_refused(source, message):
    assert message in refused("list", write_plugin(source))


def test_a_plugin_in_the_place_of_vectors_is_told_where_it_goes():
    assert "write --kernels mine.py" in refused("gate", write_plugin(GOOD))


def test_what_is_only_for_hip_is_refused():
    write_plugin(GOOD)
    assert "mine.py is Python" in refused("build", "mine.py", "-o", "mine.so")
    assert "mine.py is Python" in refused("mutate", "mine.py")
    assert "mine.py is Python" in refused("gate", "--kernels", "mine.py", "--sanitize")


@pytest.mark.parametrize("name", ["my kernels.v2.py", "os.py", "MINE.PY", "sub/mine.py"])
def test_any_name_and_a_windows_editor_will_do(name):
    file = Path(write_plugin("# café\n", GOOD, path=name))
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "1 configuration" in run("list", name)


def test_the_interpreter_is_named_or_on_the_path(monkeypatch):
    write_plugin("assert sys.prefix == os.environ['WANTED']\n", GOOD)
    monkeypatch.setenv("WANTED", sys.prefix)
    monkeypatch.setenv("GEMMGATE_PYTHON", "./absent")
    assert "cannot run ./absent" in refused("list", "mine.py")
    monkeypatch.delenv("GEMMGATE_PYTHON")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert "good" in run("list", "mine.py")
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "name the interpreter in GEMMGATE_PYTHON" in refused("list", "mine.py")


def test_an_interpreter_without_numpy_is_told_to_install_it(monkeypatch):
    Path("bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    Path("bare").chmod(0o755)
    monkeypatch.setenv("GEMMGATE_PYTHON", "./bare")
    assert "pip install numpy ml_dtypes" in refused("list", write_plugin(GOOD))


def test_a_program_without_its_own_package_takes_the_interpreters(monkeypatch):
    for file in (PROGRAM, BUILD / "lib" / "gemmgate" / "start_worker.py"):
        copy = Path("prefix") / file.relative_to(BUILD)
        copy.parent.mkdir(parents=True)
        shutil.copy(file, copy)
    monkeypatch.setattr("program.PROGRAM", Path("prefix/bin/gemmgate").resolve())
    write_plugin(GOOD)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    assert "good" in run("list", "mine.py")

    Path("other/gemmgate").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", "other")
    Path("other/gemmgate/__init__.py").write_text("")
    assert "`pip install .`" in refused("list", "mine.py")
    Path("other/gemmgate/_core.py").write_text("version = '0.1.0'")
    assert "from another version than this program" in refused("list", "mine.py")


# The module decides in which order the kernel sums.
ORDERED = """
    {}
    @gemmgate.kernel("gemm", k_range=(1, 256))
    def gemm(a, w, a_scale, w_scale):
        {}
        total = np.zeros((len(a), len(w)), np.float32)
        for k in range(a.shape[1])[:: order.STEP]:
            total += np.outer(a[:, k].astype(np.float32), w[:, k].astype(np.float32))
        return gemmgate.round_output(np.float64(total) * a_scale[:, None] * w_scale)
"""
AT_THE_TOP = ORDERED.format("import order", "")
FEW = ["--vector", "*-order-*", "--m", 3]


def write_module(step, folder="."):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "order.py").write_text(f"STEP = {step}\n")


def test_an_audit_finds_a_reordered_sum_in_the_file_or_in_its_module():
    for folder, step in (("old", 1), ("new", -1)):
        write_module(step, folder)
        write_plugin(AT_THE_TOP, path=f"{folder}/mine.py")
    printed = run("audit", "old/mine.py", "new/mine.py", *FEW, status=1)
    assert "CHANGED" in printed and "same code" not in printed

    write_plugin(AT_THE_TOP.replace("order.STEP", "-order.STEP"), path="old/edited.py")
    assert "CHANGED" in run("audit", "old/mine.py", "old/edited.py", *FEW, status=1)


SUMS_SLOTS = """
    sizes = dict(m_range=(9, 9), n_range=(16, 16), k_range=(64, 64), top_k_range=(1, 3))
    @gemmgate.kernel("gemm", experts="topk", sums_slots=True, **sizes)
    def gemm(a, w, a_scale, w_scale, topk_ids):
        sums = np.float64(a) @ np.float64(w).transpose(0, 2, 1)
        sums *= a_scale[:, None] * w_scale[:, None]
        slots = [np.float32(sums[ids, range(len(a))]) for ids in topk_ids.T]
        return gemmgate.round_output(sum(slots[::{}]))
"""


def test_an_audit_finds_another_order_of_the_slots_or_warns_that_it_cannot():
    sides = [write_plugin(SUMS_SLOTS.format(step), path=f"{step + 1}.py") for step in (1, -1)]
    printed = run("audit", *sides, "--vector", "*order-*", status=1)
    assert "CHANGED" in printed and "no `slotorder` vector" not in printed
    assert "no `slotorder` vector" in run("audit", *sides, "--vector", "*-order-*")


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        (AT_THE_TOP, "."),
        (ORDERED.format("", "import order"), "."),
        (ORDERED.format("import runpy; order = type('', (), runpy.run_path('order.py'))", ""), "."),
        (ORDERED.format("sys.path.append('site-packages'); import order", ""), "site-packages"),
    ],
    ids=["at the top", "in the function", "by its path", "installed"],
)
def test_a_module_that_changed_under_the_old_side_is_refused(source, folder):
    write_module(1, folder)
    write_plugin(source, path="old.py")
    write_plugin(source, path="new.py")
    assert "order.py, so this audit cannot show" in run("audit", "old.py", "new.py", *FEW)
    write_module(-1, folder)
    assert "order.py, which has changed since old.py" in refused("audit", "old.py", "new.py", *FEW)


def test_results_have_the_users_modules_and_no_others():
    write_module(1)
    write_plugin(AT_THE_TOP, "import json, numpy.fft")
    gate = ["gate", "--kernels", "mine.py", *SMALL, "--vector", "*-order-*"]
    run(*gate, "--shard", "1/2", "--report", 1)
    libraries = results("1")["subject"]["libraries"]
    assert [each["path"] for each in libraries] == [os.path.realpath("order.py")]
    write_module(-1)
    run(*gate, "--shard", "2/2", "--report", 2)
    assert "another run" in refused("report", 1, 2)


def test_a_module_that_is_edited_during_a_run_stops_it():
    write_module(1)
    write_plugin("""
        import order
        @gemmgate.kernel("gemm")
        def gemm(a, w, a_scale, w_scale):
            with open("order.py", "a") as file:
                file.write("# edited")
            os.abort()
    """)
    run("gate", "--kernels", "mine.py", *SMALL, "--report", "report", status=2)
    assert "order.py changed during the run" in results("report")["stopped"]
