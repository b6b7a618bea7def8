"""Projects of a given size, made of copies of the real packages that are installed here."""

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
    copies = ((number, *each) for number in itertools.count() for each in files)
    made = set()
    for number, name, file in itertools.islice(copies, count):
        link = f"{target}/copy{number}/{name}"
        if (folder := os.path.dirname(link)) not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        os.link(file, link)
