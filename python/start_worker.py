"""Starts the worker of a Python plug-in: `python start_worker.py PLUGIN PROTOCOL_VERSION`.

The program keeps this file in lib/gemmgate. It finds a gemmgate package that fits both the program
and the interpreter, or else ends with a message that says what to install.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

INSTALL = "install it there with `pip install .` in gemmgate's checkout, or from its wheel"


def find_own_package() -> Path | None:
    """The package that came with the program, if it was built for this version of Python."""
    support = Path(__file__).parent
    prefix = support.parents[1]
    # A wheel, a build tree, and an installed tree.
    for folder in (prefix, prefix / "python" / "gemmgate", support / "python" / "gemmgate"):
        if any((folder / f"_core{end}").exists() for end in importlib.machinery.EXTENSION_SUFFIXES):
            return folder
    return None


def import_package(folder: Path) -> None:
    """Not through sys.path, since a wheel's neighbours would then hide the interpreter's own."""
    spec = importlib.util.spec_from_file_location("gemmgate", folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["gemmgate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["gemmgate"])


def main(plugin: str, protocol_version: str) -> None:
    # Its folders, such as hip/, would pass for packages that the plug-in looks for.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    try:
        if (folder := find_own_package()) is not None:
            import_package(folder)
        from gemmgate import _core
    except ImportError as error:
        if error.name in ("numpy", "ml_dtypes"):
            sys.exit(
                f"it lacks {error.name}; run `{sys.executable} -m pip install numpy ml_dtypes`"
            )
        sys.exit(f"it cannot import the gemmgate package ({error}); {INSTALL}")
    if getattr(_core, "protocol_version", None) != protocol_version:
        sys.exit(f"its gemmgate package is from another version than this program; {INSTALL}")

    from gemmgate._worker import PluginFile

    _core.serve(plugin, PluginFile(plugin))


if __name__ == "__main__":
    main(*sys.argv[1:])
