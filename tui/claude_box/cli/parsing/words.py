"""Splits arguments into options and bare words.

argparse cannot do it: whether an optional value takes the next word depends on that word, and
the order of options and directories among each other matters.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from claude_box.config.values import VERBATIM, Value, nearest
from claude_box.errors import UsageError

SHORT = {
    "-c": "--continue",
    "-f": "--follow",
    "-h": "--help",
    "-n": "--unrestricted-network",
    "-p": "--print",
    "-r": "--resume",
}


class Option(NamedTuple):
    value: str = ""
    """What its value is called: in brackets if optional, and empty if it takes none."""
    choices: tuple[str, ...] = ()
    help: str = ""
    kind: Value = VERBATIM
    """How a command's own option is read."""
    default: str = ""
    repeats: bool = False
    """A command gets every value that was given, and not just the last."""

    @property
    def needs_value(self) -> bool:
        return bool(self.value) and not self.value.startswith("[")


class Words(NamedTuple):
    items: tuple[tuple[str | None, str | None], ...]
    """In order: an option's long name and its value, or None and a bare word."""
    rest: tuple[str, ...] = ()
    """The words after `--`."""

    def has(self, option: str) -> bool:
        return any(name == option for name, _ in self.items)

    def values(self, option: str | None) -> list[str]:
        return [value for name, value in self.items if name == option and value is not None]

    def last(self, option: str) -> str | None:
        return next(reversed(self.values(option)), None)

    @property
    def bare(self) -> list[str]:
        return self.values(None)

    def without_bare(self, count: int) -> "Words":
        """Drops the first `count` bare words, which are a command's operands."""
        dropped = [index for index, (name, _) in enumerate(self.items) if name is None][:count]
        return self._replace(items=tuple(x for i, x in enumerate(self.items) if i not in dropped))


def looks_like_option(word: str) -> bool:
    """Accepts `--x`, `-x` and `--x=any text`, but not a prompt such as `- fix this`."""
    return re.match(r"(--|--?[A-Za-z][\w-]*)(=|\Z)", word) is not None


def split(
    arguments: Sequence[str], options: Mapping[str, Option], most: int | None = None
) -> Words:
    """Sorts arguments into options and bare words, or raises UsageError.

    After `most` bare words, the next one starts the rest as if `--` stood before it.
    """
    pending = list(reversed(arguments))
    items: list[tuple[str | None, str | None]] = []
    while pending and (word := pending.pop()) != "--":
        if not looks_like_option(word):
            if sum(name is None for name, _ in items) == most:
                pending.append(word)
                break
            items.append((None, word))
        elif len(word) > 2 and all(SHORT.get(f"-{letter}") in options for letter in word[1:]):
            pending += (f"-{letter}" for letter in reversed(word[1:]))
        else:
            items.append(_option(word, pending, options))
    return Words(tuple(items), tuple(reversed(pending)))


def _option(word: str, pending: list[str], options: Mapping[str, Option]) -> tuple[str, str | None]:
    spelled, equals, value = word.partition("=")
    name = SHORT.get(spelled, spelled)
    if name not in options:
        raise _unknown(spelled, options)
    option = options[name]
    if equals and not option.value:
        raise UsageError(f"{spelled} takes no value")
    if equals:
        return name, value
    follows = bool(pending) and not looks_like_option(pending[-1])
    if option.needs_value and not follows:
        hint = [f"Write a value that starts with a dash as {name}=VALUE."] if pending else []
        raise UsageError(f"{spelled} needs a value: {option.value}", *hint)
    if option.value.startswith("[=") and follows and pending[-1] not in option.choices:
        return name, None
    if option.needs_value or (option.value and follows and not os.path.isdir(pending[-1])):
        return name, pending.pop()
    return name, None


def _unknown(spelled: str, options: Mapping[str, Option]) -> UsageError:
    match = nearest(spelled, options, 0.75)
    lines = [f"unknown option {spelled}" + (f"; did you mean {match}?" if match else "")]
    if "--print" in options:
        lines.append(f"If it is the agent's, put it after --, as in: claude-box . -- {spelled}")
    return UsageError(*lines)
