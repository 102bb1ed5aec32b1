"""Imports a plug-in's file, and notes which of the user's files that runs.

Audits and shards go by those files' hashes, as they do by those of a plug-in's shared libraries.
"""

import ast
import os
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# These are to a Python kernel what a GPU's toolkit is to a compiled one. Results record their
# versions, and not their files.
TOOLKITS = ("numpy", "ml_dtypes", "torch", "triton")


def _packages_named_in(tree: ast.AST) -> set[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _installed_package_of(file: Path) -> str | None:
    for folder, name in zip(file.parts, file.parts[1:], strict=False):
        if folder in ("site-packages", "dist-packages"):
            return name.partition(".")[0]
    return None


def _is_generated(file: Path) -> bool:
    """Triton and PyTorch write code as they run, which follows from the user's own."""
    caches = filter(None, map(os.environ.get, ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")))
    return any(file.is_relative_to(Path(each).resolve()) for each in caches) or any(
        part == ".triton" or part.startswith(("torchinductor_", "_remote_module_"))
        for part in file.parts
    )


class Imports:
    def __init__(self, path: str) -> None:
        self._path = path
        self._file = Path(path).resolve()
        self._packages: set[str] = set()
        self._executed: set[str] = set()
        # Python's own library, and gemmgate's. A build tree has links to gemmgate's sources.
        self._not_users = [Path(__file__).parent.resolve(), Path(__file__).resolve().parent] + [
            Path(prefix, lib).resolve()
            for prefix in (sys.prefix, sys.base_prefix)
            for lib in ("lib", sys.platlibdir)
        ]

    def import_file(self) -> None:
        """As `python FILE` would run it, except that its name is not "__main__"."""
        # Never from a .pyc, which can be stale after an edit within the same second.
        tree = ast.parse(self._file.read_bytes(), self._path)
        imported = _packages_named_in(tree)
        self._packages = imported - {"gemmgate", *TOOLKITS}
        name = self._file.stem
        if name in sys.modules or name in imported or not name.isidentifier():
            name = "gemmgate_plugin"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = self._path
        sys.argv = [self._path]
        sys.path.insert(0, str(self._file.parent))
        # Unlike sys.modules, this also sees a module that is loaded by its path.
        sys.addaudithook(self._note_executed)
        exec(compile(tree, self._path, "exec"), vars(module))

    def _note_executed(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and isinstance(arguments[0], CodeType):
            self._executed.add(arguments[0].co_filename)

    def is_users(self, file: Path) -> bool:
        """Of the installed packages, those count that the plug-in's own file imports."""
        if file == self._file or _is_generated(file):
            return False
        if (package := _installed_package_of(file)) is not None:
            return package in self._packages
        return not any(file.is_relative_to(folder) for folder in self._not_users)

    def take_new_modules(self) -> list[Path]:
        """The user's files that have run since the last call. A function may import more."""
        names, self._executed = self._executed, set()
        files = (Path(name).resolve() for name in sorted(names))
        return [file for file in files if self.is_users(file) and os.path.isfile(file)]
