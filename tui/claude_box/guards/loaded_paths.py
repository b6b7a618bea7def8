"""Finds the paths in a surveyed folder whose change would alter what the host runs by itself.

They are the files that its tools load, the scripts that those name, and all that symlinks on the
way lead to. Letter case is ignored, as some file systems ignore it.
"""

import itertools
import os
from collections.abc import Iterator

from claude_box.guards import hostrun
from claude_box.guards.hostrun import HostRun
from claude_box.guards.survey import Survey
from claude_box.guards.watching import references
from claude_box.guards.watching.fingerprints import snapshot
from claude_box.host.git import repoconfig
from claude_box.host.untrusted import read_start, real_path
from claude_box.policy.mounts import routes
from claude_box.policy.paths import ancestors

_MOST_LINKS = 40
_MOST_BYTES = 1 << 20
_MOST_WORDS = 2000
_COMMAND_SETTINGS = (
    *("command", "cmd", "program", "driver", "helper", "fsmonitor", "editor", "pager", "askpass"),
    *("clean", "smudge", "process", "textconv", "external"),
)


class LoadedPaths:
    def __init__(self, survey: Survey, home: str) -> None:
        self._mounts = survey.policy.mounts
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._on_the_way: set[str] = set()
        items = [*survey.host_run.values(), *hostrun.alert_only(self._mounts, survey.landmarks)]
        items = [item for item in items if item.kind != hostrun.REPOSITORY]
        files = {path: item for path, (item, _) in snapshot(self._mounts, items).files.items()}
        for path in (*(item.path for item in items), *files):
            self._folders.add(self._follow(path))
        tops = [os.path.dirname(path) for path in survey.landmarks if path.endswith("/.git")]
        for named in (
            *(item.path for item in references.named_by(files, home, self._is_in_mounts)),
            *(each for path, item in files.items() for each in _scripts(path, item, tops)),
        ):
            self._files.add(self._follow(named))

    def covers(self, host: str, is_link: bool) -> bool:
        """`is_link` says that the path is a symlink before the change, or after it."""
        host = host.casefold()
        if host in self._files or (is_link and host in self._on_the_way):
            return True
        return not self._folders.isdisjoint(ancestors(host))

    def _is_in_mounts(self, path: str) -> bool:
        return bool(routes(self._mounts, real_path(path) or ""))

    def _follow(self, path: str) -> str:
        """Resolves a path as the kernel would, and notes each name that it passes."""
        reached, pending, links = "/", path.split("/")[::-1], 0
        while pending and links < _MOST_LINKS:
            reached = os.path.normpath(os.path.join(reached, pending.pop()))
            self._on_the_way.add(reached.casefold())
            try:
                target = os.readlink(reached)
            except (OSError, ValueError):
                continue
            reached = "/" if target.startswith("/") else os.path.dirname(reached)
            pending += target.split("/")[::-1]
            links += 1
        return reached.casefold()


def _scripts(path: str, item: HostRun, work_trees: list[str]) -> Iterator[str]:
    """Yields the paths that a git hook, a git setting or a direnv script may run."""
    is_script = item.kind == hostrun.GIT_HOOKS or os.path.basename(path) == ".envrc"
    if not (is_script or item.kind == hostrun.GIT_CONFIG):
        return
    content = read_start(real_path(path) or path, _MOST_BYTES) or b""
    if is_script:
        lines = [x for x in os.fsdecode(content).splitlines() if not x.lstrip().startswith("#")]
    else:
        settings = repoconfig.parse(content)
        lines = [value for key, value in settings if key.endswith(_COMMAND_SETTINGS)]
    words = (word for line in lines for word in references.words(line))
    for word in itertools.islice(words, _MOST_WORDS):
        for folder in {os.path.dirname(path), *work_trees}:
            if "/" in word or "." in word or os.path.isfile(f"{folder}/{word}"):
                yield os.path.normpath(os.path.join(folder, word))
