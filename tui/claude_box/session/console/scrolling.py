"""Shortens scrolling output to the part that decides what the screen shows afterwards.

Scrolling output acts only on the cursor's row, and moves the cursor only sideways or down. Its
first screenful takes the cursor to the bottom, and its last screenful pushes all else off the top.
Of what lies between, only the colours and a few settings last. The same goes for the middle of one
very long line, and for what a progress bar writes over.

This holds on a screen that overwrites, wraps lines forwards only, has no side margins, and has the
cursor in or above its scroll region. Until `may_confine` finds something, a screen is like that.
"""

import re
from collections.abc import Iterable

from claude_box.terminal.escape_filter import without_styles
from claude_box.terminal.size import Size

# The last of each of these undoes the earlier ones, and none depends on where the cursor is.
_SETTING = r"[()][0AB]|\[\?(?:12|25|2004|2026)[hl]"
_SETTINGS = re.compile(rf"\x1b(?:{_SETTING})")
_SHIFTS = "\x0e\x0f"
_STYLE = re.compile(r"\x1b\[[0-9;:]*m")
_PLAIN_STYLES = ("\x1b[0m", "\x1b[m")
_NOT_SCROLLING = re.compile(rf"\x1b(?!\[[0-9;:]*[mKGCDXP@]|{_SETTING})")
_CONFINING = re.compile(r"\x1b\[(?:[0-9;]+r|4h|\?(?:7l|45h|69h))")
_LONGEST_STYLE = 131
_ERASE = "\x1b[K"


def split_scrolling(output: str) -> tuple[str, str, str]:
    """Split filtered output into a start that only scrolls, a middle, and an end that does too."""
    others = [match.start() for match in _NOT_SCROLLING.finditer(output)]
    if not others:
        return output, "", ""
    end = output.find("\n", others[-1]) + 1 or len(output)
    return output[: others[0]], output[others[0] : end], output[end:]


def may_confine(output: str) -> bool:
    """Whether the output may leave a screen on which `shortened` does not hold."""
    return _CONFINING.search(output) is not None


def shortened(scrolling: str, size: Size) -> str:
    """Return output that has the same effect, without what scrolls away or is written over."""
    columns, rows = size
    lines = _without_middle_lines(scrolling, columns, rows).split("\n")
    return "\n".join(
        _without_overwritten(_without_middle_rows(line, columns, rows), columns)
        if len(line) > columns * rows
        else line
        for line in lines
    )


def _without_middle_rows(line: str, columns: int, rows: int) -> str:
    """Take whole rows out of each long stretch of ASCII, which leaves the cursor in its column."""
    # A stretch may start with the rest of a sequence.
    screenful = (rows + 1) * columns + _LONGEST_STYLE

    def cut(stretch: re.Match[str]) -> str:
        spare_rows = (len(stretch[0]) - 2 * screenful) // columns
        return stretch[0][:screenful] + stretch[0][screenful + spare_rows * columns :]

    return re.sub(rf"(?<![ -~])[ -~]{{{2 * screenful},}}", cut, line)


def _without_overwritten(line: str, columns: int) -> str:
    """Of a progress bar's frames, keep those that reach further than every later one."""
    first, *frames = line.split("\r")
    kept: list[str] = []
    covered: list[str] = []
    reach = -1
    for frame in reversed(frames):
        text = without_styles(frame) if "m" in frame else frame
        cells = text.replace(_ERASE, "")
        if not (len(cells) < columns and cells.isascii() and cells.isprintable()):
            reach = -1  # It may leave the row, so it covers nothing.
        elif (width := columns if cells != text else len(cells)) > reach:
            reach = width
        else:
            covered.append(frame)
            continue
        kept.append(frame + _lasting("".join(reversed(covered))) if covered else frame)
        covered = []
    return "\r".join([first + _lasting("".join(reversed(covered))), *reversed(kept)])


def _without_middle_lines(scrolling: str, columns: int, rows: int) -> str:
    first = scrolling.split("\n", rows)[:-1]
    *last, unfinished = scrolling.rsplit("\n", rows + 1)[1:] or [""]
    head = _screenful(first, columns, rows)
    tail = _screenful(reversed(last), columns, rows)
    if head is None or tail is None:
        return scrolling
    # After a carriage return the cursor's column is known.
    resume = scrolling.rfind("\r", head, max(0, len(scrolling) - len(unfinished) - tail))
    if resume < 0:
        return scrolling
    return scrolling[:head] + _lasting(scrolling[head:resume]) + scrolling[resume:]


def _screenful(lines: Iterable[str], columns: int, rows: int) -> int | None:
    """Return the length of as many of the lines as are sure to fill the rows, if they do."""
    length = 0
    for line in lines:
        length += len(line) + 1
        rows -= 1
        if len(line) > columns:
            text = without_styles(line).removesuffix("\r")
            if text.isascii() and text.isprintable():  # So each character takes one cell.
                rows -= max(0, len(text) - 1) // columns
        if rows <= 0:
            return length
    return None


def _lasting(skipped: str) -> str:
    """Return the styles and settings that are still in force after the output."""
    plain_at = max(0, skipped.rfind(_PLAIN_STYLES[0]))
    plain_at = max(plain_at, skipped.rfind(_PLAIN_STYLES[1], plain_at))
    found = _STYLE.findall(skipped, plain_at) + _SETTINGS.findall(skipped)
    shifts = sorted((shift for shift in _SHIFTS if shift in skipped), key=skipped.rfind)
    last_of_each = reversed(dict.fromkeys(reversed(found)))
    return "".join([*last_of_each, *shifts])
