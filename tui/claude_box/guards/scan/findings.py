"""Finds secret-shaped files and unix sockets in the mounts."""

import errno
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from claude_box.frozen import Frozen
from claude_box.guards.scan import untracked
from claude_box.guards.scan.signatures import CONFIRM_BYTES, DOTENV, as_utf8, signatures_for
from claude_box.guards.scan.walk import OnFilesSeen, Sightings, Walk
from claude_box.host.git.repository import Tracking, common_folder, is_own_config, pointed_at
from claude_box.host.untrusted import NotRegularFile, follow, open_regular
from claude_box.policy.layout import is_within
from claude_box.policy.mounts import Mount, routes
from claude_box.policy.paths import ancestors

SOCKET = "socket"

_DEEPEST_UNREADABLE = 64
"""Hiding a folder takes a mount for each folder above it, so a deeper one is reported by its
ancestor at this depth."""


class Finding(Frozen):
    """A secret-shaped file that a scan found."""

    path: str
    """The path in the box. A file that two mounts lead to is two findings."""
    host_path: Path
    kind: str
    tracked: bool
    line: int | None = None
    """Only a deep scan says where in the file."""


class ScanReport(Frozen):
    """The result of a scan of the mounts."""

    findings: tuple[Finding, ...]
    files: int
    unreadable: tuple[Path, ...]
    """The folders that could not be scanned, as host paths."""
    listed: tuple[Finding, ...] = ()
    """The dotenv files in which no secret was seen. They get no guard."""
    unread: int = 0
    """How many untracked files lay past the bound on reading."""
    samples: int = 0
    """How many tests, manuals and logs a deep scan left out, since they hold only passwords."""

    @property
    def complete(self) -> bool:
        return not self.unreadable


def scan(
    mounts: Sequence[Mount],
    *,
    everything: bool = False,
    progress: OnFilesSeen | None = None,
    walk: type[Walk] = Walk,
) -> ScanReport:
    return report(mounts, walk(mounts, everything=everything).run(progress), Tracking())


def report(
    mounts: Sequence[Mount],
    seen: Sightings,
    tracking: Tracking,
    was_hidden: Callable[[str], bool] = lambda _: False,
) -> ScanReport:
    for path in seen.landmarks:  # A submodule's config is in a git folder, which is not walked.
        if path.endswith("/.git") and (git_folder := pointed_at(path, "gitdir: ")):
            config = f"{common_folder(git_folder)}/config"
            seen.candidates += [config] if routes(mounts, config) else []
    kinds, closed = confirm(mounts, seen)
    judged = untracked.judge(mounts, set(seen.others) - kinds.keys(), tracking, was_hidden)
    kinds |= judged.kinds
    harmless = {
        path: DOTENV
        for path in seen.candidates
        if path not in kinds
        and any(signature.kind == DOTENV for signature in signatures_for(path))
        and not os.path.islink(path)
    }

    def by_every_route(kinds: dict[str, str]) -> tuple[Finding, ...]:
        findings = (
            Finding(path, Path(host), kind, tracking.entry(host) is not None)
            for host, kind in kinds.items()
            for path in routes(mounts, host)
        )
        return tuple(sorted(findings, key=lambda finding: finding.path))

    unreadable = tuple(map(Path, sorted(unreadable_folders(mounts, (*seen.unreadable, *closed)))))
    return ScanReport(
        by_every_route(kinds), seen.files, unreadable, by_every_route(harmless), judged.unread
    )


def confirm(
    mounts: Sequence[Mount], seen: Sightings, is_known: Callable[[str], bool] = lambda _: False
) -> tuple[dict[str, str], list[str]]:
    """Read the start of each candidate that is not known yet, to see whether it holds a secret.

    Returns the kind of each finding by host path, and the folders that cannot be entered.
    """
    kinds = {path: SOCKET for path in seen.sockets if not is_known(path)}
    closed = []
    for candidate in seen.candidates:
        signatures = signatures_for("/.git/config" if is_own_config(candidate) else candidate)
        # A symlink gives the name, and the file that it leads to is the finding.
        path = follow(mounts, candidate) if signatures and os.path.islink(candidate) else candidate
        if not signatures or path is None or is_known(path):
            continue
        try:
            with open(open_regular(path), "rb", buffering=0) as file:
                content = as_utf8(file.read(CONFIRM_BYTES))
            signatures = [signature for signature in signatures if signature.confirm(content)]
        except (FileNotFoundError, NotADirectoryError, NotRegularFile):
            continue
        except OSError as error:
            if error.errno == errno.ELOOP:
                continue
            # Go by the name alone. A box could have closed the file, to open it again next time.
            if not os.path.lexists(path):
                closed.append(os.path.dirname(path))
                continue
        if signatures:
            kinds[path] = signatures[0].kind
            if path != candidate:
                seen.links[candidate] = path
    return kinds, closed


def unreadable_folders(mounts: Sequence[Mount], folders: Iterable[str]) -> set[str]:
    """Return each folder, or else its nearest ancestor that a stand-in can be mounted on."""
    found = set()
    for folder in folders:
        roots = [str(mount.tree) for mount in mounts if is_within(folder, str(mount.tree))]
        root = max(roots, key=len, default=folder)
        inside = [path for path in ancestors(folder) if len(path) >= len(root)]
        found.add(next(filter(_can_be_looked_up, inside[_DEEPEST_UNREADABLE::-1]), root))
    return found


def _can_be_looked_up(path: str) -> bool:
    """Return False if a folder above the path cannot be entered, or the path is too long."""
    try:
        os.lstat(path)
    except OSError as error:
        return error.errno not in (errno.EACCES, errno.ENAMETOOLONG)
    return True
