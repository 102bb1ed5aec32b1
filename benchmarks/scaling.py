"""Measures how two costs grow when their input grows tenfold.

Usage: python3 benchmarks/scaling.py [--configurations N] [--nights N]

One is the CPU time of a gate in which every configuration fails. The other is the peak memory of
`--history`. The baseline of each is the same command at a tenth of the size.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from large_report import PROGRAM, cost_of, enlarged, real_run, write_like_gemmgate

CASES_OF_A_NIGHT = 35_000  # as in the nightly suite


def failing_gate(folder: Path, configurations: int) -> float:
    plugin = folder / "failing.so"
    if not plugin.exists():
        source = Path(__file__).with_name("failing_configurations.hip")
        subprocess.run([PROGRAM, "build", source, "--backend", "cpu", "-o", plugin], check=True)
    os.environ["CONFIGURATIONS"] = str(configurations)
    return cost_of(PROGRAM, "gate", "--kernels", plugin, "--report", folder / "report")[0]


def history(folder: Path, nights: int) -> float:
    files = [folder / f"night{night}.json" for night in range(nights + 1)]
    run = enlarged(real_run(folder / "run"), CASES_OF_A_NIGHT, failing=0.001)
    for night, file in enumerate(files):
        write_like_gemmgate(run | {"started": f"{2000 + night}-01-01T00:00:00Z"}, file)
    return cost_of(PROGRAM, "report", files[-1], "--history", *files[:-1])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configurations", type=int, default=1000)
    parser.add_argument("--nights", type=int, default=30)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for measure, size, what in [
            (history, sizes.nights, "nights: {:.0f} MB"),
            (failing_gate, sizes.configurations, "failing configurations: {:.1f} CPU s"),
        ]:
            small, large = (measure(Path(name), each) for each in (size // 10, size))
            print(f"{size // 10} {what.format(small)}")
            print(f"{size} {what.format(large)}, {large / small:.1f} times as much", flush=True)


if __name__ == "__main__":
    main()
