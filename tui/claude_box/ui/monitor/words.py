"""How the monitor spells states, verdicts, times and sizes. Each has a word as well as a colour."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from textual.content import Content

from claude_box.policy.profile import Label
from claude_box.policy.taint import Taint
from claude_box.policy.usage import Usage, dollars, short_count
from claude_box.policy.verdict import Question, Verdict
from claude_box.store.record import Activity, EndReason, Record, State
from claude_box.store.status import needs_you, state_word
from claude_box.text import plain
from claude_box.ui.keys import pressing
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

if TYPE_CHECKING:  # The launcher's first frame needs this module, and no event log.
    from claude_box.ui.monitor.filter import Filtered
    from claude_box.ui.monitor.model.history import EventHistory

ATTENTION = f"bold {WARNING}"
ALARM = f"bold {BAD}"

VERDICT_WIDTH = len("failed ×999k")
_VERDICTS = {
    Verdict.ALLOW: ("allow", GOOD),
    Verdict.ASK: ("ASK", ATTENTION),
    Verdict.DENY: ("DENY", ALARM),
}
_COUNTED = ("working", "idle", "running", "paused", "ended")
_NAME = 14
"""The most cells of a label or a project that stand for a session."""
_BARS = "▂▃▄▅▆▇"


def text(value: object, style: str = "") -> Content:
    """A value from a box, with no meaning as markup or to the terminal."""
    return Content.styled(plain(value), style) if style else Content(plain(value))


def state(record: Record) -> Content:
    return text(state_word(record), _look(record)[1])


def mark(record: Record) -> Content:
    return text(*_look(record))


def _look(record: Record) -> tuple[str, str]:
    """The sign and the style of the session's state."""
    if record.problem or record.state is State.LOST:
        return "✗", BAD
    if record.state is State.EXITED:
        has_failed = record.exit_code and record.end_reason is not EndReason.STOPPED
        return ("✗", BAD) if has_failed else ("✓", MUTED)
    if record.paused:
        return "‖", WARNING
    if needs_you(record):
        return "!", ATTENTION
    return ("○", "") if record.activity is Activity.IDLE else ("◐", GOOD)


def state_counts(records: Sequence[Record]) -> Content:
    """How many sessions are in each state. A click on those that need the user goes to one."""
    running = [each for each in records if each.state is State.RUNNING]
    counts = Counter(state_word(each) for each in running if not needs_you(each))
    counts["ended"] = len(records) - len(running)
    parts = [text(f"{counts[word]:,} {word}", MUTED) for word in _COUNTED if counts[word]]
    if waiting := sum(map(needs_you, running)):
        said = f"! {waiting} {'needs' if waiting == 1 else 'need'} you"
        parts.insert(0, pressing("exclamation_mark", text(said, ATTENTION)))
    return Content.styled(", ", MUTED).join(parts)


def overview(records: Sequence[Record], today: Usage) -> list[Content]:
    """The monitor's status, the longest wording first."""
    counts = state_counts(records), state_counts(list(filter(needs_you, records)))
    used = text(f"  {short_count(today.total)} tokens today" * bool(today.total))
    return [each + used for each in counts]


def tokens(record: Record) -> str:
    """Dollars are shown only if the agent has reported them."""
    usage = record.usage or Usage()
    budget = f" of {short_count(record.budget)}" if record.budget else ""
    parts = (
        f"{short_count(usage.total)}{budget} tokens",
        dollars(record.cost) if record.cost else "",
        f"{short_count(usage.output_tokens)} out",
        f"{short_count(usage.cache_read_tokens)} from cache",
    )
    return " · ".join(filter(None, parts))


def names(records: Collection[Record]) -> dict[str, str]:
    """A short name for each id: the label or the project, and where that is not enough the id."""
    short = {
        each.id: text(each.label or each.project or each.id).truncate(_NAME, ellipsis=True).plain
        for each in records
    }
    running = {each.id for each in records if each.state is State.RUNNING}
    everywhere, now = Counter(short.values()), Counter(short[each] for each in running)
    return {
        each: name if (now if each in running else everywhere)[name] == 1 else f"{name}·{each[:3]}"
        for each, name in short.items()
    }


def seconds_left(question: Question) -> str:
    return f"{max(0, question.deadline - time.time()):.0f} s left"


def taint_style(kind: str) -> str:
    return ALARM if kind == Label.SECRET else ATTENTION


def taint_kind(taint: Taint) -> Content:
    """Spells the kind, with a question mark if its source only may have been read."""
    if taint.certain:
        return text(taint.kind.value, taint_style(taint.kind))
    return text(f"{taint.kind.value}?", ATTENTION)


def taint_badge(taint: Sequence[Taint]) -> Content:
    """The gravest kind."""
    by_gravity = sorted(taint, key=lambda each: (each.kind is not Label.SECRET, not each.certain))
    return taint_kind(by_gravity[0]) if taint else Content()


def verdict(value: Verdict, count: int = 1) -> Content:
    word, style = _VERDICTS[value]
    return text(word + times(count), style)


def failed(count: int) -> Content:
    """For connections that were allowed, and got nowhere."""
    return text("failed" + times(count), WARNING)


def times(count: int) -> str:
    return f" ×{short_count(count)}" if count > 1 else ""


def number(count: int) -> str:
    return str(count) if count < 10_000 else short_count(count)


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
    record: Record | None, history: "EventHistory | None", view: "Filtered", otherwise: str
) -> str | Content:
    """Why a table is empty. A log that is unread, unreadable or empty are different things."""
    if record is None:
        return "No session is selected."
    if history is None:
        return "Reading the log…"
    if history.problem:
        return f"The log cannot be read: {history.problem}."
    return view.no_match if view.filter else otherwise


def filter_state(wanted: str) -> Content:
    return text(f"/{wanted}" if wanted else "", ATTENTION)


def stream_state(following: bool, wanted: str) -> Content:
    state = Content("following") if following else text("paused", ATTENTION)
    return Content("; ").join(filter(None, (filter_state(wanted), state)))
