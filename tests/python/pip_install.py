"""Builds a wheel from a git URL, and uses it in a fresh environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_wheel_from_git(tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    run(programs / "pip", "install", "--no-compile", *tmp_path.glob("gemmgate-*.whl"), "pytest")

    (package,) = programs.parent.glob("lib/python*/site-packages/gemmgate")
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
    run(programs / "pytest", "-p", "no:cacheprovider", ROOT / "examples/python/test_numpy_gemm.py")

    gemmgate = programs / "gemmgate"
    assert "PASS" in run(gemmgate, "gate", "--filter", "int4/decode/split4", "--m", "5")
    assert "PASS" in run(gemmgate, "gate", "--kernels", ROOT / "examples/python/numpy_plugin.py")
    run(gemmgate, "build", ROOT / "tests/cli/sample.hip", "--backend", "cpu", "-o", "sample.so")
    assert "e4m3" in run(gemmgate, "list", "--kernels", "sample.so")
