"""How the monitor spells states, verdicts, times and sizes. Each has a word as well as a colour."""

import time
from collections.abc import Sequence

from textual.content import Content

from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.verdict import Verdict
from claude_box.store.record import Activity, EndReason, Record, State
from claude_box.text import plain
from claude_box.ui.monitor.model.history import EventHistory
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

ATTENTION = f"bold {WARNING}"
ALARM = f"bold {BAD}"

_VERDICTS = {
    Verdict.ALLOW: ("allow", GOOD),
    Verdict.ASK: ("ASK", ATTENTION),
    Verdict.DENY: ("DENY", ALARM),
}
_BARS = "▂▃▄▅▆▇"


def text(value: object, style: str = "") -> Content:
    """A value from a box, with no meaning as markup or to the terminal."""
    return Content.styled(plain(value), style) if style else Content(plain(value))


def needs_you(record: Record) -> bool:
    waiting = bool(record.questions) or record.activity is Activity.WAITING
    return waiting and record.state is State.RUNNING


def state(record: Record) -> Content:
    if record.problem:
        return text("corrupt", BAD)
    if record.state is State.LOST:
        return text("lost", BAD)
    if record.state is State.EXITED:
        has_failed = record.exit_code and record.end_reason is not EndReason.STOPPED
        return text(record.outcome, BAD if has_failed else MUTED)
    if record.paused:
        return text("paused", WARNING)
    if needs_you(record):
        return text("needs you", ATTENTION)
    return text(record.activity or "running", "" if record.activity is Activity.IDLE else GOOD)


def state_counts(records: Sequence[Record]) -> Content:
    """How many sessions are in each state, and how many wait for the user."""
    counts = ((sum(record.state is state for record in records), state) for state in State)
    parts = [text(f"{count:,} {state}", MUTED) for count, state in counts if count]
    if waiting := sum(map(needs_you, records)):
        verb = "needs" if waiting == 1 else "need"
        parts.insert(0, text(f"{waiting} {verb} you", ATTENTION))
    return Content.styled(", ", MUTED).join(parts)


def taint_style(kind: str) -> str:
    return ALARM if kind == Label.SECRET else ATTENTION


def taint_kind(taint: Taint) -> Content:
    """Spells the kind, with a question mark if its source only may have been read."""
    if taint.certain:
        return text(taint.kind.value, taint_style(taint.kind))
    return text(f"{taint.kind.value}?", ATTENTION)


def taint_badge(taint: Sequence[Taint]) -> Content:
    """The gravest kind, the last part of its first source, and how many more there are."""
    if not taint:
        return Content()
    first = min(taint, key=lambda each: (each.kind is not Label.SECRET, not each.certain))
    source = plain(first.source)
    if source.startswith("/"):
        source = source.rstrip("/").rpartition("/")[2]
    more = f" +{len(taint) - 1}" if len(taint) > 1 else ""
    return Content.assemble(taint_kind(first), f" {source}{more}")


def verdict(value: Verdict, count: int = 1) -> Content:
    word, style = _VERDICTS[value]
    return text(word + times(count), style)


def times(count: int) -> str:
    return f" ×{number(count)}" if count > 1 else ""


def number(count: int) -> str:
    return str(count) if count < 10_000 else f"{count // 1000}k"


def tally(count: int, style: str = "") -> Content:
    return text(number(count), style if count else MUTED)


def clock(moment: float) -> Content:
    return text(date(moment).rpartition(" ")[2], MUTED)


def date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def size(count: int) -> str:
    for unit, length in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= length:
            whole, tenths = divmod(count * 10 // length, 10)
            return f"{whole}.{tenths} {unit}" if whole < 10 else f"{whole} {unit}"
    return f"{count} B"


def sparkline(values: Sequence[int]) -> Content:
    """The lowest bar means nothing at all, so that a little differs from none."""
    top = max(values, default=0)
    return Content().join(
        text(_BARS[value * (len(_BARS) - 1) // top], "$text-secondary")
        if value > 0
        else text("▁", "$foreground 20%")
        for value in values
    )


def no_rows(
    record: Record | None, history: EventHistory | None, wanted: str, otherwise: str
) -> str:
    """Why a table is empty. A log that is unread, unreadable or empty are different things."""
    if record is None:
        return "No session is selected."
    if history is None:
        return "Reading the log…"
    if history.problem:
        return f"The log cannot be read: {history.problem}."
    return f"Nothing matches {plain(wanted)}. Esc clears the filter." if wanted else otherwise


def stream_state(following: bool, wanted: str) -> Content:
    state = Content("following") if following else text("paused", ATTENTION)
    return text(f"/{wanted}", ATTENTION) + "; " + state if wanted else state
