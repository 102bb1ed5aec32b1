"""`gemmgate build`: its target, its inputs, and being stopped."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from processes import assert_ends, child_pid
from program import BUILD, PROGRAM, ROOT, refused, run


@pytest.fixture(autouse=True)
def source(in_empty_folder, monkeypatch):
    monkeypatch.delenv("GEMMGATE_ARCH", raising=False)
    Path("a.hip").write_text("int answer = 42;\n")


def use_compiler(script, monkeypatch):
    """Makes a shell script the compiler of every back end."""
    compiler = Path("compiler").resolve()
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    for variable in ["GEMMGATE_CLANG", "GEMMGATE_NVCC", "GEMMGATE_HIPCC"]:
        monkeypatch.setenv(variable, str(compiler))


def attempt(backend, variable, options, monkeypatch):
    """Builds with a compiler that prints its flags and fails. Returns standard error."""
    use_compiler('echo "flags: $*"; exit 1', monkeypatch)
    monkeypatch.setenv("GEMMGATE_ARCH", variable)
    return run("build", "a.hip", "--backend", backend, "-o", "a.so", *options.split(), status=2)


@pytest.mark.parametrize(
    ("backend", "variable", "options", "name"),
    [
        ("cpu", "", "--arch gfx1030", "gfx1030"),
        ("cpu", "", "--arch sm_90", "sm_90"),
        ("cpu", "gfx908", "", "gfx908"),
        ("cpu", "sm_80,gfx906", "", "gfx906"),
        ("cpu", "", "-- --offload-arch=gfx908", "gfx908"),
        ("cpu", "gfx1201", "-- --offload-arch=gfx1030", "gfx1030"),
        ("hip", "", "--arch sm_90", "sm_90"),
        ("hip", "sm_90", "", "sm_90"),
        ("hip", "", "--arch mi300", "mi300"),
        ("cuda", "", "--arch gfx1201", "gfx1201"),
        ("cuda", "gfx1201", "", "gfx1201"),
        ("cuda", "", "-- --offload-arch=gfx942", "gfx942"),
    ],
)
def test_a_foreign_architecture_is_refused(backend, variable, options, name, monkeypatch):
    (line,) = attempt(backend, variable, options, monkeypatch).splitlines()
    assert f"the {backend} back end cannot build for {name}" in line


@pytest.mark.parametrize("backend", ["cpu", "hip", "cuda"])
def test_only_cuda_refuses_waves_of_64(backend, monkeypatch):
    message = attempt(backend, "", "-- --offload-arch=gfx1201 -mwavefrontsize64", monkeypatch)
    assert ("warps have 32 lanes" in message) == (backend == "cuda")
    assert ("flags: " in message) == (backend != "cuda")


@pytest.mark.parametrize(
    ("backend", "variable", "options", "flag"),
    [
        ("cpu", "sm_80,gfx1200", "", "gfx1200 -nogpulib"),
        ("cpu", "sm_90", "", "gfx1201 -nogpulib"),
        ("cpu", "gfx942", "", "gfx942 -nogpulib"),
        ("cpu", "gfx942", "--arch gfx1100", "gfx1100 -nogpulib"),
        ("cpu", "gfx1201", "-- --offload-arch=gfx90a:xnack-", "gfx90a -nogpulib"),
        ("cpu", "", "-- --offload-arch=gfx942 --offload-arch=gfx1201", "gfx1201 -nogpulib"),
        ("hip", "sm_80,gfx1200", "", "--offload-arch=gfx1200"),
        ("hip", "sm_80", "-- --offload-arch=gfx942", "--offload-arch=gfx942"),
        ("cuda", "sm_80,gfx1200", "", "arch=compute_80"),
        ("cuda", "sm_80", "-- --offload-arch=gfx1201", "arch=compute_80"),
        ("cuda", "", "-- --offload-arch=sm_86", "arch=compute_86"),
    ],
)
def test_each_back_end_takes_its_part_of_a_list(backend, variable, options, flag, monkeypatch):
    assert flag in attempt(backend, variable, options, monkeypatch)


@pytest.mark.parametrize(
    ("variable", "option", "builds"),
    [
        ("", "ARCH gfx908", False),
        ("gfx908", "", False),
        ("", "ARCH gfx942", True),
        ("sm_90", "", True),
        ("sm_80,gfx1200", "", True),
    ],
)
def test_cmake_follows_the_same_rule(variable, option, builds):
    shutil.copytree(ROOT / "cmake", "prefix/lib/cmake/gemmgate")
    os.symlink(BUILD / "bin", "prefix/bin")
    os.symlink(BUILD / "lib/gemmgate", "prefix/lib/gemmgate")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(mine NONE)\n"
        "find_package(gemmgate REQUIRED PATHS prefix)\n"
        f"gemmgate_add_plugin(mine BACKEND cpu SOURCES a.hip {option})\n"
    )
    subprocess.run(["cmake", "-GNinja", "-Bbuild", f"-DGEMMGATE_ARCH={variable}"], check=True)
    done = subprocess.run(["cmake", "--build", "build"], capture_output=True, text=True)
    assert (done.returncode == 0) == builds, done.stdout
    assert ("cannot build for gfx908" in done.stdout) != builds


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("my dir/tile.h", ""),
        ("my dir/tile.h", "-- -MMD -MF own.d"),
        ("my dir/asks.h", ""),
        ("link-to-header", ""),
        ("hard-link-to-header", ""),
        ("my dir/extra.o", "-- 'my dir/extra.o'"),
        ("my dir/libextra.a", "-- '-Lmy dir' -lextra"),
        ("flags.txt", "-- @flags.txt"),
    ],
)
def test_the_output_may_not_be_an_input(output, options):
    Path("my dir").mkdir()
    Path("my dir/tile.h").write_text("constexpr int kTile = 16;\n")
    Path("my dir/asks.h").write_text("#if __has_builtin(__builtin_amdgcn_perm)\n#endif\n")
    Path("a.hip").write_text('#include "my dir/tile.h"\n#include "my dir/asks.h"\n')
    Path("flags.txt").write_text("-DFAST\n")
    os.symlink("my dir/tile.h", "link-to-header")
    os.link("my dir/tile.h", "hard-link-to-header")
    subprocess.run(["as", "/dev/null", "--noexecstack", "-o", "my dir/extra.o"], check=True)
    subprocess.run(["ar", "rc", "my dir/libextra.a", "my dir/extra.o"], check=True)
    before = Path(output).read_bytes()
    command = ["build", "a.hip", "--backend", "cpu", "-o", output, *shlex.split(options)]
    line = refused(*command)
    assert "would overwrite" in line or "is not replaced" in line
    assert Path(output).read_bytes() == before


def test_an_old_output_is_replaced_but_a_pipe_is_not():
    Path("a.so").write_text("the last build")
    run("build", "a.hip", "--backend", "cpu", "-o", "a.so", "--", "-Wl,-soname,a.so")
    assert Path("a.so").read_bytes().startswith(b"\x7fELF")
    os.mkfifo("pipe")
    assert "not a file name" in refused("build", "a.hip", "--backend", "cpu", "-o", "pipe")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_build_and_its_compilers(number, monkeypatch):
    # Like nvcc, this compiler leaves the work to a child.
    use_compiler("sleep 600 & echo $! >child.pid; wait", monkeypatch)
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").resolve()))
    Path("a.so").write_text("the last good build")
    command = [PROGRAM, "build", "a.hip", "--backend", "cpu", "-o", "a.so"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        child = child_pid()
        process.send_signal(number)
        assert_ends(child)
        assert "interrupted" in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 2
    assert Path("a.so").read_text() == "the last good build"
    assert not list(Path().rglob(".gemmgate-*"))


@pytest.mark.parametrize("options", ["--arch native", "-- --offload-arch=native"])
@pytest.mark.parametrize(
    ("present", "chosen"),
    [("gfx1036 gfx1201", "gfx1201"), ("gfx1151", "gfx1151"), ("gfx942 gfx942", "gfx942")],
)
def test_an_integrated_gpu_counts_only_without_a_card(present, chosen, options, monkeypatch):
    plan = " ".join(f'"-target-cpu" "{name}"' for name in present.split())
    use_compiler(f"[ $1 = '-###' ] && echo '{plan}' >&2 && exit; echo $*; exit 1", monkeypatch)
    flags = run("build", "a.hip", "--backend", "hip", "-o", "a.so", *options.split(), status=2)
    named = {word for word in flags.split() if word.startswith("--offload-arch")}
    assert named == {f"--offload-arch={chosen}"}


def test_a_device_is_chosen_among_the_visible_ones(monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "3,5")
    assert "HIP_VISIBLE_DEVICES leaves 2 GPUs visible" in refused("gate", "--device", 2)
    Path("a.hip").write_text(
        "#include <gemmgate/kernel.hpp>\n"
        "#include <fstream>\n"
        'GEMMGATE_KERNELS { std::ofstream("seen") << getenv("HIP_VISIBLE_DEVICES"); }\n'
        'GEMMGATE_KERNEL("empty", [](const gemmgate::Call&) {});\n'
    )
    run("build", "a.hip", "--backend", "cpu", "-o", "a.so")
    assert "not on a GPU" in refused("gate", "--kernels", "a.so", "--device", 1)
    assert Path("seen").read_text() == "5"
    for devices, seen in [("all", "3"), ("1,0", "5")]:
        assert "--devices: a.so runs on the emulator" in refused(
            "gate", "--kernels", "a.so", "--devices", devices
        )
        assert Path("seen").read_text() == seen
    assert "leaves 2 GPUs visible" in refused("gate", "--devices", "2,0")
    assert "not both" in refused("gate", "--devices", "all", "--device", 0)
