import sys

import pytest

pytest.register_assert_rewrite("program")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_this_python(monkeypatch):
    """Python plug-ins run in the interpreter of the tests, which has NumPy."""
    monkeypatch.setenv("GEMMGATE_PYTHON", sys.executable)
