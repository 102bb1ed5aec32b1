"""An audit of plug-ins whose code lies partly in a shared library."""

import shutil
import subprocess
from pathlib import Path

import pytest
from program import ROOT, refused, run

# The library decides in which order the kernel sums.
LINKED = """extern "C" bool backwards();
GEMMGATE_KERNELS { add("gemm", [](const Call& call) { launch(call, {backwards()}); }); }
"""
LOADED_LATE = """#include <dlfcn.h>
GEMMGATE_KERNELS {
  add("gemm", [](const Call& call) {
    void* backwards = dlsym(dlopen("./libsum.so", RTLD_NOW), "backwards");
    launch(call, {reinterpret_cast<bool (*)()>(backwards)()});
  });
}
"""


def build_library(backwards, folder="."):
    Path("sum.cpp").write_text(f'extern "C" bool backwards() {{ return {int(backwards)}; }}')
    subprocess.run(["c++", "-shared", "-fPIC", "sum.cpp", "-o", f"{folder}/libsum.so"], check=True)


def build_plugin(glue, output, *flags):
    source = (ROOT / "tests/cli/sample.hip").read_text()
    Path("gate.hip").write_text(source[: source.index("GEMMGATE_KERNELS")] + glue)
    run("build", "gate.hip", "--backend", "cpu", "-o", output, "--", *flags)


@pytest.fixture
def old():
    build_library(backwards=False)
    build_plugin(LINKED, "old.so", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN")


def test_a_library_that_changed_under_the_old_side_is_refused(old):
    run("gate", "--kernels", "old.so", "--report", "before")
    build_library(backwards=True)
    build_plugin(LINKED, "new.so", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN")
    Path("old.so").touch()
    for new in ("new.so", "old.so"):
        assert "libsum.so, which has changed since old.so" in refused("audit", "old.so", new)
    assert "same binary" not in run("audit", "before", "old.so", status=1)


def test_a_library_that_was_only_built_again_passes(old):
    shutil.copy("old.so", "new.so")
    build_library(backwards=False)
    assert "cannot show a change in it" in run("audit", "old.so", "new.so")


def test_sides_with_a_library_each_are_compared(old):
    Path("new").mkdir()
    shutil.copy("old.so", "new/same.so")
    build_library(backwards=True, folder="new")
    assert "CHANGED" in run("audit", "old.so", "new/same.so", status=1)


def test_neither_side_may_load_a_library_that_is_not_its_own(old, monkeypatch):
    Path("new").mkdir()
    build_library(backwards=True, folder="new")
    build_plugin(LINKED, "new/new.so", "-Lnew", "-lsum", "-Wl,-rpath,$ORIGIN")
    with monkeypatch.context() as shell:
        shell.setenv("LD_LIBRARY_PATH", str(Path.cwd()))
        assert "the new side loads the old side's" in refused("audit", "old.so", "new/new.so")
    # The old side's library becomes a later version, and another build of the new code.
    Path("libsum.so.2").write_bytes(Path("new/libsum.so").read_bytes() + b"other")
    Path("libsum.so").unlink()
    Path("libsum.so").symlink_to("libsum.so.2")
    Path("old.so").touch()
    assert "has changed since old.so" in refused("audit", "old.so", "new/new.so")


def test_a_library_that_the_launcher_loads_goes_by_its_age():
    build_library(backwards=False)
    build_plugin(LOADED_LATE, "old.so")
    run("audit", "old.so", "old.so")
    build_library(backwards=True)
    assert "libsum.so" in refused("audit", "old.so", "old.so")


def test_shards_that_ran_other_libraries_do_not_merge(old):
    run("gate", "--kernels", "old.so", "--shard", "1/2", "--report", "1")
    build_library(backwards=True)
    run("gate", "--kernels", "old.so", "--shard", "2/2", "--report", "2")
    assert "another run" in refused("report", "1", "2")
