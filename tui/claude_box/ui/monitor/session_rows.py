"""A session's two lines in the list.

    ◐ shop       Add retries to payments     unapplied  +52 -3
      working    Bash pytest -q, 2m      secret  3 denied  88k

The project and the state always stay. The remarks at the right give way, the least important
first, so that the title and the action keep some room.
"""

import time
from collections.abc import Sequence

from textual.content import Content

from claude_box.policy.usage import short_count
from claude_box.session.changes.copies import CopyState
from claude_box.store.record import Activity, ChangeCount, Record, State
from claude_box.store.status import needs_you, waiting_for
from claude_box.text import age, counted, plain
from claude_box.ui.columns import GAP
from claude_box.ui.monitor import words
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_LEAST_TEXT = 14
_MINUTE = 60


def lines(
    record: Record, copy: CopyState | None, project_width: int, width: int
) -> tuple[Content, Content]:
    def line(mark: Content, first: Content, rest: Content) -> Content:
        return Content.assemble(mark, " ", _fit(first, project_width), GAP, rest)

    room = max(1, width - 2 - project_width - len(GAP))
    title = words.text(record.title or record.id, "" if record.title else MUTED)
    if record.label and record.topic:
        title += words.text(f"{GAP}{record.topic}", MUTED)
    copy_state, change = _copy_state(copy, record), _change(record.changes)
    above = _spread(title, _LEAST_TEXT, room, (copy_state, change), last=change)

    is_asking = needs_you(record)
    action = words.text(doing(record, time.time()), WARNING if is_asking else MUTED)
    used = record.usage.total if record.usage else 0
    tokens = words.text(short_count(used) if used else "", MUTED)
    denied = words.text(f"{words.number(record.denied)} denied" if record.denied else "", BAD)
    least = action.cell_length if is_asking else _LEAST_TEXT
    below = _spread(action, least, room, (words.taint_badge(record.taint), tokens, denied), tokens)
    return (
        line(words.mark(record), words.text(record.project, "bold"), above),
        line(Content(" "), words.state(record), below),
    )


def doing(record: Record, now: float) -> str:
    """What the session waits for or is doing. Only a hold counts seconds, so rows stay still."""
    if waiting := waiting_for(record, now):
        return waiting
    if record.problem:
        return ""
    if record.action:
        seconds = now - (record.action_since or now)
        return plain(record.action) + f", {age(seconds)}" * (seconds >= _MINUTE)
    verb, then = ("ended", record.ended) if record.ended else ("started", record.started)
    return f"{verb} {age(now - then)} ago" if now - then >= _MINUTE else f"{verb} just now"


def _fit(text: Content, width: int) -> Content:
    return text.truncate(width, ellipsis=True, pad=True)


def _spread(
    text: Content, least: int, width: int, remarks: Sequence[Content], last: Content
) -> Content:
    """Gives the text its least width, and then each remark that fits. `last` ends the line."""
    spare, kept = width - min(text.cell_length, least), []
    for remark in filter(None, remarks):
        if len(GAP) + remark.cell_length <= spare:
            spare -= len(GAP) + remark.cell_length
            kept.append(remark)
    right = Content().join(GAP + each for each in sorted(kept, key=lambda each: each is last))
    return _fit(text, width - right.cell_length) + right


def _change(changes: ChangeCount | None) -> Content:
    if not (changes and changes.files):
        return Content()
    if not (changes.added or changes.removed):
        return words.text(counted(changes.files, "file"), MUTED)
    added, removed = words.number(changes.added), words.number(changes.removed)
    return Content.assemble((f"+{added}", GOOD), " ", (f"−{removed}", BAD))


def _copy_state(state: CopyState | None, record: Record) -> Content:
    """Is empty for a session that works in place."""
    is_between_checkpoints = record.state is State.RUNNING and record.activity is not Activity.IDLE
    if state is CopyState.APPLIED and is_between_checkpoints:
        return words.text("in use", MUTED)
    if state is CopyState.APPLIED and not (record.changes and record.changes.files):
        return words.text("unchanged", MUTED)
    return words.text(state or "", WARNING if state is CopyState.UNAPPLIED else MUTED)
