"""Finds secret-shaped files and unix sockets in the mounts."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from claude_box.checks.signatures import CONFIRM_BYTES, signatures_for
from claude_box.checks.walk import Progress, Sightings, Walk
from claude_box.host.repository import Tracking, common_folder, is_own_config, pointed_at
from claude_box.host.untrusted import follow, open_regular
from claude_box.policy.paths import routes
from claude_box.policy.plan import Mount

SOCKET = "socket"


@dataclass(frozen=True)
class Finding:
    path: str
    """In the box. A file that two mounts lead to is two findings."""
    host_path: Path
    kind: str
    tracked: bool


@dataclass(frozen=True)
class ScanReport:
    findings: tuple[Finding, ...]
    files: int
    unreadable: tuple[Path, ...]
    """Host folders."""

    @property
    def complete(self) -> bool:
        return not self.unreadable


def scan(
    mounts: Sequence[Mount], *, everything: bool = False, progress: Progress | None = None
) -> ScanReport:
    return report(mounts, Walk(mounts, everything=everything).run(progress), Tracking())


def report(mounts: Sequence[Mount], seen: Sightings, tracking: Tracking) -> ScanReport:
    for path in seen.landmarks:  # A submodule's config is in a git folder, which is not walked.
        if path.endswith("/.git") and (git_folder := pointed_at(path, "gitdir: ")):
            config = f"{common_folder(git_folder)}/config"
            seen.candidates += [config] if routes(mounts, config) else []
    kinds, closed = confirm(mounts, seen)
    findings = [
        Finding(path, Path(host), kind, tracking.entry(host) is not None)
        for host, kind in kinds.items()
        for path in routes(mounts, host)
    ]
    findings.sort(key=lambda finding: finding.path)
    unreadable = {_closed_at(folder) for folder in (*seen.unreadable, *closed)}
    return ScanReport(tuple(findings), seen.files, tuple(map(Path, sorted(unreadable))))


def confirm(
    mounts: Sequence[Mount], seen: Sightings, known: Container[str] = ()
) -> tuple[dict[str, str], list[str]]:
    """The kind of each finding by host path, and the folders whose files cannot be opened.

    A file that is `known` is left unopened.
    """
    kinds = {path: SOCKET for path in seen.sockets if path not in known}
    closed = []
    for candidate in seen.candidates:
        signatures = signatures_for("/.git/config" if is_own_config(candidate) else candidate)
        # A symlink gives the name, and the file that it leads to is the finding.
        path = follow(mounts, candidate) if signatures and os.path.islink(candidate) else candidate
        if not signatures or path is None or path in known:
            continue
        try:
            with open(open_regular(path), "rb", buffering=0) as file:
                content = file.read(CONFIRM_BYTES)
            signatures = [signature for signature in signatures if signature.confirm(content)]
        except PermissionError:
            # The name has to do. A box could have closed the file, to open it again next time.
            if not os.path.lexists(path):
                closed.append(os.path.dirname(path))
                continue
        except OSError:
            continue
        if signatures:
            kinds[path] = signatures[0].kind
            if path != candidate:
                seen.links[candidate] = path
    return kinds, closed


def _closed_at(folder: str) -> str:
    """The folder itself, or the parent that can be listed but not entered."""
    try:
        os.lstat(folder)
    except PermissionError:
        return _closed_at(os.path.dirname(folder))
    except OSError:
        pass
    return folder
