"""What the session could write, read and reach, in words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from claude_box.policy.summary import describe_floor, describe_limits, describe_network
from claude_box.text import counted, plain, tilde
from claude_box.ui.launcher.report import Report, Stage
from claude_box.ui.look import BAD, GOOD, MUTED, WARNING

if TYPE_CHECKING:
    from textual.geometry import Size

    from claude_box.policy.plan import Plan

_INDENT = 8
_MOST_PATHS = 3

Line = tuple[Content, Content]


class Lines(Widget):
    """Labelled lines, each wrapped under its own start."""

    lines: tuple[Line, ...] = ()

    def get_content_height(self, container: "Size", viewport: "Size", width: int) -> int:
        return len(self._wrapped(width))

    def render(self) -> Content:
        return Content("\n").join(self._wrapped(self.size.width))

    def _wrapped(self, width: int) -> list[Content]:
        return [
            (Content() if index else label).truncate(_INDENT, pad=True) + piece
            for label, text in self.lines
            for index, piece in enumerate(text.wrap(max(_INDENT, width - _INDENT)))
        ]


class Summary(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.text = Lines()

    def compose(self) -> ComposeResult:
        yield self.text

    def show(self, report: Report) -> None:
        self.text.lines = tuple(_lines(report))
        self.text.refresh(layout=True)


def verdict(report: Report) -> Content:
    """How far the summary has been proved."""
    if report.stage is not Stage.DONE:
        return Content("scanning…" if report.stage is Stage.SCANNING else "probing a real box…")
    if report.failures:
        return Content.styled("the box differs from the plan", f"bold {BAD}")
    if not report.probes:
        return Content.styled("not probed", BAD)
    warnings = len(report.notes)
    return Content.assemble(
        (f"{counted(warnings, 'note')}; " if warnings else "", WARNING),
        (f"{report.passed} probes of a real box agree", GOOD),
    )


def _line(label: str, text: str, style: str = "") -> Line:
    return Content.styled(label, f"bold {style}"), Content.styled(plain(text), style)


def _lines(report: Report) -> Iterator[Line]:
    for index, line in enumerate(report.problem):
        yield _line("", line) if index else _line("PROBLEM", line, BAD)
    for failure in report.failures:
        yield _line("FAILED", failure, BAD)
    if report.plan is None:
        return
    yield from _access(report.plan, report)
    for note in report.notes:
        yield _line("NOTE", note, WARNING)
    if report.engine:
        yield _line("BOX", f"{report.engine}; limits: {describe_limits(report.plan.limits)}")
    for index, grant in enumerate(report.grants):
        yield _line("" if index else "ALSO", grant)[0], Content.styled(plain(grant), MUTED)


def _access(plan: "Plan", report: Report) -> Iterator[Line]:
    writable = [tilde(mount.host) for mount in plan.mounts if mount.writable]
    read_only = [tilde(mount.host) for mount in plan.mounts if not mount.writable]
    current = report.scanned and report.stage is not Stage.SCANNING
    write = ", ".join(writable) or "none of your folders"
    if current and report.protected:
        write += f"; not {_some(report.protected)}"
    yield _line("WRITE", write)

    read = ", ".join(writable + read_only)
    if current:
        states = Counter(secret.treatment for secret in report.secrets)
        if readable := len(report.secrets) - states["hidden"]:
            read += f", with {counted(readable, 'secret')}"
        hidden = [counted(states["hidden"], "hidden secret")] if states["hidden"] else []
        hidden += [_some(report.hidden)] if report.hidden else []
        read += f"; not {' or '.join(hidden)}" if hidden else ""
    yield _line("READ", read)

    yield _line("REACH", describe_network(plan.network))
    for floor in describe_floor(plan.policy):
        yield _line("", floor)


def _some(paths: Iterable[str]) -> str:
    names = [path.removeprefix("/workspace/") for path in paths]
    more = len(names) - _MOST_PATHS
    return ", ".join(names[:_MOST_PATHS]) + (f" and {more:,} more" if more > 0 else "")
