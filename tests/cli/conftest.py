import sys

import pytest

pytest.register_assert_rewrite("program")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def with_this_python(monkeypatch):
    """Python plug-ins run in the interpreter of the tests, which has NumPy."""
    monkeypatch.setenv("GEMMGATE_PYTHON", sys.executable)
    # The problems are small, and other tests have the other cores.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
