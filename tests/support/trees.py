"""Random edits to a folder, and a plain account of what a folder holds."""

import os
import shutil
import stat
from pathlib import Path

from hypothesis import strategies as st

NAMES = [
    "a",
    "b.txt",
    "src",
    "sp ace",
    'q"\\uote',
    "new\nline",
    "-rf",
    "日本",
    os.fsdecode(b"\xff"),
]

paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.binary(max_size=40) | st.sampled_from([b"", b"one\ntwo\n", b"one\r\ntwo", b"\0\1"])
edits = st.lists(
    st.one_of(
        st.tuples(st.just("write"), paths, contents),
        st.tuples(st.just("folder"), paths, st.none()),
        st.tuples(st.just("link"), paths, paths | st.sampled_from(["/etc", "..", "/nowhere"])),
        st.tuples(st.just("delete"), paths, st.none()),
        st.tuples(st.just("move"), paths, paths),
        st.tuples(st.just("mode"), paths, st.sampled_from([0o700, 0o755, 0o750, 0o777, 0o711])),
    ),
    max_size=10,
)


def edit(top, steps):
    """Makes each edit, and replaces whatever is in its way."""
    for action, path, value in steps:
        place = _reachable(top, path)
        if action == "mode":
            if place.exists() and not place.is_symlink():
                place.chmod(value)
        elif action == "move":
            if os.path.lexists(place):
                aside = place.rename(top / "aside")
                _remove(_reachable(top, value))
                aside.rename(top / value)
        elif action == "write" and place.is_file() and not place.is_symlink():
            place.write_bytes(value)
        else:
            _remove(place)
            if action == "write":
                place.write_bytes(value)
            elif action == "folder":
                place.mkdir()
            elif action == "link":
                place.symlink_to(value)


def account(top, leave_out=()):
    """Each path's mode, and its content or target."""
    found = {}
    for path in Path(top).iterdir():
        if path.name in leave_out:
            continue
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            found[path.name] = (mode, None)
            found |= {
                f"{path.name}/{name}": each for name, each in account(path, leave_out).items()
            }
        else:
            found[path.name] = (mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
    return found


def _reachable(top, path):
    for folder in reversed(Path(path).parents[:-1]):
        if (top / folder).is_symlink() or not (top / folder).is_dir():
            _remove(top / folder)
            (top / folder).mkdir()
    return top / path


def _remove(place):
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)
