"""How `ls` shows sessions: as a table, or as JSON."""

import time
from collections.abc import Mapping, Sequence

from claude_box import codec
from claude_box.policy.hosts import join_host_port
from claude_box.store.record import Activity, Record, State
from claude_box.text import age, plain, tilde

_HEADINGS = ("ID", "LABEL", "STATE", "AGE", "ALLOWED", "DENIED", "TAINT", "WORKSPACE")


def as_object(record: Record, copy: str | None = None) -> dict[str, object]:
    return {
        "id": record.id,
        "label": record.label,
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
            {"connection": each.connection, "host": each.host, "port": each.port}
            for each in record.questions
        ],
        "log": str(record.log),
    }


def table(records: Sequence[Record], now: float, copies: Mapping[str, str | None]) -> list[str]:
    """`copies` has the state of each session's copy. Without any copy there is no such column."""
    rows = [_HEADINGS, *(_row(record, now) for record in records)]
    if any(copies.values()):
        column = ("COPY", *(copies[record.id] or "-" for record in records))
        rows = [(*row[:3], cell, *row[3:]) for row, cell in zip(rows, column, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return lines + [
        f"{plain(record.name)} is waiting for an answer: "
        f"claude-box allow {record.id} {plain(join_host_port(question.host, question.port))}"
        for record in records
        for question in record.questions[:1]
    ]


def _row(record: Record, now: float) -> tuple[str, ...]:
    if record.problem:
        return (plain(record.id), "-", "corrupt", *"-----")
    return (
        plain(record.id),
        plain(record.label or "-"),
        _state(record),
        age(now - record.started),
        str(record.allowed),
        str(record.denied),
        ",".join(sorted({each.kind for each in record.taint})) or "-",
        tilde(record.workspace) or "-",
    )


def _state(record: Record) -> str:
    if record.state is State.EXITED:
        return record.outcome
    if record.paused:
        return "paused"
    if record.questions or record.activity is Activity.WAITING:
        return "needs you"
    return record.activity or record.state


def _moment(seconds: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)) if seconds else None
