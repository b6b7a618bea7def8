"""Parses dotenv files, with no I/O, and keeps where each value is.

It reads what python-dotenv, Node's dotenv and `sh` have in common: `export`, comments, and values
in single quotes, double quotes or backticks, which may span lines. Nothing is expanded.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_SIZE = 1 << 20

_KEY = re.compile(r"[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:(?=[ \t]))([ \t]*)")
_QUOTED = re.compile(
    r"""('(?:\\'(?![ \t]*(?:[#\r\n]|\Z))|[^'])*+'|"(?:\\.|[^"\\])*+"|`[^`]*+`)"""
    r"(?=[ \t]*(?:[#\r\n]|\Z))",
    re.DOTALL,
)
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


class Assignment(NamedTuple):
    key: str
    value: str
    """Without its quotes, and with escapes read."""
    start: int
    end: int
    """`text[start:end]` is the value as it is written, quotes included."""
    quote: str = ""


class Other(NamedTuple):
    """A comment, from its `#`, or a line that is no assignment. `text[start:end]` is all of it."""

    start: int
    end: int
    is_comment: bool


def decode(data: bytes) -> str:
    """Return a file's text, without a byte order mark. Bytes that are not UTF-8 are kept."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    return data.decode("utf-8-sig", errors="surrogateescape")


def parse(text: str) -> Iterator[Assignment | Other]:
    """Yield the parts in order. Between them are only keys, `export`, `=` and white space."""
    position = 0
    while position < len(text):
        if key := _KEY.match(text, position):
            assignment = _assignment(text, key)
            yield assignment
            position = assignment.end
        rest = _line_from(text, position)
        end = position + len(rest)
        if words := rest.lstrip():
            yield Other(end - len(words), end, words.startswith("#"))
        position = end + 1


def assignments(text: str) -> dict[str, Assignment]:
    """Return each key's last assignment, which is the one that loaders keep."""
    return {part.key: part for part in parse(text) if isinstance(part, Assignment)}


def _line_from(text: str, position: int) -> str:
    match = _REST_OF_LINE.match(text, position)
    return match[0] if match else ""


def _assignment(text: str, key: re.Match[str]) -> Assignment:
    start = key.end()
    if quoted := _QUOTED.match(text, start):
        quote, value = quoted[0][0], quoted[0][1:-1]
        if quote == '"':
            value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), value)
        elif quote == "'":
            value = value.replace("\\'", "'")
        return Assignment(key[1], value, start, quoted.end(), quote)
    line = _line_from(text, start)
    value = "" if key[2] and line.startswith("#") else re.split(r"[ \t]#", line)[0].rstrip(" \t")
    return Assignment(key[1], value, start, start + len(value))
