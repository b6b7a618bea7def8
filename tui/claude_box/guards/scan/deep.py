"""The deep scan: reads source code and tracked files too, and names the line of each secret."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from claude_box.guards.scan.content import secrets_in_file
from claude_box.guards.scan.file_types import BINARY, ending_of, is_sample
from claude_box.guards.scan.findings import Finding, ScanReport, report
from claude_box.guards.scan.parallel import ParallelWalk
from claude_box.guards.scan.untracked import read_text
from claude_box.host.git.repository import Tracking
from claude_box.policy.mounts import Mount, routes

LARGEST = 8 << 20
MOST_LINES = 100
"""So many are named in one file."""


def scan(mounts: Sequence[Mount], *, everything: bool = False) -> ScanReport:
    """Unless `everything` is set, only private keys and known tokens count in a sample."""
    seen, tracking = ParallelWalk(mounts, everything=everything, every_file=True).run(), Tracking()
    files, seen.others = seen.others, []
    by_name = report(mounts, seen, tracking)
    kinds = {str(finding.host_path): finding.kind for finding in by_name.findings}
    roots = {str(mount.tree) for mount in mounts}
    findings, samples = [], 0
    for host in files:
        lines = _lines(host, is_sample=False)
        if lines and not everything and host not in kinds and is_sample(roots, host):
            lines = _lines(host, is_sample=True)
            samples += not lines
        findings += [
            Finding(path, Path(host), kinds.get(host, kind), tracking.entry(host) is not None, line)
            for line, kind in lines.items()
            for path in routes(mounts, host)
        ]
    with_lines = {finding.path for finding in findings}
    findings += [each for each in by_name.findings if each.path not in with_lines]
    findings.sort(key=lambda finding: (finding.path, finding.line))
    listed = tuple(each for each in by_name.listed if each.path not in with_lines)
    return replace(by_name, findings=tuple(findings), listed=listed, samples=samples)


def _lines(host: str, *, is_sample: bool) -> dict[int, str]:
    """Return the number of each line that holds a secret, with the secret's kind."""
    name, text = os.path.basename(host), b""
    with contextlib.suppress(PermissionError):
        text = b"" if ending_of(name) in BINARY else read_text(host, LARGEST)
    kinds: dict[int, str] = {}
    for secret in itertools.islice(secrets_in_file(name, text, is_sample=is_sample), MOST_LINES):
        kinds.setdefault(text.count(b"\n", 0, secret.offset) + 1, secret.kind)
    return kinds
