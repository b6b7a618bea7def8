"""The quick importer gives what Python's own would, and leaves to it what it cannot."""

import json
import os
import py_compile
import shutil
import subprocess
import sys

import pytest

from claude_box import importer

_DESCRIBE = """
import json, sys
import claude_box.importer
if sys.argv[1] == "quick":
    claude_box.importer.install()
import claude_box.room.module as module, claude_box.room as room, xml.dom.minidom, xml.dom, glob
names = "__name__", "__file__", "__cached__", "__package__", "__path__", "VALUE"
modules = module, room, xml.dom.minidom, xml.dom, glob
print(json.dumps({
    "modules": [[getattr(each, name, None) for name in names] for each in modules],
    "code": module.function.__code__.co_filename,
    "loader": type(module.__loader__).__module__,
}))
"""


@pytest.fixture
def module(tmp_path):
    """A compiled module of a package that was copied after it was compiled, as pinning does."""
    room = tmp_path / "installed/claude_box/room"
    room.mkdir(parents=True)
    shutil.copy(importer.__file__, room.parent)
    for name in ("../__init__.py", "__init__.py", "module.py"):
        (room / name).write_text("VALUE = 1\ndef function(): pass\n")
        py_compile.compile(room / name, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    shutil.copytree(tmp_path / "installed", tmp_path / "copy")
    return tmp_path / "copy/claude_box/room/module.py"


def imported(module, way):
    command = [sys.executable, "-BSc", _DESCRIBE, way]
    found = json.loads(subprocess.check_output(command, cwd=module.parents[2], env={}))
    return found.pop("loader"), found


def test_a_compiled_module_is_the_same_either_way(module):
    loader, found = imported(module, "quick")
    assert loader == importer.__name__
    assert found == imported(module, "usual")[1]
    assert found["code"] == str(module)


@pytest.mark.parametrize(("value", "later"), [(2, 5), (22, 0)], ids=["time", "size"])
def test_an_edited_module_is_compiled_again(module, value, later):
    written = module.stat().st_mtime
    module.write_text(module.read_text().replace("1", str(value)))
    os.utime(module, (written + later,) * 2)
    assert imported(module, "quick")[1]["modules"][0][-1] == value


def test_a_compiled_file_without_its_source_is_not_imported(module):
    module.unlink()
    with pytest.raises(subprocess.CalledProcessError):
        imported(module, "quick")
