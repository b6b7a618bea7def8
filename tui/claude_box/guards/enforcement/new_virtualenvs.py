"""Makes the virtualenvs and editable installs that a box has made work on the host.

Their scripts and `.pth` files hold absolute paths. Under the workspace layout those start with
`/workspace`, which the host lacks. Host paths work on both sides.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from glob import escape, iglob
from itertools import islice

from claude_box.guards.survey import Survey
from claude_box.host.untrusted import names_in, read_start, rewrite
from claude_box.policy.places import at_host_paths
from claude_box.policy.profile import Access
from claude_box.text import plain, tilde

MOST_FOLDERS, MOST_FILES, MOST_BYTES = 500, 5000, 256 << 10

_IN_SITE_PACKAGES = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")
_RECORDING = ("pyvenv.cfg", "bin/*", *(f"lib/*/site-packages/{x}" for x in _IN_SITE_PACKAGES))
_PLAIN_PATH = rb"[\w./+@-]{1,200}"
"""Any other would need quoting, which a `#!` line does not have."""


def repair(survey: Survey, since: int) -> Iterator[str]:
    """Call it once the box has ended. Yields what to tell the user.

    It writes only files that the box could have, and that changed after `since`, in nanoseconds.
    """
    mounts = survey.policy.mounts
    on_host = {
        os.fsencode(mount.target): os.fsencode(mount.source)
        for mount, movable in zip(mounts, at_host_paths(mounts, copies=False), strict=True)
        if movable.at_host_path and not mount.at_host_path
    }
    names = rb"(?:(?<![\w./~-])|(?<=file://))(?:%b)(?![\w.-])" % b"|".join(map(re.escape, on_host))
    tops = (str(each.source) for each in mounts if on_host and each.writable and not each.copy)
    for venv in (venv for top in tops for venv in _virtualenvs(top)):
        is_whole = True
        for path, head, rest in _changed_files(venv, since):
            places = {on_host[name] for name in re.findall(names, head)}
            if not all(re.fullmatch(_PLAIN_PATH, place) for place in places):
                is_whole = False
            elif places and survey.policy.by_any_route(path, False).access is Access.WRITE:
                with contextlib.suppress(OSError):
                    rewrite(path, re.sub(names, lambda found: on_host[found[0]], head) + rest)
        if not is_whole:
            yield plain(
                f"{tilde(venv)} names paths that only a box has; "
                "to use it on the host, make it again there, or with --layout host"
            )


def _virtualenvs(top: str) -> Iterator[str]:
    """Yield those at a mount's top, and those with a usual name one folder down."""
    for name in names_in(top)[:MOST_FOLDERS]:
        for folder in (f"{top}/{name}", f"{top}/{name}/.venv", f"{top}/{name}/venv"):
            if os.path.isfile(f"{folder}/pyvenv.cfg") and os.path.realpath(folder) == folder:
                yield folder


def _changed_files(venv: str, since: int) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield each text file, with the part of it that an installer wrote and the rest."""
    paths = (path for shape in _RECORDING for path in iglob(f"{escape(venv)}/{shape}"))
    for path in islice(paths, MOST_FILES):
        try:
            status = os.lstat(path)
        except OSError:
            continue
        is_new = status.st_ctime_ns >= since and status.st_size <= MOST_BYTES
        if is_new and (content := read_start(path, MOST_BYTES)) and b"\0" not in content:
            is_script = os.path.dirname(path) == f"{venv}/bin" and content.startswith(b"#!")
            end = content.find(b"\n") + 1 if is_script else len(content)
            yield path, content[:end], content[end:]
