"""How `ls` shows sessions: as a table, or as JSON."""

import time
import unicodedata
from collections.abc import Mapping, Sequence

from claude_box import codec
from claude_box.policy.profile import AgentName
from claude_box.policy.usage import dollars, short_count
from claude_box.store.record import Record
from claude_box.store.status import needs_you, state_word, waiting_for
from claude_box.text import age, plain, tilde

_HEADINGS = ("ID", "LABEL", "STATE", "AGE", "ALLOWED", "DENIED", "TAINT", "WORKSPACE")


def as_object(record: Record, copy: str | None = None) -> dict[str, object]:
    return {
        "id": record.id,
        "label": record.label,
        "agent": record.agent,
        "state": record.state,
        "activity": record.activity,
        "exit_code": record.exit_code,
        "end_reason": record.end_reason,
        "paused": record.paused,
        "workspace": record.workspace,
        "copy": copy,
        "changes": codec.encode(record.changes),
        "taint": [
            {"kind": each.kind, "source": each.source}
            | ({} if each.certain else {"certain": False})
            for each in record.taint
        ],
        "started": _moment(record.started),
        "ended": _moment(record.ended),
        "profile": record.profile,
        "engine": record.engine,
        "terminal": record.terminal,
        "allowed": record.allowed,
        "denied": record.denied,
        "alerts": record.alerts,
        "questions": [
            {
                "connection": each.connection,
                "host": each.host,
                "port": each.port,
                "since": _moment(each.since),
            }
            for each in record.questions
        ],
        "log": str(record.log),
        "title": record.title,
        "topic": record.topic,
        "action": record.action,
        "needs_you": needs_you(record),
        "waiting_for": waiting_for(record),
        "asks": record.asks,
        "turns": record.turns,
        "usage": codec.encode(record.usage),
        "budget": record.budget,
        "cost_usd": record.cost,
        "conversation": record.conversation,
    }


def table(
    records: Sequence[Record],
    now: float,
    copies: Mapping[str, str | None],
    width: int | None = None,
) -> list[str]:
    """`copies` has the state of each session's copy. A column that no session needs is left out.

    What a session is about comes last, or on a line of its own if `width` has no room for it.
    """
    rows = [_HEADINGS, *(_row(record, now) for record in records)]
    has_other_agents = any(record.agent not in (None, AgentName.CLAUDE) for record in records)
    for at, heading, cells in (
        (len(_HEADINGS), "TOKENS", [_tokens(record) for record in records]),
        (len(_HEADINGS), "CHANGE", [_change(record) for record in records]),
        (3, "COPY", [copies.get(record.id) for record in records]),
        (2, "AGENT", [record.agent for record in records] if has_other_agents else []),
    ):
        if any(cells):
            column = (heading, *(cell or "-" for cell in cells))
            rows = [(*row[:at], cell, *row[at:]) for row, cell in zip(rows, column, strict=True)]
    about = [_about(record, now) for record in records]
    last = ("TITLE" if any(about) else "", *about)
    lines = aligned([(*row, cell) for row, cell in zip(rows, last, strict=True)])
    if width and max(map(_cells, lines)) > width:
        lines = aligned(rows)
        for number, text in reversed(list(enumerate(about, 2))):
            lines[number:number] = [f"  {text}"] if text else []
    return lines + [
        f"{plain(record.name)} is waiting for an answer: "
        f"claude-box allow {record.id} {plain(question.argument)}"
        for record in records
        for question in record.questions[:1]
    ]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _cells(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _cells(text: str) -> int:
    """Return how many of a terminal's columns the text takes."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _about(record: Record, now: float) -> str:
    doing = waiting_for(record, now)
    if not doing and record.action:
        doing = f"{plain(record.action)}, {age(now - (record.action_since or now))}"
    return "  ".join(filter(None, (plain(record.topic or ""), doing and f"[{doing}]")))


def _tokens(record: Record) -> str | None:
    if not record.usage or not (record.usage.total or record.budget):
        return None
    budget = f"/{short_count(record.budget)}" if record.budget else ""
    cost = f" {dollars(record.cost)}" if record.cost else ""
    return short_count(record.usage.total) + budget + cost


def _change(record: Record) -> str | None:
    changes = record.changes
    return f"+{changes.added} -{changes.removed}" if changes and changes.files else None


def _row(record: Record, now: float) -> tuple[str, ...]:
    if record.problem:
        return (plain(record.id), "-", "corrupt", *"-----")
    return (
        plain(record.id),
        plain(record.label or "-"),
        state_word(record),
        age(now - record.started),
        str(record.allowed),
        str(record.denied),
        ",".join(sorted({each.kind for each in record.taint})) or "-",
        tilde(record.workspace) or "-",
    )


def _moment(seconds: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)) if seconds else None
