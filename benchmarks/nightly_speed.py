"""Times the gate of a suite on a GPU, beside the usual check of the same cases. Needs PyTorch.

The usual check is an f32 product on the GPU and torch.testing.assert_close. It gets random operands
that are on the GPU already, and it runs no kernel under test.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch


def timed(*command: str | Path) -> tuple[float, float]:
    """Runs a command, and returns its seconds and its CPU seconds."""

    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = clocks()
    subprocess.run(command, check=True)
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


def usual_check_seconds(run: dict[str, Any]) -> float:
    rows_by_vector = defaultdict(list)
    for case in run["results"]:
        if case["verdict"] != "skip":
            rows_by_vector[case["vector"]].append(case["m"])
    seconds = 0.0
    for vector in run["vectors"]:
        all_rows, shape = rows_by_vector[vector["id"]], vector["shape"]
        a = torch.randn(max(all_rows, default=1), shape["k"], device="cuda")
        w = torch.randn(shape["n"], shape["k"], device="cuda")
        output = (a @ w.T).bfloat16()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for m in all_rows:
            expected = (a[:m] @ w.T).bfloat16()
            torch.testing.assert_close(output[:m], expected, rtol=2e-2, atol=1e-1)
        seconds += time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the gate.")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build" / "bin")
    parser.add_argument("--suite", default="nightly")
    options, gate_options = parser.parse_known_args()
    program = options.bin / "gemmgate"
    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder) / "vectors.h5", Path(folder) / "report"
        making, _ = timed(program, "generate", "--suite", options.suite, "-o", file)
        gating, cpu = timed(
            program, "gate", file, "--require-gpu", "--report", report, *gate_options
        )
        usual = usual_check_seconds(json.loads((report / "results.json").read_text()))
    print(f"generate: {making:.1f} s\ngate: {gating:.1f} s, and {cpu:.0f} s of CPU time")
    print(f"usual check: {usual:.1f} s; the gate takes {gating / usual:.2f} times as long")


if __name__ == "__main__":
    main()
