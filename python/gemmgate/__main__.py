"""The `gemmgate` command, which hands its process over to the C++ program."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def main() -> NoReturn:
    program = Path(_core.__file__).parent / "bin" / "gemmgate"
    # Python plug-ins run in this environment, even if it has not been activated.
    os.environ["GEMMGATE_PYTHON"] = os.environ.get("GEMMGATE_PYTHON") or sys.executable
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, ["gemmgate", *sys.argv[1:]])
    except OSError as error:
        print(f"gemmgate: cannot start {program}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
