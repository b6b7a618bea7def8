"""Finds the host programs that claude-box runs, never among files that a box could write."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from claude_box.policy.layout import is_within

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


def find_program(name: str, untrusted: Iterable[Path] = ()) -> Path | None:
    """Search PATH and then the system's folders, leaving out all that is below `untrusted`.

    An activated virtualenv puts a workspace's folder first on PATH. A `bwrap` that an agent
    planted there would otherwise run on the host.
    """
    folders = [str(folder) for folder in untrusted]
    for entry in (*os.get_exec_path(), *SYSTEM_PATH):
        found = shutil.which(name, path=entry) if os.path.isabs(entry) else None
        if found is None:
            continue
        routes = (os.path.normpath(entry), os.path.realpath(entry), os.path.realpath(found))
        if not any(is_within(route, folder) for route in routes for folder in folders):
            return Path(found)
    return None
