"""Reads a URL's path as servers do, and matches it against a rule's pattern.

Servers disagree about `%2F`, backslashes, `//`, `;parameters`, double encoding and Unicode
look-alikes. So a path has several *readings*: an allow rule must match all of them, and a deny
rule any. A path is *ambiguous*, and has none, if it is badly encoded, or if a `.` or `..` segment
is disguised or shares the path with any of those.

In a pattern, `*` stands for any part of one segment, and at the end for all the rest.
"""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

MAX_PATH = 8192

Segments = tuple[str, ...]
"""What is between the slashes, decoded: `/a/b/` is `("a", "b", "")`."""

_STAR = "\ud800"
"""A pattern's `*` while it is decoded. No path can hold a surrogate, and `%2A` stays a letter."""


class UrlPath(NamedTuple):
    text: str
    """As it was sent, without the query."""
    readings: tuple[Segments, ...] = ()
    """The most literal one first."""
    ambiguity: str | None = None
    """Why it has no readings."""

    @property
    def segments(self) -> Segments | None:
        """The reading, if every server has the same one."""
        return self.readings[0] if len(self.readings) == 1 else None

    @property
    def as_pattern(self) -> str:
        """The pattern that matches this path alone."""
        return self.text.replace("*", "%2A")

    def is_within(self, pattern: str) -> bool:
        """Whether it matches an allow rule's pattern, however a server reads it."""
        patterns = _pattern_readings(pattern)
        return (
            bool(self.readings)
            and _matches(patterns[0], self.readings[0])
            and all(any(_matches(each, path) for each in patterns) for path in self.readings)
        )

    def may_be_within(self, pattern: str) -> bool:
        """Whether some server could take it for a path of a deny rule's pattern.

        Letter case and a final slash are ignored, so `/admin/*` also covers `/Admin`.
        """
        return not self.readings or any(
            _matches(_folded(each), (*_folded(path), *ending))
            for each in _pattern_readings(pattern)
            for path in self.readings
            for ending in ((), ("",))
        )


def read_path(text: str) -> UrlPath:
    try:
        _check_spelling(text)
        return UrlPath(text, _readings(text))
    except ValueError as error:
        return UrlPath(text, (), str(error))


def check_path_pattern(pattern: str) -> None:
    """Raises ValueError with the reason."""
    if "?" in pattern:
        raise ValueError("a rule's path has no query, since queries are not judged")
    if "**" in pattern.rstrip("*"):
        raise ValueError("* stands for part of one segment, and only at the end for several")
    try:
        _check_spelling(pattern)
        _pattern_readings(pattern)
    except ValueError as error:
        raise ValueError(f"the path {error}") from None
    if {".", ".."} & set(pattern.split("/")):
        raise ValueError("a rule's path has no . or .. segment")


def _check_spelling(text: str) -> None:
    if len(text) > MAX_PATH:
        raise ValueError(f"is longer than {MAX_PATH} characters")
    if not re.fullmatch(r'/[!"$->@-~]*', text):
        raise ValueError("has a character that must be percent-encoded")
    if re.search(r"%(?![0-9A-Fa-f]{2})", text):
        raise ValueError("has a % that starts no escape")


@functools.lru_cache(1024)
def _pattern_readings(pattern: str) -> tuple[Segments, ...]:
    return _readings(pattern.replace("*", _STAR))


def _readings(text: str) -> tuple[Segments, ...]:
    sent = tuple(text.split("/")[1:])
    readings = dict.fromkeys([_decoded(sent)])
    for habit in _HABITS:
        readings |= dict.fromkeys([habit(each) for each in readings])
    segments = {segment for each in readings for segment in each}
    if any(re.search(r"[\x00-\x1f\x7f]", segment) for segment in segments):
        raise ValueError("has an encoded control character")
    if any(re.search(r"%[0-9A-Fa-f]{2}", each) for each in _decoded(_decoded(sent))):
        raise ValueError("is percent-encoded three times")
    if not any(map(_is_dots, segments)):
        return tuple(readings)
    literal, *others = readings
    disguised = (
        _is_dots(read) and spelled not in (".", "..")
        for spelled, read in zip(sent, literal, strict=True)
    )
    if others or any(disguised):
        raise ValueError("has a dot segment that servers read differently")
    return literal, _resolved(literal)


def _is_dots(segment: str) -> bool:
    """Windows drops the dots and spaces at the end of a name."""
    return "." in segment and not segment.strip(". ")


def _decoded(path: Segments) -> Segments:
    try:
        return tuple(unquote(segment, errors="strict") for segment in path)
    except UnicodeError:
        raise ValueError("is not UTF-8") from None


def _resolved(path: Segments) -> Segments:
    kept: list[str] = []
    for segment in path:
        if segment == "..":
            if not kept:
                raise ValueError("leads above the root")
            kept.pop()
        elif segment != ".":
            kept.append(segment)
    return (*kept, "") if path[-1] in (".", "..") else tuple(kept)


def _without_parameters(path: Segments) -> Segments:
    return tuple(segment.partition(";")[0] for segment in path)


_HABITS: tuple[Callable[[Segments], Segments], ...] = (
    _without_parameters,
    _decoded,
    lambda path: tuple(unicodedata.normalize("NFKC", segment) for segment in path),
    lambda path: tuple(re.split(r"[/\\]", "/".join(path))),
    _without_parameters,
    # A proxy that decodes a path and passes it on turns these into the start of a query.
    lambda path: (
        tuple(re.split("[?#]", joined)[0].split("/"))
        if re.search("[?#]", joined := "/".join(path))
        else path
    ),
    lambda path: (*filter(None, path[:-1]), path[-1]),
)
"""What some servers do to a path and others do not, in the order in which they would."""


def _folded(path: Segments) -> Segments:
    return tuple(segment.casefold().rstrip(". ") for segment in path if segment) or ("",)


def _matches(pattern: Segments, path: Segments) -> bool:
    if pattern[-1].endswith(_STAR):
        path = path[: len(pattern)]
    return len(pattern) == len(path) and all(map(_matches_segment, pattern, path))


def _matches_segment(pattern: str, segment: str) -> bool:
    if _STAR not in pattern:
        return pattern == segment
    first, *middle, last = pattern.split(_STAR)
    position = len(first)
    for part in middle:
        if (found := segment.find(part, position)) < 0:
            return False
        position = found + len(part)
    return (
        segment.startswith(first) and segment[position:].endswith(last) and position <= len(segment)
    )
