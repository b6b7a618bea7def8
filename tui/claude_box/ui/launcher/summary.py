"""What the session could write, read and reach, in words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from claude_box.config.effects import Stake, effects_of
from claude_box.config.layers import workspace_notes
from claude_box.policy.hosts import HostRule
from claude_box.policy.plan import Plan
from claude_box.policy.profile import NetworkMode
from claude_box.policy.summary import describe_floor, describe_limits, describe_network
from claude_box.policy.verdict import Verdict
from claude_box.text import counted, plain, tilde
from claude_box.ui.keys import pressable
from claude_box.ui.launcher.draft import Draft
from claude_box.ui.launcher.preflight.report import REMEDIES, Report, Stage
from claude_box.ui.theme import BAD, GOOD, MUTED, WARNING

_INDENT = 8
_MOST_PATHS = 3
_SAID_ELSEWHERE = ("workspace", "mounts", "secrets", "toolchains", "plugins", "notify", "from_host")
_FOLDED_KEYS_WIDTH = 100

Line = tuple[Content, Content]


class Lines(Widget):
    """Labelled lines, each wrapped under its own start."""

    def __init__(self, indent: int, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._indent = indent
        self._lines: tuple[Line, ...] = ()

    def show(self, lines: Iterable[Line]) -> None:
        self._lines = tuple(lines)
        # Textual keeps a height that it measured while an earlier request for a layout was still
        # pending, and the lines would not show. Resetting the inline styles, of which there are
        # none, drops it.
        self.styles.reset()
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._wrapped(width))

    def render(self) -> Content:
        width, height = self.size
        lines = self._wrapped(width)
        if len(lines) > height > 0:
            lines[height - 1 :] = [lines[height - 1].truncate(width - 1) + "…"]
        return Content("\n").join(lines)

    def _wrapped(self, width: int) -> list[Content]:
        return [
            (Content() if index else label).truncate(self._indent, pad=True) + piece
            for label, text in self._lines
            for index, piece in enumerate(text.wrap(max(1, width - self._indent)))
        ]


class Summary(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.text = Lines(_INDENT)
        self.is_folded = True
        self.origin = ""
        """Says that the draft is as it was last launched, or why it is not."""
        self.open_choices = 0
        """How many things `setup` has to offer, if it is being offered."""

    def compose(self) -> ComposeResult:
        yield self.text

    def show(self, draft: Draft, report: Report) -> None:
        self.text.show(self._lines(draft, report))

    def _lines(self, draft: Draft, report: Report) -> Iterator[Line]:
        """What stops a launch comes first, then what it risks, and last what is always so."""
        for index, line in enumerate(report.problem):
            said = _hint if line in REMEDIES else _line
            yield said("", line) if index else _line("PROBLEM", line, BAD)
        for failure in report.failures:
            yield _line("FAILED", failure, BAD)
        yield from _sources(draft, self.origin)
        if (plan := report.plan) is None:
            return
        yield from _risks(draft, report)
        write, read = _files(plan, report)
        yield from (write, *_reach(plan, report), read)
        yield from _undo(plan)
        yield from (_line("NOTE", note, WARNING) for note in _warnings(report))
        yield from _masked(report, self.is_folded)
        if self.open_choices:
            choices = counted(self.open_choices, "choice")
            yield _hint("SETUP", f"{choices} of defaults for your boxes. Press U to choose")
        yield from _details(plan, report, self.is_folded)


def verdict(report: Report) -> Content:
    """Says whether a real box has confirmed the summary."""
    if report.stage is not Stage.DONE:
        return Content("scanning…" if report.stage is Stage.SCANNING else "probing a real box…")
    if report.failures:
        return Content.styled("the box differs from the plan", f"bold {BAD}")
    if not report.probes:
        return Content.styled("not probed", BAD)
    warnings = len(_warnings(report))
    return Content.assemble(
        (f"{counted(warnings, 'note')}; " if warnings else "", WARNING),
        (f"{report.passed} probes of a real box agree", GOOD),
    )


def _line(label: str, text: str, style: str = "") -> Line:
    return Content.styled(label, f"bold {style}"), Content.styled(plain(text), style)


def _hint(label: str, sentence: str, style: str = "") -> Line:
    """For a sentence of claude-box's own, which may name a key."""
    return _line(label, "", style)[0], pressable(sentence, style)


def _warnings(report: Report) -> list[str]:
    return [note for note in report.notes if note not in (*report.routine, *report.said_apart)]


def _sources(draft: Draft, origin: str) -> Iterator[Line]:
    if draft.layers.ignored:
        yield _hint("PROJECT", f"{draft.layers.ignored}. Press T to review", WARNING)
    if draft.layers.summary:
        yield _line("PROJECT", draft.layers.summary)
    yield from (_line("NOTE", note, WARNING) for note in workspace_notes(draft.base, draft.given))
    if origin:
        yield _hint("FROM", origin)


def _risks(draft: Draft, report: Report) -> Iterator[Line]:
    readable = sum(each.is_finding and not each.is_guarded for each in report.secrets)
    if readable and report.stage is not Stage.SCANNING:
        yield _line("EXPOSED", f"{counted(readable, 'secret')} can be read", f"bold {BAD}")
    lent = [
        each.text
        for each in effects_of(draft.profile)
        if each.stake is Stake.TAKES and each.item.setting.field not in _SAID_ELSEWHERE
    ]
    if lent:
        yield _line("USE", "; ".join(lent), WARNING)


def _reach(plan: Plan, report: Report) -> Iterator[Line]:
    is_open = plan.network.mode is NetworkMode.UNRESTRICTED
    yield _line("REACH", describe_network(plan.network, _hosts), f"bold {WARNING}" * is_open)
    if plan.repository:
        yield _line("GITHUB", f"{plan.repository}, to {plan.github}")
    policy = plan.policy if report.watches else plan.policy._replace(after_secret=Verdict.ALLOW)
    yield from (_line("", floor) for floor in describe_floor(policy))


def _details(plan: Plan, report: Report, is_folded: bool) -> Iterator[Line]:
    groups = _groups((*plan.network.allow, *plan.network.deny))
    if report.engine:
        limits = describe_limits(plan.limits, report.shortfalls)
        yield _line("BOX", f"{report.engine}; {limits}", MUTED)
    details = {
        "": [note for note in report.notes if note in report.routine],
        "ALSO": report.grants,
        "GROUPS": [f"{group}: {', '.join(hosts)}" for group, hosts in groups.items()],
    }
    if is_folded:
        counts = zip(map(len, details.values()), ("host limitation", "grant", "group"), strict=True)
        if folded := [counted(number, noun) for number, noun in counts if number]:
            yield _hint("MORE", f"{', '.join(folded)}. Press i to show", MUTED)
        return
    for label, lines in details.items():
        yield from (_line("" if at else label, line, MUTED) for at, line in enumerate(lines))


def _files(plan: Plan, report: Report) -> Iterator[Line]:
    writable = [tilde(mount.source) for mount in plan.mounts if mount.writable]
    read_only = [tilde(mount.source) for mount in plan.mounts if not mount.writable]
    read = ", ".join(writable + read_only) + " and the system"
    if plan.copies:
        writable[0] += " (a copy)"
    write = ", ".join(writable) or "none of your folders"
    if report.stage is not Stage.SCANNING:
        protected = [path.removeprefix("/workspace/") for path in report.protected]
        hidden = sum(secret.treatment == "hidden" for secret in report.secrets)
        unread = [counted(hidden, "secret")] if hidden else []
        unread += [_some(report.hidden)] if report.hidden else []
        write += f", except {_some(protected)}" if protected else ""
        read += f", except {' and '.join(unread)}" if unread else ""
    yield _line("WRITE", write)
    yield _line("READ", read)


def _masked(report: Report, is_folded: bool) -> Iterator[Line]:
    """Name each masked file's keys. Folded, a long list is cut so that the next file shows too."""
    masked = [each for each in report.secrets if each.treatment == "masked"]
    for at, each in enumerate(masked if report.stage is not Stage.SCANNING else ()):
        keys, name = each.masked_keys, each.path.removeprefix("/workspace/")
        fitting = sum(end <= _FOLDED_KEYS_WIDTH for end in accumulate(len(k) + 2 for k in keys))
        most = max(1, fitting) if is_folded else len(keys)
        said = _some(keys, most) or "every value is harmless"
        label, text = _line("" if at else "MASKED", f"{name}: {said}")
        yield label, (text + pressable(". Press i to show", MUTED) if len(keys) > most else text)


def _undo(plan: Plan) -> Iterator[Line]:
    others = sum(mount.writable for mount in plan.mounts) - plan.copies
    if plan.copies:
        rest = "; changes to the other folders can be undone" * bool(others)
        yield _line("UNDO", f"your workspace stays as it is until you apply the copy{rest}")
    elif others and plan.takes_snapshots:
        yield _line("UNDO", "any change, git's too, but not to dependencies or very large files")
    elif others:
        yield _hint(
            "UNDO", "nothing: no snapshot is taken. Press u for one, or C for a copy", WARNING
        )


def _groups(rules: Iterable[HostRule]) -> dict[str, dict[str, None]]:
    groups: dict[str, dict[str, None]] = {}
    for rule in (rule for rule in rules if rule.origin):
        groups.setdefault(rule.origin.removeprefix("group "), {})[str(rule)] = None
    return groups


def _hosts(rules: Sequence[HostRule]) -> list[str]:
    """A group is named here, and spelled out further down."""
    groups = (f"{name} ({counted(len(hosts), 'host')})" for name, hosts in _groups(rules).items())
    return [*groups, *dict.fromkeys(str(rule) for rule in rules if not rule.origin)]


def _some(names: Sequence[str], most: int = _MOST_PATHS) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
