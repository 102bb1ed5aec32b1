"""`check` holds its report folder against other processes, for as long as it runs."""

import subprocess
import sys

import pytest
from gemms import SMALL

import gemmgate


def test_the_folder_is_held_during_a_check_and_no_longer(tmp_path):
    def other_run():
        command = [sys.executable, "-m", "gemmgate", "report", "absent", "--report", tmp_path]
        return subprocess.run(command, capture_output=True, text=True).stderr

    errors = []

    def returns_nothing(a, w, a_scale, w_scale):
        if not errors:
            errors.append(other_run())

    # The exception keeps the frames of `check` alive.
    with pytest.raises(gemmgate.GateFailure) as failure:
        gemmgate.check(returns_nothing, report=tmp_path, **SMALL)
    assert "another run" in errors[0] and failure.value.result.failed
    assert "cannot read absent" in other_run()
