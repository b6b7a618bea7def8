"""Asks the user's terminal whether its background is light."""

import os
import re
import select
import termios
import time
import tty

from claude_box.terminal.descriptors import has_terminal, write_all

# Every terminal answers the second query, so one that ignores the first causes no wait.
_QUERY = b"\x1b]11;?\x1b\\\x1b[c"
_LAST_ANSWER = re.compile(rb"\x1b\[\?[0-9;]*c")
_COLOUR = re.compile(rb"\]11;rgba?:([0-9a-f]{1,4})/([0-9a-f]{1,4})/([0-9a-f]{1,4})", re.IGNORECASE)
_LUMA = (0.299, 0.587, 0.114)
_PATIENCE = 2.0
"""Seconds. It is long because an answer that comes later would be read as keys."""


def is_light() -> bool:
    return says_light(_ask() if has_terminal() else b"", os.environ.get("COLORFGBG", ""))


def says_light(answer: bytes, colorfgbg: str) -> bool:
    """Reads the terminal's answer, or without one the palette entry that ends $COLORFGBG."""
    if colour := _COLOUR.search(answer):
        parts = (int(part, 16) / (16 ** len(part) - 1) for part in colour.groups())
        return sum(weight * part for weight, part in zip(_LUMA, parts, strict=True)) > 0.5
    return colorfgbg.rpartition(";")[2] in ("7", "15")


def _ask() -> bytes:
    settings, answer = termios.tcgetattr(0), b""
    tty.setcbreak(0, termios.TCSANOW)
    try:
        if select.select([0], [], [], 0)[0]:  # Reading the answer would swallow keys typed ahead.
            return b""
        write_all(1, _QUERY)
        deadline = time.monotonic() + _PATIENCE
        while not _LAST_ANSWER.search(answer) and (left := deadline - time.monotonic()) > 0:
            if not (select.select([0], [], [], left)[0] and (byte := os.read(0, 1))):
                break
            answer += byte
        return answer
    finally:
        termios.tcsetattr(0, termios.TCSANOW, settings)
