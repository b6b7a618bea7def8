"""The deep scan: reads source code and tracked files too, and names the line of each secret."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from claude_box.guards.scan.content import secrets_in
from claude_box.guards.scan.file_types import BINARY, SOURCE, ending_of
from claude_box.guards.scan.findings import Finding, ScanReport, report
from claude_box.guards.scan.untracked import read_text
from claude_box.guards.scan.walk import Walk
from claude_box.host.git.repository import Tracking
from claude_box.policy.mounts import Mount, routes

LARGEST = 8 << 20
MOST_LINES = 100
"""So many are named in one file."""


def scan(mounts: Sequence[Mount], *, everything: bool = False) -> ScanReport:
    seen, tracking = Walk(mounts, everything=everything, every_file=True).run(), Tracking()
    files, seen.others = seen.others, []
    by_name = report(mounts, seen, tracking)
    kinds = {str(finding.host_path): finding.kind for finding in by_name.findings}
    findings = [
        Finding(path, Path(host), kinds.get(host, kind), tracking.entry(host) is not None, line)
        for host in files
        for line, kind in _lines(host)
        for path in routes(mounts, host)
    ]
    with_lines = {finding.path for finding in findings}
    findings += [each for each in by_name.findings if each.path not in with_lines]
    findings.sort(key=lambda finding: (finding.path, finding.line))
    listed = tuple(each for each in by_name.listed if each.path not in with_lines)
    return replace(by_name, findings=tuple(findings), listed=listed)


def _lines(host: str) -> Iterator[tuple[int, str]]:
    """Yield the number of each line that holds a secret, and the secret's kind."""
    ending, text = ending_of(os.path.basename(host)), b""
    with contextlib.suppress(PermissionError):
        text = b"" if ending in BINARY else read_text(host, LARGEST)
    kinds: dict[int, str] = {}
    for secret in itertools.islice(secrets_in(text, is_source=ending in SOURCE), MOST_LINES):
        kinds.setdefault(text.count(b"\n", 0, secret.offset) + 1, secret.kind)
    yield from kinds.items()
