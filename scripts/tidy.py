"""Runs clang-tidy on every tracked C++ and HIP source, or on those under the given folders.

Most of clang-tidy's time goes into the standard headers, so sources of one folder that compile
with the same flags are checked as one unit. A unit whose private names clash is split.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TIDY = [
    "clang-tidy-19",
    "--quiet",
    f"--config-file={ROOT / '.clang-tidy'}",
    "--checks=-bugprone-suspicious-include",
]

Flags = tuple[str, ...]


def output_of(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, cwd=ROOT, text=True).split()


def host_flags() -> dict[Path, Flags]:
    """The flags that matter for parsing, for each source that CMake compiles."""
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        kept = tuple(word for word in words if word.startswith(("-I", "-isystem", "-D", "-std")))
        source = Path(entry["file"])
        members = (
            re.findall(r'#include "(.*)"', source.read_text()) if "Unity" in source.parts else []
        )
        for member in members or [source]:
            flags[Path(member).resolve()] = kept
    return flags


def units(folders: list[str]) -> list[tuple[list[Path], Flags]]:
    compiled = host_flags()
    step = BUILD / "lib/gemmgate/gemmgate-step"
    emulated = (*output_of(step, "print-flags", "--torch"), f"-I{ROOT}")
    uncompiled = (
        "-std=c++20",
        f"-I{ROOT}",
        f"-I{ROOT}/plugin/include",
        '-DGEMMGATE_VERSION=""',
        "-D__HIP_PLATFORM_AMD__",  # for the host code of the GPU back ends
    )
    groups = defaultdict(list)
    for name in output_of("git", "ls-files", *folders):
        source = ROOT / name
        if source.suffix == ".cpp":
            groups[
                Path(name).parts[:2] if name.count("/") > 1 else source.parent,
                compiled.get(source, uncompiled),
            ].append(source)
        elif source.suffix == ".hip":
            groups[source, emulated].append(source)
    return sorted(
        ((sources, flags) for (_, flags), sources in groups.items()), key=lambda unit: -len(unit[0])
    )


def check(sources: list[Path], flags: Flags) -> str:
    """Returns clang-tidy's complaints."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        main = unit.name if len(sources) > 1 else str(sources[0])
        done = subprocess.run([*TIDY, main, "--", "-xc++", *flags], capture_output=True, text=True)
    if len(sources) > 1 and "clang-diagnostic-error" in done.stdout:
        print(f"clang-tidy: splitting a unit after {done.stdout.splitlines()[0]}", flush=True)
        return check(sources[::2], flags) + check(sources[1::2], flags)
    return "" if done.returncode == 0 else done.stdout or done.stderr


def main() -> int:
    work = units(sys.argv[1:])
    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for complaints in pool.map(lambda unit: check(*unit), work):
            print(complaints, end="", flush=True)
            failed += bool(complaints)
    count = sum(len(sources) for sources, _ in work)
    print(f"clang-tidy: {count} sources, {failed} units with complaints")
    return 1 if failed or not work else 0


if __name__ == "__main__":
    sys.exit(main())
