"""Keeps a session on the code that it started with, even if claude-box is upgraded under it.

Modules are imported when first needed, which may be days after the launch. So a supervisor
switches to a copy of this package and of the libraries that it imports. The copy is made once for
each state of the installation, and shared. A session holds a lock on it, and old copies that
nobody holds are deleted.
"""

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import claude_box
from claude_box.folders import SHIPPED, Folders, is_noexec, private_folder, shipped

KEPT_COPIES = 3
"""Several installations may be in use, and each would otherwise delete the others' copies."""

_PACKAGE = claude_box.__name__
_NOT_IN_SESSIONS = ("ui/", "gateway/logins/libraries.py")
"""No supervisor imports these parts of the package, and their libraries are most of the bytes."""
_IMPORT = rb"\n[ \t]*(?:from|import) (\w+)"
_TEST_FILE = r"(/tests?/|/_?(py|conf)?test)[^/]*$"
_LOCK = "lock"
_RUN_MODULE = (
    "import runpy, sys; home = sys.argv.pop(1); home in sys.path or sys.path.insert(0, home);"
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def pin_code(folders: Folders) -> None:
    """Take all later imports and data files of this process from the copy. Raises OSError."""
    package = _package_folder()
    if package.parent.parent == folders.code:  # A helper process, started by `module_command`.
        _lock(package.parent, fcntl.LOCK_SH)
        return
    if is_noexec(private_folder(folders.code)):
        raise OSError("no compiled library can be loaded from a noexec mount")
    copy = folders.code / _fingerprint(package)
    try:
        _lock(copy, fcntl.LOCK_SH)
    except FileNotFoundError:
        _prune(folders.code)
        _make_copy(package, copy)
        _lock(copy, fcntl.LOCK_SH)
    _switch_to(copy)


def module_command(module: str) -> list[str]:
    """Return the equivalent of `python -m MODULE` that runs the same code as this process."""
    # With -P, no module in the working directory can be imported.
    return [sys.executable, "-P", "-c", _RUN_MODULE, str(_package_folder().parent), module]


def _package_folder() -> Path:
    return Path(claude_box.__path__[0])


def _fingerprint(package: Path) -> str:
    """Return a name that changes when the package is edited, or a library is added or removed."""
    libraries = [each for each in sys.path if each.endswith("-packages") and os.path.isdir(each)]
    digest = hashlib.sha256(sys.version.encode())
    own = (path for folder in _own_folders(package).values() for path in _files(folder))
    for path in (*libraries, *sorted(own)):
        status = os.stat(path)
        digest.update(b"%b %d %d\0" % (os.fsencode(path), status.st_size, status.st_ctime_ns))
    return digest.hexdigest()[:24]


def _own_folders(package: Path) -> dict[str, Path]:
    """Return the package and a checkout's data folders, keyed by their path in the copy."""
    data = {
        f"{_PACKAGE}/{name}": shipped(name) for name in SHIPPED if not (package / name).exists()
    }
    return {_PACKAGE: package, **data}


def _files(folder: str | Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                yield entry.path
            elif entry.is_dir() and entry.name != "__pycache__":
                yield from _files(entry.path)


def _libraries(package: Path) -> dict[str, Path]:
    """Find the installed libraries that the package's imports lead to, directly or not."""
    found: dict[str, Path] = {}
    seen = {_PACKAGE, "__main__", *sys.stdlib_module_names}
    left_out = tuple(f"{package}/{part}" for part in _NOT_IN_SESSIONS)
    pending = [path for path in _files(package) if not path.startswith(left_out)]
    while pending:
        # A library's own tests and pytest plugin would lead to all of pytest.
        if not (path := pending.pop()).endswith(".py") or re.search(_TEST_FILE, path):
            continue
        for name in _imported_names(Path(path).read_bytes()) - seen:
            seen.add(name)
            spec = importlib.util.find_spec(name)
            if spec and spec.has_location and spec.origin:
                source = Path(spec.origin)
                source = source.parent if spec.submodule_search_locations else source
                found[source.name] = source
                pending += _files(source) if source.is_dir() else [str(source)]
    return found


def _imported_names(source: bytes) -> set[str]:
    """Find a module's imports with a regular expression, because parsing would take seconds.

    Triple-quoted text is skipped, since it may be another program.
    """
    code = b"\n" + b"".join(source.split(b'"""')[::2])
    return {name.decode() for name in re.findall(_IMPORT, code)}


def _make_copy(package: Path, copy: Path) -> None:
    """Copy the package and its libraries. Times are kept, so that compiled files stay valid."""
    draft = private_folder(copy.with_name(f".{copy.name}.{os.urandom(4).hex()}"))
    try:
        lock = _lock(draft, fcntl.LOCK_SH, os.O_CREAT)
        for name, source in (_own_folders(package) | _libraries(package)).items():
            _copy_tree(str(source), str(draft / name))
        if _fingerprint(package) != copy.name:
            raise OSError("its files are being changed")
        try:
            draft.rename(copy)
        except OSError:
            os.close(lock)
            if not copy.exists():  # If it does, another launch has just made it.
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_tree(source: str, target: str) -> None:
    """Copy a tree. Unlike `shutil.copytree`, stop at the first error and copy no modes."""
    if os.path.isdir(source):
        os.mkdir(target)
        for name in os.listdir(source):
            _copy_tree(f"{source}/{name}", f"{target}/{name}")
    else:
        # Python may be renaming a compiled file just now, and an editor leaves dangling links.
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(source)
            shutil.copyfile(source, target)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _lock(copy: Path, kind: int, flags: int = 0) -> int:
    """Return a descriptor that holds the lock. Raises FileNotFoundError if the copy is gone."""
    descriptor = os.open(copy / _LOCK, os.O_RDWR | flags, 0o600)
    try:
        fcntl.flock(descriptor, kind)
        os.stat(copy / _LOCK)  # It may have been pruned during the wait.
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _prune(parent: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        copies = sorted(parent.iterdir(), key=lambda each: each.stat().st_mtime, reverse=True)
        for copy in copies[KEPT_COPIES - 1 :]:
            with contextlib.suppress(OSError):
                with open(_lock(copy, fcntl.LOCK_EX | fcntl.LOCK_NB, os.O_CREAT)):
                    # Renamed first, so that half a copy is never found under its name.
                    doomed = copy.rename(copy.with_name(f".{os.urandom(8).hex()}"))
                shutil.rmtree(doomed)


def _switch_to(copy: Path) -> None:
    """Point the import path at the copy, and also the modules that are already loaded."""
    sys.path.insert(0, str(copy))
    homes = {
        name: os.path.dirname(sys.modules[name].__path__[0])
        for name in os.listdir(copy)
        if name in sys.modules
    }
    for name, module in list(sys.modules.items()):
        if home := homes.get(name.partition(".")[0]):
            if file := vars(module).get("__file__"):
                module.__file__ = f"{copy}{file.removeprefix(home)}"
            if search := vars(module).get("__path__"):
                module.__path__ = [f"{copy}{each.removeprefix(home)}" for each in search]
