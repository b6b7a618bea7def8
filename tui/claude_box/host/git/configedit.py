"""Changes keys in the text of a git config, and leaves the rest as the user wrote it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from claude_box.host.git import gitconfig, repoconfig

Values = dict[str, tuple[str, ...]]
"""All the values of each key, in order. A key with none is unset."""


class ConfigEdit(NamedTuple):
    """A change to one section of a config, such as a new remote or a branch's upstream."""

    file: Path
    section: str
    old: Mapping[str, tuple[str, ...]]
    new: Mapping[str, tuple[str, ...]]

    def reversed(self) -> "ConfigEdit":
        return self._replace(old=self.new, new=self.old)


def by_section(file: Path, before: Values, changes: Values) -> Iterator[ConfigEdit]:
    for section in dict.fromkeys(map(_section, changes)):
        new = {key: each for key, each in changes.items() if _section(key) == section}
        yield ConfigEdit(file, section, {key: before.get(key, ()) for key in new}, new)


def values(content: bytes) -> Values:
    found: dict[str, list[str]] = {}
    for key, value in repoconfig.parse(content):
        found.setdefault(key, []).append(value)
    return {key: tuple(each) for key, each in found.items()}


def changed(before: Values, after: Values) -> Values:
    """Return the keys that differ, with their new values."""
    return {key: after.get(key, ()) for key in after | before if before.get(key) != after.get(key)}


def edited(content: bytes, changes: Mapping[str, tuple[str, ...]]) -> bytes:
    """Set or unset keys. Raises ValueError if the result would not read back as asked."""
    pending: dict[str, str] = {}
    for key, new in changes.items():
        lines = (gitconfig.spelled_value(key.rpartition(".")[2], value) for value in new)
        pending[_section(key)] = pending.get(_section(key), "") + "".join(lines)
    text = ""
    for section, body in _sections(os.fsdecode(content)):
        if section in pending:
            body = _without(body, section, changes)
            added, pending[section] = pending[section], ""
            if added:
                body = _ended(body) + added
            elif re.fullmatch(r"\s*\[.*\]\s*", body):
                body = ""
        text += body
    for section, added in pending.items():
        if added:
            text = _ended(text) + gitconfig.spelled_header(section) + added
    result = os.fsencode(text)
    if values(result) != {
        key: new for key, new in (values(content) | dict(changes)).items() if new
    }:
        raise ValueError("it has a line that cannot be edited safely")
    return result


def _section(key: str) -> str:
    return key.rpartition(".")[0]


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else text + "\n"


def _sections(text: str) -> list[tuple[str, str]]:
    """Split a config before each header. Returns each section's name and text."""
    starts = [("", 0)]
    starts += (
        (repoconfig.section_of(t), t.start()) for t in repoconfig.tokens(text) if t["section"]
    )
    ends = [*(start for _, start in starts[1:]), len(text)]
    return [(name, text[start:end]) for (name, start), end in zip(starts, ends, strict=True)]


def _without(body: str, section: str, keys: Mapping[str, object]) -> str:
    kept, position = "", 0
    for token in repoconfig.tokens(body):
        if token["key"] and f"{section}.{token['key'].lower()}" in keys:
            kept += body[position : token.start()].rstrip(" \t")
            position = token.end()
            position += kept.endswith("\n") and body.startswith("\n", position)
    return kept + body[position:]
