"""Lays claude-box's own lines over the box's screen, and takes them off again."""

from claude_box.session.terminal.shadow import Shadow

_NAME = " claude-box: "


class Banner:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._covered = range(0)

    def draw(self, lines: list[str], *, urgent: bool) -> str:
        """A long line wraps and is never cut, since a host name's end is what matters."""
        if not lines:
            return ""
        columns, rows = self._shadow.size
        width = max(1, columns - len(_NAME))
        pieces = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
        pieces = pieces[:rows]
        top = rows - len(pieces)
        if self._shadow.cursor_row() >= top:  # The user is typing there.
            top = 0
        self._covered = range(top, top + len(pieces))
        # Reverse video in the default colours can be read in every theme.
        style = "\x1b[1;7m" if urgent else "\x1b[7m"
        drawn = {
            row: f"{style}{_NAME if row == top else '':{len(_NAME)}}{piece:{width}}\x1b[0m"
            for row, piece in zip(self._covered, pieces, strict=True)
        }
        return self._shadow.line_up() + self._shadow.draw(drawn)

    def erase(self) -> str:
        covered, self._covered = self._covered, range(0)
        if not covered:
            return ""
        lines = dict(enumerate(self._shadow.lines()))
        return self._shadow.draw({row: lines.get(row, "") for row in covered})
