"""Draws claude-box's own messages over the box's screen, and erases them."""

from claude_box.session.console.shadow import Shadow
from claude_box.terminal.escape_filter import without_styles

_NAME = " claude-box: "


class Banner:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._covered: list[int] = []

    @property
    def is_shown(self) -> bool:
        return bool(self._covered)

    def draw(self, lines: list[str], *, alone: bool, at_top: bool = False) -> str:
        """Return the output that draws these lines.

        A long line wraps and is never cut, since the end of a host name matters most.
        With `alone`, the banner is at the bottom wherever the box has put the cursor, and all
        else is dimmed, so that the box cannot draw a convincing imitation.
        """
        if not lines:
            return ""
        columns, rows = self._shadow.size
        width = max(1, columns - len(_NAME))
        pieces = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
        pieces = pieces[:rows]
        top = rows - len(pieces)
        drawn = {}
        if alone:
            faded = (f"\x1b[2m{without_styles(line)}\x1b[0m" for line in self._shadow.lines())
            drawn = dict.fromkeys(range(rows), "") | dict(enumerate(faded))
        elif at_top or self._shadow.cursor_row() >= top:  # The user may be typing there.
            top = 0
        for row, piece in enumerate(pieces, top):
            # Reverse video in the default colours can be read in every theme.
            drawn[row] = (
                f"\x1b[1;7m{_NAME if row == top else '':{len(_NAME)}}{piece:{width}}\x1b[0m"
            )
        self._covered = list(drawn)
        return self._shadow.align_rows() + self._shadow.draw(drawn)

    def erase(self) -> str:
        covered, self._covered = self._covered, []
        if not covered:
            return ""
        lines = dict(enumerate(self._shadow.lines()))
        return self._shadow.draw({row: lines.get(row, "") for row in covered})
