"""Says what a session is doing, in what order sessions are listed, and what is news to the user.

`ls`, the TUI and the `notify` command all take their words from here. All text is one plain line.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from claude_box.policy.hosts import join_host_port
from claude_box.store.record import Activity, Record, State
from claude_box.text import plain


class NoticeKind(StrEnum):
    NEEDS_YOU = "needs-you"
    TURN_FINISHED = "turn-finished"
    ENDED = "ended"


class Notice(NamedTuple):
    """Something about a session that the user is told at once."""

    kind: NoticeKind
    text: str
    """A sentence that names the session."""


def needs_you(record: Record) -> bool:
    is_waiting = record.questions or record.activity is Activity.WAITING or record.out_of_budget
    return record.state is State.RUNNING and bool(is_waiting)


def state_word(record: Record) -> str:
    if record.problem:
        return "corrupt"
    if record.state is State.EXITED:
        return record.outcome
    if record.paused:
        return "paused"
    return "needs you" if needs_you(record) else record.activity or record.state


def waiting_for(record: Record, now: float | None = None) -> str | None:
    """Say why a session needs the user: `held example.org:443, 94 s`, `asks: Which database?`.

    Without `now`, the time is left out.
    """
    if not needs_you(record):
        return None
    if record.questions:
        first, *others = record.questions
        held = f"held {plain(first.subject)}"
        held += f" and {len(others)} more" if others else ""
        return held if now is None else f"{held}, {max(now - first.since, 0):.0f} s"
    if record.out_of_budget:
        return "out of budget"
    return f"asks: {plain(record.asks)}" if record.asks else "waits for an answer"


def in_order(records: Iterable[Record]) -> list[Record]:
    """Sort those that need the user first, then the running, then the ended; in each the newest.

    A row does not move when its agent starts or finishes a turn.
    """
    return sorted(
        records,
        key=lambda each: (
            not needs_you(each),
            each.state is not State.RUNNING,
            -each.started,
            each.id,
        ),
    )


def notice(before: Record, after: Record) -> Notice | None:
    """Compare two readings of one session's record, and return the most urgent news, if any."""
    name = plain(after.label or f"{after.project} ({after.id})")
    if after.state is not State.RUNNING:
        ended = Notice(NoticeKind.ENDED, f"{name} has ended: {state_word(after)}")
        return ended if before.state is State.RUNNING else None
    if _needs(after) - _needs(before):
        return Notice(NoticeKind.NEEDS_YOU, f"{name} needs you: {waiting_for(after)}")
    # A headless run ends with its turn, and that is told instead.
    if after.turns > before.turns and after.terminal and not after.out_of_budget:
        return Notice(NoticeKind.TURN_FINISHED, f"{name} has finished its turn")
    return None


def _needs(record: Record) -> set[str]:
    """Name each thing that the session waits for. A second connection to one host is no more."""
    needs = {join_host_port(each.host, each.port) for each in record.questions}
    if record.asks:
        needs.add(f"asks {record.asks}")
    return needs or set(filter(None, [waiting_for(record)]))
