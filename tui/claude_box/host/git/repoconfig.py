"""Reads git's configuration files as data."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from claude_box.host.untrusted import read_start, real_path

MOST_BYTES = 1 << 20
MOST_FILES = 64

_LINE = r"""(?xs)
    \[ (?P<section>[\w.-]+) (?: \s+ "(?P<subsection>(?:[^"\\\n]|\\.)*+)" )? \]
  | (?P<key>[A-Za-z][\w-]*) [ \t]*
    (?: = (?P<value> (?: \\. | "(?:[^"\\\n]|\\.)*+" | [^\\"\#;\n] )*+ ) )?
  | [\#;] [^\n]*
"""
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b", "\n": ""}


class Config(NamedTuple):
    files: tuple[str, ...]
    """Each that git would read, whether or not it exists."""
    settings: tuple[tuple[str, str], ...]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.settings if name == key]


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Find each header, setting and comment. The first has a `section`, the second a `key`."""
    return re.finditer(_LINE, text)


def section_of(header: re.Match[str]) -> str:
    subsection = header["subsection"]
    return header["section"].lower() + ("" if subsection is None else f".{subsection}")


def parse(content: bytes) -> Iterator[tuple[str, str]]:
    """Keys and values. A key is `section.subsection.name`, lower case but for the subsection."""
    section = ""
    for line in tokens(os.fsdecode(content).replace("\r\n", "\n")):
        if line["section"]:
            section = section_of(line)
        elif line["key"]:
            value = "true" if line["value"] is None else line["value"].strip(" \t")
            if "\\" in value or '"' in value:
                value = re.sub(r'(?s)\\(.)|"', lambda m: _ESCAPES.get(m[1], m[1] or ""), value)
            yield f"{section}.{line['key'].lower()}", value


def read_config(paths: Iterable[str], home: str) -> Config:
    """Read a config with all its includes, since a box can change what a condition tests."""
    files = list(paths)
    settings = []
    for path in files:
        real = real_path(path)
        for key, value in parse((real and read_start(real, MOST_BYTES)) or b""):
            settings.append((key, value))
            if key == "include.path" or (key.startswith("includeif.") and key.endswith(".path")):
                included = as_path(value, os.path.dirname(path), home)
                if included not in files and len(files) < MOST_FILES:
                    files.append(included)
    return Config(tuple(files), tuple(settings))


def as_path(value: str, base: str, home: str) -> str:
    return home + value[1:] if value.startswith("~/") else os.path.join(base, value)


def user_files(home: str) -> list[str]:
    """The configuration that applies to all of the user's repositories."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    files = ["/etc/gitconfig", f"{config_home}/git/config", f"{home}/.gitconfig"]
    chosen = (os.environ.get(name) for name in ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"))
    return files + [path for path in chosen if path]
