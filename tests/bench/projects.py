"""Projects of a given size, made of copies of the real packages that are installed here."""

import functools
import itertools
import os
import shutil
import sysconfig
from pathlib import Path

from tests.bench.processes import program

DOTENV = "API_TOKEN=8f3a91c07be24d55\n"
_LARGEST = 256 << 10


def small_project(machine, name="small"):
    sources = {f"src/module_{number}.py": "print('hello')\n" for number in range(50)}
    return machine.folder(name, {".env": DOTENV, "README.md": "# Shop\n", **sources})


def large_project(machine, files, name="large"):
    """A tenth of the files are the project's own, and the rest are dependencies."""
    project = machine.folder(name, dict.fromkeys((".env", "api/.env", "web/.env"), DOTENV))
    python = _copy(Path(sysconfig.get_path("purelib")), machine.root / "python")
    node = _copy(Path(program("srt")).parents[1], machine.root / "node")
    own = [(name, file) for name, file in python if name.endswith(".py")]
    _repeat(own, project / "src", files // 10)
    _repeat(node, project / "node_modules", files * 6 // 10)
    _repeat(python, project / ".venv/lib/site-packages", files * 3 // 10)
    machine.write(project / ".venv/pyvenv.cfg", "home = /usr/bin\n")
    return project


def repository(machine, files, dependencies=0, name="repository"):
    """A clean, packed git repository, with an ignored virtualenv if there are dependencies.

    No two files are alike or linked, since either would spare a snapshot or a copy some work.
    """
    project = machine.folder(name, {".gitignore": ".venv\n.env\n", ".env": DOTENV})
    python = _copy(Path(sysconfig.get_path("purelib")), machine.root / "python")
    _write([each for each in python if each[0].endswith(".py")], project / "src", files)
    if dependencies:
        _write(python, project / ".venv/lib/site-packages", dependencies)
        machine.write(project / ".venv/pyvenv.cfg", "home = /usr/bin\n")
    git = "git -c user.name=Ada -c user.email=ada@example.org -c gc.auto=0 -c pack.compression=1"
    # With this threshold, files go straight into one pack.
    script = f"git init -q; {git} -c core.bigFileThreshold=1 add -A; {git} commit -qm first"
    machine.shell(f"{script}; git repack -dq --window=0; git status", cwd=project, timeout=None)
    return project


def _write(files, target, count):
    read = functools.cache(Path.read_bytes)
    for number, (path, file) in enumerate(_places(files, target, count)):
        Path(path).write_bytes(read(file) + b"\n# %d\n" % number)


def _copy(source, target):
    """Each small file's relative path and its copy. Links to a copy leave the original alone."""
    if not target.exists():

        def unwanted(folder, names):
            paths = (Path(folder, name) for name in names)
            return [p.name for p in paths if p.is_symlink() or p.stat().st_size > _LARGEST]

        shutil.copytree(source, target, ignore=unwanted)
    files = sorted(path for path in target.rglob("*") if path.is_file())
    return [(str(path.relative_to(target)), path) for path in files]


def _repeat(files, target, count):
    for path, file in _places(files, target, count):
        os.link(file, path)


def _places(files, target, count):
    """Yields paths below the target, each with a file to put there, and makes their folders."""
    copies = ((number, *each) for number in itertools.count() for each in files)
    made = set()
    for number, name, file in itertools.islice(copies, count):
        path = f"{target}/copy{number}/{name}"
        if (folder := os.path.dirname(path)) not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        yield path, file
