"""The selected file's diff. A line is coloured only when it is drawn."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, overload

from textual.binding import Binding, BindingType
from textual.content import Content

from claude_box.changes.listing import LineKind, readable_lines
from claude_box.ui.line_view import LineView
from claude_box.ui.theme import BAD, GOOD, MUTED

LONGEST_LINE = 2000
"""Characters. A minified file is one line of megabytes."""

_STYLES = {"added": GOOD, "removed": BAD, "hunk": "$text-secondary", "header": MUTED, "context": ""}
_NAMES_THE_FILE = ("diff --git ", "index ", "--- ", "+++ ", "new file mode 100644", "deleted ")
_LEAST_WIDTH = 20


class Patch(NamedTuple):
    lines: Sequence[tuple[LineKind, str]] = ()
    width: int = 0

    @classmethod
    def parse(cls, patch: bytes) -> "Patch":
        """Takes one file's patch, and drops the headers that only name the file."""
        lines = [
            (kind, _cut(line))
            for kind, line in readable_lines(patch)
            if kind != "header" or not line.startswith(_NAMES_THE_FILE)
        ]
        # A character that is not ASCII may take two cells.
        widths = (len(line) * (1 if line.isascii() else 2) for _, line in lines)
        return cls(lines, max(widths, default=0))


def _cut(line: str) -> str:
    rest = len(line) - LONGEST_LINE
    cut = f" … and {rest:,} more characters" if rest > 0 else ""
    return line[:1] + line[1:LONGEST_LINE].expandtabs(4) + cut


class _Lines(Sequence[Content]):
    def __init__(self, remarks: Sequence[Content], patch: Patch) -> None:
        self._remarks, self._patch = remarks, patch.lines

    def __len__(self) -> int:
        return len(self._remarks) + len(self._patch)

    @overload
    def __getitem__(self, index: int) -> Content: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Content]: ...
    def __getitem__(self, index: int | slice) -> Content | Sequence[Content]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if index < len(self._remarks):
            return self._remarks[index]
        kind, line = self._patch[index - len(self._remarks)]
        return Content.styled(line, _STYLES[kind])


class Diff(LineView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,escape", "screen.go('changes')", "files"),
        Binding("space", "page_down", show=False),
    ]
    _remarks: Sequence[Content] = ()
    _patch = Patch()

    def show_patch(self, remarks: Sequence[Content], patch: Patch) -> None:
        """The remarks come first, and are wrapped."""
        self._remarks, self._patch = remarks, patch
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        width = max(_LEAST_WIDTH, self.size.width - 1)  # One column is the scroll bar's.
        remarks = [line for remark in self._remarks for line in remark.wrap(width)]
        self.show(_Lines(remarks, self._patch), self._patch.width)
