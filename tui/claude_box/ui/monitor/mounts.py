"""The Mounts tab: what a session was given, and what was found in it."""

from collections.abc import Sequence

from textual.content import Content

from claude_box.store.record import Record
from claude_box.text import plain, tilde
from claude_box.ui.line_view import LineView
from claude_box.ui.monitor import words
from claude_box.ui.monitor.model.history import TimelineEntry
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_ALIGNED_UP_TO = 32
_LEAST_WIDTH = 20


class MountsView(LineView):
    _record: Record | None = None
    _alerts: Sequence[TimelineEntry] = ()
    _drawn: tuple[str | None, int, int] | None = None

    def show_session(self, record: Record | None, alerts: Sequence[TimelineEntry]) -> None:
        self._record, self._alerts = record, alerts
        self.on_resize()

    def on_resize(self) -> None:
        record, width = self._record, self.size.width - 1  # One column is the scroll bar's.
        if (drawn := (record.id if record else None, len(self._alerts), width)) != self._drawn:
            self._drawn = drawn
            self.show(_lines(record, self._alerts, width) if record else [])


def _lines(record: Record, alerts: Sequence[TimelineEntry], width: int) -> list[Content]:
    if record.problem:
        return _wrapped([record.problem], BAD, width)
    mounts = [
        (_access(mount.writable), mount.target, tilde(str(mount.host))) for mount in record.mounts
    ]
    findings = [
        (_treatment(finding.treatment), finding.path, finding.kind) for finding in record.findings
    ]
    sections = {
        "Mounts": _aligned(mounts),
        "Alerts": _wrapped([alert.reason for alert in alerts], WARNING, width - 2),
        "Secret-shaped files at launch": _aligned(findings) or [words.text("none", MUTED)],
        "Also given": _wrapped(record.grants, "", width - 2),
    }
    lines: list[Content] = []
    for title, body in sections.items():
        if body:
            lines += [Content(), Content.styled(title, "bold"), *("  " + line for line in body)]
    return lines[1:]


def _wrapped(sentences: Sequence[str], style: str, width: int) -> list[Content]:
    return [
        "  " + line if index else line
        for sentence in sentences
        for index, line in enumerate(words.text(sentence, style).wrap(max(_LEAST_WIDTH, width - 2)))
    ]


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
