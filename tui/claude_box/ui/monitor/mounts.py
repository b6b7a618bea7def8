"""The lines of the Mounts tab: what a session was given, and what was found in it."""

from collections.abc import Sequence

from textual.content import Content

from claude_box.session.store import Record
from claude_box.text import plain, tilde
from claude_box.ui.look import GOOD, MUTED, WARNING
from claude_box.ui.monitor import words
from claude_box.ui.monitor.history import Moment

_ALIGNED_UP_TO = 32


def mount_lines(record: Record, alerts: Sequence[Moment]) -> list[Content]:
    mounts = [
        (_access(mount.writable), mount.target, tilde(str(mount.host))) for mount in record.mounts
    ]
    findings = [
        (_treatment(finding.treatment), finding.path, finding.kind) for finding in record.findings
    ]
    sections = {
        "Mounts": _aligned(mounts),
        "Alerts": [words.text(alert.reason, WARNING) for alert in alerts],
        "Secret-shaped files at launch": _aligned(findings) or [words.text("none", MUTED)],
        "Also given": [words.text(grant) for grant in record.grants],
    }
    lines: list[Content] = []
    for title, body in sections.items():
        if body:
            lines += [Content(), Content.styled(title, "bold"), *("  " + line for line in body)]
    return lines[1:]


def _access(writable: bool) -> Content:
    return words.text("rw", WARNING) if writable else words.text("ro", GOOD)


def _treatment(treatment: str) -> Content:
    return words.text(treatment, GOOD if treatment == "hidden" else WARNING)


def _aligned(rows: Sequence[tuple[Content, str, str]]) -> list[Content]:
    """Nothing is cut: a long path pushes its remark to the right."""
    first = max((word.cell_length for word, _, _ in rows), default=0)
    second = min(max((len(plain(path)) for _, path, _ in rows), default=0), _ALIGNED_UP_TO)
    return [
        Content.assemble(
            word.truncate(first, pad=True), f"  {plain(path):{second}}  ", words.text(remark, MUTED)
        )
        for word, path, remark in rows
    ]
