"""Imports claude-box's modules and the standard library's by the shortest way.

A launch imports about four hundred. Python looks for each in several places and under several
names, which takes as long as running it. These modules have one place, so their compiled files
are read directly. Whatever is unusual, such as a compiled file that is stale, is left to Python.
"""

import _imp
import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType

_PACKAGES = sys.stdlib_module_names | {"claude_box"}
_STANDARD_LIBRARY = [os.path.dirname(os.__file__)]
_COMPILED = f"{sys.implementation.cache_tag}.pyc"
_HEADER_BYTES = 16


def install() -> None:
    """Python's own finders of built-in and frozen modules still come first."""
    is_moved = sys.flags.optimize or sys.pycache_prefix  # The compiled files are elsewhere.
    if not is_moved and _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        folders = _STANDARD_LIBRARY if path is None else path
        if name.partition(".")[0] not in _PACKAGES or len(folders) != 1:
            return None
        leaf = name.rpartition(".")[2]
        for folder, stem in ((folders[0], leaf), (f"{folders[0]}/{leaf}", "__init__")):
            source, compiled = f"{folder}/{stem}.py", f"{folder}/__pycache__/{stem}.{_COMPILED}"
            if content := _read_if_current(compiled, source):
                spec = ModuleSpec(name, _Loader(name, source, content), origin=source)
                spec.has_location, spec.cached = True, compiled
                spec.submodule_search_locations = [folder] if stem == "__init__" else None
                return spec
        return None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: str, content: bytes) -> None:
        self.name, self.path, self._content = name, source, content

    def get_code(self, fullname: str) -> CodeType | None:
        content, self._content = self._content, b""
        if not content:
            return super().get_code(fullname)
        code: CodeType = marshal.loads(memoryview(content)[_HEADER_BYTES:])
        # It may have been compiled in another folder. Python's own loader does the same.
        _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
        return code


def _read_if_current(compiled: str, source: str) -> bytes | None:
    """Return a compiled file whose header has the source's time and size, as PEP 552 lays out."""
    try:
        status = os.stat(source)
        with open(compiled, "rb", buffering=0) as file:
            content = file.readall()
    except OSError:
        return None
    stamp = (int(status.st_mtime) & 0xFFFFFFFF) << 32 | (status.st_size & 0xFFFFFFFF) << 64
    return content if content.startswith(MAGIC_NUMBER + stamp.to_bytes(12, "little")) else None
