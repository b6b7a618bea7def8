"""The Access tab: a session's host rules and mounts, and what was found in them."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, cast

from textual.binding import Binding, BindingType
from textual.content import Content

from claude_box.control import client
from claude_box.policy.verdict import Verdict
from claude_box.store.record import Record, RuleRecord, State
from claude_box.text import plain, tilde
from claude_box.ui.base import BaseApp
from claude_box.ui.dialogs import Confirm, Notice
from claude_box.ui.monitor import words
from claude_box.ui.monitor.filter import Filtered
from claude_box.ui.monitor.model.history import TimelineEntry
from claude_box.ui.table import Table
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_ALIGNED_UP_TO = 32
_LEAST_WIDTH = 20


class Entry(NamedTuple):
    line: Content
    subject: str = ""
    """The rule, path or sentence, in full. A heading has none."""
    rule: RuleRecord | None = None


class AccessTable(Table[Entry], Filtered):
    COLUMNS = ()
    HEADER = 0
    BINDING_GROUP_TITLE = "Monitor: access"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "details"),
        Binding("d", "revoke", "revoke", tooltip="Take the selected host rule out of force"),
    ]
    _record: Record | None = None
    _alerts: Sequence[TimelineEntry] = ()
    _drawn: object = None

    def show_session(self, record: Record | None, alerts: Sequence[TimelineEntry]) -> None:
        if (record and record.id) != (self._record and self._record.id):
            self.cursor = None
        self._record, self._alerts = record, alerts
        self.refilter()

    def on_resize(self) -> None:
        self.refilter()

    def refilter(self) -> None:
        record, width = self._record, self.size.width - 4  # The cursor and the scroll bar.
        drawn = (record and (record.id, record.rules), len(self._alerts), width, self.filter)
        if drawn == self._drawn:
            return
        self._drawn, before = drawn, self.selected
        rows: list[Entry] = []
        for title, body in _sections(record, self._alerts, width).items() if record else ():
            if kept := [each for each in body if self.matches(f"{each.line.plain} {each.subject}")]:
                rows += Entry(Content()), Entry(Content.styled(title, "bold")), *kept
        rows = rows[1:]
        # A cursor whose rule has gone selects nothing, so that `d` cannot take its neighbour.
        self.cursor = rows.index(before) if before in rows else None
        self.when_empty = self.no_match if record else "No session is selected."
        self.set_rows(rows)
        self.refresh_bindings()

    def line(self, row: Entry, width: int) -> Content:
        return row.line.truncate(width, ellipsis=True)

    def copied(self, row: Entry) -> str:
        return row.subject

    def action_move(self, rows: int) -> None:
        """Steps over headings."""
        start, step = (0, 1) if self.cursor is None else (self.cursor + rows, rows // abs(rows))
        onward = range(start, len(self.rows) if step > 0 else -1, step)
        self.select(next((index for index in onward if self.rows[index].subject), start))

    def action_open(self) -> None:
        if (row := self.selected) and row.subject:
            shown = " ".join(row.line.plain.split())
            self.app.push_screen(Notice("Access", row.subject if shown in row.subject else shown))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "revoke" or (
            self._record is not None and self._record.state is State.RUNNING
        )

    def action_revoke(self) -> None:
        record, rule = self._record, self.selected and self.selected.rule
        if not (record and rule):
            self.notify("Select a host rule first.")
            return
        if not rule.is_revocable:
            self.notify("A deny rule that a session started with holds until it ends.")
            return

        def revoke() -> str:
            return "; ".join(client.revoke(record, rule.rule)) or f"Revoked {rule.rule}"

        def answered(yes: bool | None) -> None:
            if yes:
                cast(BaseApp, self.app).carry_out(f"Could not revoke {rule.rule}", revoke)

        lines = f"{rule.verdict} {rule.rule}", "", "It changes this session, and no saved setting."
        self.app.push_screen(Confirm(f"Revoke in {record.name}?", *lines, verb="Revoke"), answered)


def _sections(
    record: Record, alerts: Sequence[TimelineEntry], width: int
) -> dict[str, list[Entry]]:
    if record.problem:
        return {"Problem": _wrapped([record.problem], BAD, width)}
    mounts = [(_access(each.writable), each.target, tilde(each.host)) for each in record.mounts]
    findings = [(_treatment(each.treatment), each.path, each.kind) for each in record.findings]
    # A group can bring dozens of rules, so the user's own come first.
    rules = sorted(record.rules, key=lambda rule: (rule.at_launch, bool(rule.origin)))
    hosts = _aligned([(words.verdict(rule.verdict), rule.rule, _origin(rule)) for rule in rules])
    return {
        "Mounts": _entries(_aligned(mounts), (each.host for each in record.mounts)),
        "Alerts": _wrapped([alert.reason for alert in alerts], WARNING, width),
        "Secret-shaped files at launch": _entries(
            _aligned(findings), (each.path for each in record.findings)
        )
        or [Entry(words.text("none", MUTED))],
        "Host rules": [Entry(line, r.rule, r) for line, r in zip(hosts, rules, strict=True)],
        "Also given": _wrapped(record.grants, "", width),
    }


def _entries(lines: Iterable[Content], subjects: Iterable[str]) -> list[Entry]:
    return list(map(Entry, lines, subjects))


def _origin(rule: RuleRecord) -> str:
    if rule.at_launch:
        return rule.origin or "from the launch"
    verb = "allowed" if rule.verdict is Verdict.ALLOW else "denied"
    return f"you {verb} it" + " once" * rule.once


def _wrapped(sentences: Sequence[str], style: str, width: int) -> list[Entry]:
    return [
        Entry("  " + line if index else line, sentence)
        for sentence in sentences
        for index, line in enumerate(words.text(sentence, style).wrap(max(_LEAST_WIDTH, width - 2)))
    ]


def _access(writable: bool) -> Content:
    return words.text("rw", WARNING) if writable else words.text("ro", GOOD)


def _treatment(treatment: str) -> Content:
    return words.text(treatment, GOOD if treatment in ("hidden", "masked") else WARNING)


def _aligned(rows: Sequence[tuple[Content, str, str]]) -> list[Content]:
    """A long path pushes its remark to the right."""
    first = max((word.cell_length for word, _, _ in rows), default=0)
    second = min(max((len(plain(path)) for _, path, _ in rows), default=0), _ALIGNED_UP_TO)
    return [
        Content.assemble(
            word.truncate(first, pad=True), f"  {plain(path):{second}}  ", words.text(remark, MUTED)
        )
        for word, path, remark in rows
    ]
