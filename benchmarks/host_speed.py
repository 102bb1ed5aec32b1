"""Measures gemmgate's host work beside NumPy, in one run.

Each round times every piece of work once, so that a change in the machine's speed reaches both
sides of a ratio. Each time is the best of the rounds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

M, N, K = 1024, 17408, 5120
WEIGHT_BYTES = {"e4m3": 1.0, "mxfp4": 0.5 + 1 / 32, "int4": 0.5 + 2 / 128}
FORMATS = {
    **{name: ["--weights", name] for name in WEIGHT_BYTES},
    "block-scaled fp8": ["--weights", "e4m3:block=128x128", "--activations", "e4m3:block=1x128"],
    "W4A16": ["--weights", "u4:scale=f16:block=1x128:zero=block", "--activations", "f16"],
}
SPEED_TARGETS = {"normal": 0.6, "dense": 1.0}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object]) -> float:
    """The better of two runs, because NumPy is quicker on memory that it has just freed."""
    return min(seconds_of(work), seconds_of(work))


def run(*command: str | Path) -> tuple[float, float]:
    """Runs a command, and returns its seconds and its peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def generate(program: Path, rows: int, weights: str, pattern: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        problem = ["--shape", f"{rows}x{N}x{K}", *FORMATS[weights], "--pattern", pattern]
        return run(program, "generate", *problem, "-o", Path(folder) / "vectors.h5")


def measure_memory(program: Path) -> None:
    for rows, weights in [*((M, name) for name in WEIGHT_BYTES), (10 * M, "e4m3")]:
        _, peak = generate(program, rows, weights, "normal")
        extra = peak - (rows + N * WEIGHT_BYTES[weights]) * K / 1e6
        print(f"memory, {weights}, M = {rows}: the operands + {extra:.0f} MB (limit 512)")


def measure_speed(folder: Path, rounds: int) -> None:
    import numpy as np

    random = np.random.default_rng(0)
    a, w = random.random((M, K)), random.random((N, K))
    expected = random.random((4096, N), dtype=np.float32)
    output = expected * np.float32(1.001)
    vectors = [(weights, pattern) for pattern in SPEED_TARGETS for weights in FORMATS]

    def one_round() -> list[float]:
        product = warm_seconds(partial(np.matmul, a, w.T))
        allclose = warm_seconds(partial(np.allclose, output, expected, rtol=1e-2))
        judge = float(subprocess.check_output([folder / "judge-benchmark"]))
        commands = [generate(folder / "gemmgate", M, *vector)[0] for vector in vectors]
        return [product, allclose, judge, *commands]

    product, allclose, judge, *commands = np.min([one_round() for _ in range(rounds)], axis=0)
    print(f"NumPy on {os.cpu_count()} cores: product {product:.2f} s, allclose {allclose:.3f} s")
    for (weights, pattern), seconds in zip(vectors, commands, strict=True):
        print(
            f"generate {weights} {pattern}: {seconds:.2f} s, "
            f"{product / seconds:.2f} of the product's speed (target {SPEED_TARGETS[pattern]})"
        )
    print(f"judge: {judge:.3f} s, {allclose / judge:.1f} times allclose's speed (target 4)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build" / "bin")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    # First, because a child starts with its parent's peak, and NumPy's arrays are large.
    measure_memory(options.bin / "gemmgate")
    measure_speed(options.bin, options.rounds)


if __name__ == "__main__":
    main()
